"""Which recordings a request is about, by file, person, task, session and run, and where its results go."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from inion.agent.requests.form import Form
from inion.agent.words import AND, LEAVE_OUT, QUOTED, any_of, is_filler, name_among, unquoted
from inion.errors import InionError
from inion.formats.registry import format_of
from inion.study.people import StudyRecording, find_person

PATH = rf"(?:{QUOTED}|(?:[A-Za-z]:)?[\w~./\\*-]*[\w/*])"
_PERSON_WORD = r"(?:sub|subj|subjects?|participants?|persons?|people|ids?)(?:[ _-]|\s*#|\s+(?:number|no\.?)\s+)?"
_NO_UNIT = r"(?![\w.]*\d|\s*(?:m?s|sec\w*|min\w*|hz|[uµ]v|jobs|cores|(?:-|to )\s*[\d.]+\s*(?:m?s|sec\w*|hz))\b)"
_INTEGER = rf"\d{{1,5}}\b{_NO_UNIT}"
_NEXT = rf"(?:{AND}|\s*-\s*| to | through )"
_INTEGERS = rf"{_INTEGER}(?:{_NEXT}(?:{_PERSON_WORD})?{_INTEGER}(?! (?:as|is) |=))*"
_CONTRASTING = (
    r"\b(?:compar\w+|contrast\w*|vs|versus|against|baseline|than|relative|ratio|differ\w*|chang\w+|drop\w*)\b"
)
# Beside one task, such a word sets it against the others: "is it weaker in imagery?"
COMPARATIVE = r"\b(?:weaker|stronger|smaller|bigger|larger|higher|lower(?! (?:alpha|beta|theta|gamma)))\b"
_OUT = (
    rf"\b(?:(?:sav\w+|writ\w+|put(?:ting)?|stor\w+|output|send)(?: (?:the|it|them|all|everything|results?|reports?"
    rf"|output))* (?:to|in|into|under|as)|(?:results?|reports?|output) (?:go(?:es)? )?(?:to|in|into)"
    r"|(?:in|to)(?= (?:out|results?|reports?)\w*/)|out(?:put)? (?:folder|dir\w*)|into(?= (?:the "
    r"|a )?(?:new )?(?:folder|dir)|\s\S*/|\s\S+$)|call it)"
    rf" (?:(?:the|a|an|new|folder|directory|dir|called|named) )*({PATH})(?: (?:folder|directory))?"
)


def integers(text: str) -> list[str]:
    """ "03, 5 to 7" is 03, 5, 6 and 7."""
    found = []
    for first, last in re.findall(r"(\d+)(?:(?:\s*-\s*| to | through )(?:[a-z]+[ -]?)?(\d+))?", text):
        found += [str(number) for number in range(int(first), int(last) + 1)[:1000]] if last else [first]
    return found


def read_out(form: Form) -> None:
    for match in form.words.find_all(_OUT):
        name = unquoted(match[1])
        if not re.fullmatch(r"(?i)svgs?|pngs?|pdf|csv|vector|microvolts|excel|word", name) and not (
            name.islower() and name in ("it", "them", "one", "the", "a")
        ):
            form.words.use(*match.span())
            form.choose("out", Path(name).expanduser(), match[0])


def read_side_files(form: Form) -> None:
    """The files of codes, events and edits, which are looked for in the folder too."""
    patterns = {
        "edits": r"(?:edits (?:file )?(?:from |in )?)?([\w./\\-]*edits[\w.-]*\.toml)",
        "codes": r"(?:codes? (?:table |file )?(?:from |in )?)?([\w./\\-]+\.toml)",
        "events": r"(?:events|markers|onsets) (?:table |file )?(?:from |in |are in )?([\w./\\-]+\.(?:tsv|xlsx))"
        r"|(?:timings?|times|blocks) (?:are )?(?:in|from) ([\w./\\-]+\.(?:[ct]sv|xlsx))"
        r"|(?:events|markers|onsets|triggers) (?:table|file|from|are in|listed in) ([\w./\\-]+\.csv)"
        r"|([\w./\\-]*(?:events|markers|onsets|triggers)\.[ct]sv|(?<![\w.])(?!participants)[\w./\\-]+\.xlsx)",
    }
    for name, pattern in patterns.items():
        if match := form.words.take(pattern):
            path, folder = Path(match[match.lastindex or 0]), form.holdings.folder
            form.choose(name, folder / path if folder and (folder / path).is_file() else path, match[0])
    form.words.take_all(r"\bparticipants\.tsv\b")


def _narrow(form: Form, words: str, keeps: Callable[[StudyRecording], bool]) -> None:
    if kept := list(filter(keeps, form.recordings)):
        form.picked = kept
    else:
        form.refuse(words, f"No recording here fits “{words}”.")
        form.lacks_files = True


def _is_left_out(form: Form, match: re.Match[str]) -> bool:
    before, after = form.words.clause_before(match.start()), form.words.clause_after(match.end())
    if re.search(r"(?i)\b(?:leave|take) $", form.words.rest[slice(*before)]) and form.words.take_in(after, r"^ out\b"):
        return form.words.take_in(before, r"\b(?:leave|take) $")
    if re.search(r"(?i)\b(?:every\w+|all(?: \w+)?) but $", form.words.text[: match.start()]):
        return True
    return (
        form.words.take_in(before, rf"\b(?:{LEAVE_OUT}|minus|w/o|sans|no)(?: (?:the|for))? $")
        or form.words.take_in(after, r"^ (?:is |are |should be )?(?:excluded|left out|dropped|removed)\b")
        or _is_left_out_by_pronoun(form, match.end())
    )


def _is_left_out_by_pronoun(form: Form, end: int) -> bool:
    """As in "person 2 fell asleep, so leave them out", unless something else has been named in between."""
    later = re.search(r"(?i)\b(?:leave|take) (?:them|him|her) out\b", form.words.text[end:])
    others = r"(?i)\d|\b(?:[a-z]{1,2}z|channels|sites|electrodes|trials|epochs|seconds|runs|files|markers)\b"
    if not later or re.search(others, form.words.text[end : end + later.start()]):
        return False
    form.words.use(end + later.start(), end + later.end())
    return True


def _is_named(recording: StudyRecording, typed: str) -> bool:
    path = PurePosixPath(recording.name.casefold())
    spellings = {str(path), path.name, path.stem, path.stem.removesuffix("_eeg"), recording.path.as_posix().casefold()}
    return any(fnmatch(spelling, typed.casefold().replace("\\", "/").replace("[", "[[]")) for spelling in spellings)


def _read_file_names(form: Form) -> None:
    wanted: list[StudyRecording] = []
    unwanted: list[StudyRecording] = []
    for match in form.words.find_all(rf"(?<![\w=]){PATH}"):
        typed = unquoted(match[0])
        is_a_file = bool(format_of(Path(typed))) and not typed.startswith(".")
        if not (is_a_file or re.search(r"[_*\d]|\w-\w|/$", typed)) or re.fullmatch(r"[\d.-]+", typed):
            continue
        named = [each for each in form.holdings.recordings if _is_named(each, typed)]
        if named and typed not in form.holdings.people:
            (unwanted if _is_left_out(form, match) else wanted).extend(named)
        elif (is_a_file or typed.endswith("/")) and not form.holdings.recordings:
            form.typed_files.append(typed)
        elif is_a_file:
            form.refuse(typed, f"There is no recording {typed} here.")
            form.lacks_files = True
        else:
            continue
        form.words.use(*match.span())
    if wanted or unwanted:
        form.picked = [each for each in wanted or form.recordings if each not in unwanted]


def people_pattern(people: Iterable[str]) -> str:
    """People by their own names, or by numbers after a word such as "subject"."""
    names = any_of(name for name in people if not name.isdigit())
    one = rf"(?:{names}|\b{_PERSON_WORD}{_INTEGERS}|\bs\d{{2,4}}\b)"
    return rf"(?:{_PERSON_WORD})??{one}(?:(?:{AND}| to (?=sub-)){one})*(?:'s)?"


def people_in(text: str, people: list[str]) -> dict[str, str | None]:
    """Each person that the text names, with their name in the study, or None if it has no such person."""
    names = any_of(name for name in people if not re.fullmatch(r"(?:sub-)?\d+", name))
    typed = [*re.findall(names, text, re.IGNORECASE), *integers(re.sub(names, "", text, flags=re.IGNORECASE))]
    is_a_range = bool(re.search(r"\d(?:\s*-\s*| to | through )", text))
    found: dict[str, str | None] = {}
    for each in typed:
        try:
            found[each] = find_person(each, people)
        except InionError:  # Several names have that number. One in the style of BIDS is the likeliest.
            found[each] = next((name for name in people if re.fullmatch(rf"sub-0*{each}", name)), None)
    # A range may pass over numbers that nobody has.
    return {each: person for each, person in found.items() if person} if is_a_range and any(found.values()) else found


def _read_people(form: Form) -> None:
    people, wanted = form.holdings.people, []
    bare = rf"(?:(?<=without )|(?<=exclude )|(?<=excluding )|(?<=except )|(?<=drop )|(?<=leave out )){_INTEGERS}"
    for match in form.words.find_all(rf"{people_pattern(people)}|{bare}(?!\s*(?:-|to )|\s+trials)"):
        found = people_in(match[0], people)
        # With no people to look among, a leading zero tells an id from any other number.
        are_people = all(found.values()) or (not people and any(typed.startswith("0") for typed in found))
        if not re.search("[a-zA-Z]", match[0]) and (not are_people or re.search(r"-|to", match[0])):
            continue
        is_left_out = _is_left_out(form, match)
        if not people and not is_left_out:
            continue
        form.words.use(*match.span())
        for typed, person in found.items():
            if people and not person:
                form.refuse(match[0] if len(found) == 1 else typed, f"There is no person {typed} here.")
                form.lacks_files |= not is_left_out and not any(found.values())
            elif is_left_out:
                form.choose("exclude_people", person or typed, match[0])
            else:
                wanted.append(person)
    if wanted:
        _narrow(form, ", ".join(wanted), lambda each: each.identity.participant in wanted)


def _read_level(form: Form, part: str) -> None:
    """Only the tasks, or sessions, that are named. One that is set against another is left for the conditions."""
    levels = form.holdings.levels(part)
    word = r"(?:ses|sessions?)[ -]" if part == "session" else r"task-"
    names = any_of(level for level in levels if not level.isdigit() and not is_filler(level))
    matches = form.words.find_all(rf"(?:{word})?({names})(?! of\b)|{word}(\d+)\b")
    named = {name_among(match[1] or match[2], levels) or name_among(f"0{match[2]}", levels) for match in matches}
    if len(levels) < 2 or not matches or None in named:
        return
    if len(named) > 1:
        if len(named) < len(levels):
            _narrow(form, matches[0][0], lambda each: getattr(each.identity, part) in named)
        return
    match = matches[0]
    after = form.words.rest[match.end() :]
    is_baseline = re.match(r"(?i) (?:as|is) (?:\w+ )?(?:baseline|reference)", after) or re.search(
        r"(?i)(?:baseline(?: is| of)?|against|relative to|=) ?(?:the )?$", form.words.rest[: match.start()]
    )
    if not is_baseline and form.words.has(COMPARATIVE) and not form.words.has(r"\b(?:vs|versus|than|against)\b"):
        return
    is_a_choice = re.match(r"(?i) (?:files?|recordings?|runs?|only|data)\b", after) or not form.words.has(_CONTRASTING)
    if not is_baseline and (is_a_choice or form.holdings.contents(form.recordings).has_events):
        is_left_out = _is_left_out(form, match)
        for each in matches:
            form.words.use(*each.span())
        _narrow(form, match[0], lambda each: (getattr(each.identity, part) in named) != is_left_out)


def _read_parts_of_names(form: Form) -> None:
    """Files that have a word of the request in their names, as "the p300 files" does, and are not named otherwise."""
    plain = [each for each in form.recordings if not each.identity.task and "sub-" not in each.name]
    parts = {
        each.name: set(re.split(r"[\W_]+", str(PurePosixPath(each.name).with_suffix("")).lower())) for each in plain
    }
    names = {part for found in parts.values() for part in found if len(part) > 2 and not part.isdigit()}
    matches = form.words.find_all(any_of(name for name in names if name == "task" or not is_filler(name)))
    named = {name_among(match[0], names) for match in matches}
    if named and len(plain) == len(form.recordings):
        _narrow(form, matches[0][0], lambda each: bool(parts[each.name] & named))
        for match in matches if len(named) == 1 else ():
            form.words.use(*match.span())
    for match in form.words.find_all(r"\b[a-z]\d{2,3}\b"):
        if any(match[0].lower() in each.name.lower() for each in plain) and match[0].lower() not in names:
            form.words.use(*match.span())
            _narrow(form, match[0], lambda each, part=match[0]: part.lower() in each.name.lower())


def _run_of(recording: StudyRecording) -> int | None:
    number = re.search(r"(?i)run-?(\d+)|(?:_|\dR)(\d+)\.\w+$", recording.name)
    return int(number[1] or number[2]) if number else None


def _read_runs(form: Form) -> None:
    ordinals = {"first": "1", "second": "2", "third": "3"}
    match = form.words.find(
        rf"\b(?:runs?|files?)[ -]?{_INTEGERS}(?:{_NEXT}run[ -]?{_INTEGER})*|\b(first|second|third) run\b"
    )
    if match and any(map(_run_of, form.recordings)):
        numbers = set(map(int, integers(ordinals[match[1].lower()] if match[1] else match[0])))
        is_left_out = _is_left_out(form, match)
        form.words.use(*match.span())
        _narrow(form, match[0], lambda each: (_run_of(each) in numbers) != is_left_out)


def _read_folder(form: Form) -> None:
    for pattern in (
        rf"\b(?:folder|directory|dir) (?:called |named )?({PATH})",
        rf"\b(?:the|my|our) ({PATH}) (?:folder|directory)\b",
        r"(?:(?<= in )|(?<= on )|(?<= for )|(?<= under ))(?!/dev/)((?:[.~]?/|(?:data|stud)\w*/)[\w./-]*\w)",
    ):
        folder = form.words.find(pattern)
        if folder and (not is_filler(folder[1]) or folder[1] in ("study", "trial", "data")):
            form.words.use(*folder.span())
            form.typed_files.append(unquoted(folder[1]))
            return


def read_files(form: Form) -> None:
    _read_file_names(form)
    are_named = form.picked is not None
    if not form.holdings.recordings:
        _read_folder(form)
    _read_people(form)
    if not are_named:
        for part in ("task", "session"):
            _read_level(form, part)
        _read_parts_of_names(form)
    _read_runs(form)
    if form.holdings.folder:
        name = any_of([form.holdings.folder.resolve().name])
        form.words.take_all(rf"{name}(?= (?:folder|study|data|files))")
    # A count of what is there chooses nothing.
    form.words.take_all(
        r"\b(?:the|all|my|these|our) \d+ (?=(?:¦+ )?(?:files|runs|recordings|people|participants|subjects|groups"
        r"|cohorts|conditions|tasks|sessions))"
    )
