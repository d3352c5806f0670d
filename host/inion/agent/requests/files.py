"""Which recordings a request is about, by file, person, task, session and run."""

import re
from collections.abc import Sequence
from fnmatch import fnmatch
from operator import attrgetter
from pathlib import Path, PurePosixPath

from inion.agent.requests.form import Form
from inion.agent.requests.holdings import Holdings
from inion.agent.requests.paths import PATH
from inion.agent.requests.people import INTEGER, INTEGERS, NEXT, integers, narrow, read_people, take_leaving_out
from inion.agent.words import LEAVE_OUT, any_of, is_filler, name_among, unquoted
from inion.formats.registry import format_of
from inion.study.people import StudyRecording

_RUN = re.compile(r"(?i)run-?(\d+)|(?:_|(?<=\d)R)(\d+)\.\w+$")
_ORDINALS = {"first": "1", "second": "2", "third": "3"}
_CONTRASTING = (
    r"\b(?:compar\w+|contrast\w*|vs|versus|against|baseline|than|relative|ratio|differ\w*|chang\w+|drop\w*)\b"
)
# Beside one task, such a word sets it against the others: "is it weaker in imagery?"
COMPARED_WITH = r"\bcompar\w+ [^,]* with "
COMPARATIVE = r"\b(?:weaker|stronger|smaller|bigger|larger|higher|lower(?! (?:alpha|beta|theta|gamma)))\b"


def _is_named(recording: StudyRecording, typed: str) -> bool:
    path = PurePosixPath(recording.name.casefold())
    spellings = {
        str(path),
        str(path.with_suffix("")),
        path.name,
        path.stem,
        path.stem.removesuffix("_eeg"),
        recording.path.as_posix().casefold(),
    }
    return any(fnmatch(spelling, typed.casefold().replace("\\", "/").replace("[", "[[]")) for spelling in spellings)


def _is_at_that_path(recording: StudyRecording, typed: str) -> bool:
    return typed.casefold() in (
        recording.name.casefold(),
        str(PurePosixPath(recording.name).with_suffix("")).casefold(),
    )


def is_held(holdings: Holdings, typed: str) -> bool:
    return any(_is_named(each, typed) for each in holdings.recordings)


def _read_file_names(form: Form) -> None:
    wanted: list[StudyRecording] = []
    unwanted: list[StudyRecording] = []
    for match in form.words.find_all(rf"(?<![\w=]){PATH}"):
        typed = unquoted(match[0])
        is_a_file = bool(format_of(Path(typed))) and not re.match(r"\.\w", typed)
        if not (is_a_file or re.search(r"[_*\d]|\w-\w|/$", typed)) or re.fullmatch(r"[\d.-]+", typed):
            continue
        named = [each for each in form.holdings.recordings if _is_named(each, typed)]
        # A plain name is of the file at the top, and not of its namesakes in folders below.
        named = [each for each in named if _is_at_that_path(each, typed)] or named
        if named and typed not in form.holdings.people:
            (unwanted if take_leaving_out(form, match) else wanted).extend(named)
            form.mentions.append((str(named[0].path), *match.span()))
        elif (is_a_file or typed.endswith("/")) and not form.holdings.recordings:
            form.typed_files += [typed] if typed not in form.typed_files else []
            form.mentions.append((typed, *match.span()))
        elif is_a_file:
            form.refuse(typed, f"There is no recording {typed} here.")
            form.lacks_files = True
        else:
            continue
        form.words.use(*match.span())
    if wanted or unwanted:
        form.picked = [each for each in wanted or form.recordings if each not in unwanted]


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
            narrow(form, matches[0][0], lambda each: getattr(each.identity, part) in named)
        return
    match = matches[0]
    after = form.words.rest[match.end() :]
    is_baseline = re.match(r"(?i) (?:as|is) (?:\w+ )?(?:baseline|reference)", after) or re.search(
        r"(?i)(?:baseline(?: is| of)?|against|relative to|=) ?(?:the )?$", form.words.rest[: match.start()]
    )
    if not is_baseline and form.words.has(COMPARATIVE) and not form.words.has(r"\b(?:vs|versus|than|against)\b"):
        return
    if re.search(rf"(?i){COMPARED_WITH}$", form.words.text[: match.start()]):
        return
    is_of_that_person = re.search(r"(?i)¦ (?:during |in |at )?$", form.words.rest[: match.start()])
    is_of_that_person = is_of_that_person and not re.match(r"(?i) (?:and|vs|versus|against|with|to)\b", after)
    is_a_choice = (
        is_of_that_person
        or re.match(r"(?i) (?:files?|recordings?|runs?|only|data)\b", after)
        or not form.words.has(_CONTRASTING)
    )
    if not is_baseline and (is_a_choice or form.holdings.contents(form.recordings).has_events):
        is_left_out = take_leaving_out(form, match)
        for each in matches:
            form.words.use(*each.span())
        narrow(form, match[0], lambda each: (getattr(each.identity, part) in named) != is_left_out)


def _parts_of_name(recording: StudyRecording) -> set[str]:
    """ "S001R04" has the parts s001 and r04, and "rest_2" has rest."""
    stem = str(PurePosixPath(recording.name).with_suffix("")).lower()
    return {part for part in re.findall(r"[a-z]+\d*", stem) if len(part) > 2}


def _read_parts_of_names(form: Form) -> None:
    """Files that have a word of the request in their names, as in "the p300 files", "rest_2" or "the usb example"."""
    recordings = form.recordings
    if any(each.identity.task or "sub-" in each.name for each in recordings):
        return
    parts = {part for each in recordings for part in _parts_of_name(each) if part == "task" or not is_filler(part)}
    pattern = (
        rf"(?:\b(first|second|third) )?({any_of(parts)})(?:[ _](\d)(?![\d.-]| ?(?:=|m?s\b|sec|hz)|(?<= \d) (?:is"
        r"|as|to)\b))?"
    )
    mentioned: list[list[StudyRecording]] = []
    for match in form.words.find_all(pattern):
        part, run = name_among(match[2], parts), _ORDINALS.get((match[1] or "").lower()) or match[3]
        named = [each for each in recordings if part in _parts_of_name(each) and (not run or _run_of(each) == int(run))]
        # Two words of one name, as in "usb example", name one file. Words of different names each name their own.
        if shared := [each for each in named if mentioned and each in mentioned[-1]]:
            mentioned[-1] = shared
        elif named:
            mentioned.append(named)
        if named:
            form.words.use(*match.span())
            form.mentions.append((str(mentioned[-1][0].path), *match.span()))
    if mentioned:
        narrow(form, "", lambda each: any(each in named for named in mentioned))


def _run_of(recording: StudyRecording) -> int | None:
    number = _RUN.search(recording.name)
    return int(number[1] or number[2]) if number else None


def _read_runs(form: Form) -> None:
    match = form.words.find(
        rf"\b(?:runs?|files?)[ -]?{INTEGERS}(?:{NEXT}run[ -]?{INTEGER})*|\b(first|second"
        r"|third)(?: ¦+)? (?:run|file)\b"
    )
    if match and any(map(_run_of, form.recordings)):
        typed = " ".join([match[0], *(each[0] for each in form.words.find_all(r"\brun[ -]?\d+\b"))])
        numbers = set(map(int, integers(_ORDINALS[match[1].lower()] if match[1] else typed)))
        is_left_out = take_leaving_out(form, match)
        form.words.use(*match.span())
        form.words.take_all(r"\brun[ -]?\d+\b")
        narrow(form, match[0], lambda each: (_run_of(each) in numbers) != is_left_out)


def _read_folder(form: Form) -> None:
    for pattern in (
        rf"\b(?:folder|directory|dir) (?:called |named )?({PATH})",
        rf"(?:^|\b(?:the|my|our|whole) )({PATH}) (?:folder|directory)\b",
        r"(?<!\S)(?!/dev/)((?:[.~]?/|(?:data|stud)\w*/)[\w./-]*\w)",
        r"(?<![\w=/.-])([a-z]+_(?:study|bids|data|set)\w*|ds\d{6})\b",
    ):
        folder = form.words.find(pattern)
        if folder and (not is_filler(folder[1]) or folder[1] in ("study", "trial", "data")):
            form.words.use(*folder.span())
            form.typed_files.append(unquoted(folder[1]))
            return


def _series_of(recording: StudyRecording) -> str:
    """Its name less its run, which is all that says whose it is where there is no person."""
    return recording.identity.participant or _RUN.sub("", recording.name)


def _keep_what_was_not_changed(form: Form, before: Sequence[StudyRecording]) -> None:
    """After "sub-05's first run", "and the second run" is still sub-05's, and "sub-06" still a first run."""
    words = form.words
    runs = words.take(r"\b(?:(other)|both|all)(?: (?:his|her|their|the))? runs?\b")
    if runs and form.picked is None:
        form.picked = [each for each in form.holdings.recordings if not runs[1] or each not in before]
    for part_of in (_series_of, *map(attrgetter, ("identity.task", "identity.session")), *([] if runs else [_run_of])):
        was = set(map(part_of, before))
        if form.picked and set(map(part_of, form.picked)) > was:
            form.picked = [each for each in form.picked if part_of(each) in was]


def read_files(form: Form, earlier: Sequence[Path] = ()) -> None:
    """`earlier` are the recordings of the request that this one changes."""
    _read_file_names(form)
    are_named = form.picked is not None
    if not form.holdings.recordings and not form.typed_files:
        _read_folder(form)
    read_people(form)
    if not are_named:
        for part in ("task", "session"):
            _read_level(form, part)
        _read_parts_of_names(form)
    elif len(named := form.recordings) == 1 and form.words.has(
        r"\b(?:against|with|vs|versus) (?:the )?(?:first|second)"
    ):
        # The other of a pair may be described, and not named.
        form.picked = None
        _read_parts_of_names(form)
        form.picked = list({each.name: each for each in [*named, *(form.picked or ())]}.values())
    _read_runs(form)
    paths = {path.resolve() for path in earlier}
    before = [each for each in form.holdings.recordings if each.path.resolve() in paths]
    if before and not are_named and not form.words.has(r"\ball(?! \w* ?runs)\b|\bevery"):
        _keep_what_was_not_changed(form, before)
    if before and form.picked and form.words.has(rf"\b{LEAVE_OUT} ¦*\S*(?:run|file|\d)"):
        form.picked = [each for each in form.picked if each in before] or form.picked
    elif before and form.picked and form.words.has(r"\b(?:add|too|as well|also|plus)\b"):
        form.picked = [each for each in form.holdings.recordings if each in before or each in form.picked]
    if form.holdings.folder:
        name = any_of([form.holdings.folder.resolve().name])
        form.words.take_all(rf"{name}(?= (?:folder|study|data|files))")
    # A count of what is there chooses nothing.
    form.words.take_all(
        r"(?:(?<=the )|(?<=all )|(?<=my )|(?<=these )|(?<=our ))\d+(?= (?:¦+ )?(?:files|runs|recordings"
        r"|people|participants"
        r"|subjects|groups|cohorts|conditions|tasks|sessions))"
    )
