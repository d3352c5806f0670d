"""The people that a request names, and whether they, or any other recordings, are wanted or left out."""

import re
from collections.abc import Callable, Sequence

from inion.agent.requests.form import Form
from inion.agent.words import AND, LEAVE_OUT, any_of
from inion.errors import InionError
from inion.study.people import StudyRecording, find_person

_PERSON_WORD = r"(?:sub|subj|subjects?|participants?|persons?|people|ids?)(?:\s+(?:number|no\.?)\s+|[ _-]|\s*#)?"
_NO_UNIT = r"(?![\w.]*\d|\s*(?:m?s|sec\w*|min\w*|hz|[uµ]v|jobs|cores|(?:-|to )\s*[\d.]+\s*(?:m?s|sec\w*|hz))\b)"
INTEGER = rf"\d{{1,5}}\b{_NO_UNIT}"
NEXT = rf"(?:{AND}|\s*-\s*| to (?!\d+-\d)| through | (?=\d+(?: \d| and |,)))"
INTEGERS = rf"{INTEGER}(?:{NEXT}(?:{_PERSON_WORD})?{INTEGER}(?! (?:as|is) |=))*"
# A number with no word for a person is one after a word for leaving out, with a leading zero, or where one would stand.
_BARE_PEOPLE = (
    r"(?:(?<=without )|(?<=exclude )|(?<=excluding )|(?<=except )|(?<=drop )|(?<=leave out )|(?<=but )|(?<=for )"
    r"|(?<=number )|(?<=person, )|(?<![\w.=-])(?=0\d|\d{3,4}\b|\d+'s\b))"
    rf"(?<!run )(?<!marker )(?<!code )(?<!to ){INTEGERS}(?:'s)?(?!\s*(?:-|to |=)|\s+(?:trials|train|is\b|as\b))"
)


def integers(text: str) -> list[str]:
    """ "03, 5 to 7" is 03, 5, 6 and 7."""
    found = []
    for first, last in re.findall(r"(\d+)(?:(?:\s*-\s*| to | through )(?:[a-z]+[ -]?)?(\d+))?", text):
        found += [str(number) for number in range(int(first), int(last) + 1)[:1000]] if last else [first]
    return found


def narrow(form: Form, words: str, keeps: Callable[[StudyRecording], bool]) -> None:
    """Keep only some of the recordings, or refuse the words that would leave none."""
    if kept := list(filter(keeps, form.recordings)):
        form.picked = kept
    else:
        form.refuse(words, f"No recording here fits “{words}”.")
        form.lacks_files = True


def take_leaving_out(form: Form, match: re.Match[str]) -> bool:
    """Whether the words around a name say that it is not wanted. They are then used."""
    before, after = form.words.clause_before(match.start()), form.words.clause_after(match.end())
    if re.search(r"(?i)\b(?:leave|take) $", form.words.rest[slice(*before)]) and form.words.take_in(after, r"^ out\b"):
        return form.words.take_in(before, r"\b(?:leave|take) $")
    if form.words.take_in(before, rf"\b{LEAVE_OUT} (?:[^¦()]*\(|number |(?:the|that|our) (?:[\w-]+ ){{1,2}})$"):
        return True
    if re.search(r"(?i)\b(?:every\w+|all(?: \w+)?) but $", form.words.text[: match.start()]):
        return True
    return (
        form.words.take_in(before, rf"\b(?:{LEAVE_OUT}|minus|w/o|sans|no)(?: (?:the|for))? $")
        or form.words.take_in(after, r"^ (?:is |are |should be )?(?:excluded|left out|dropped|removed)\b")
        or _is_left_out_by_pronoun(form, match.end())
    )


def _is_left_out_by_pronoun(form: Form, end: int) -> bool:
    """As in "person 2 fell asleep, so leave them out", unless something else has been named in between."""
    later = re.search(
        rf"(?i)(?<!n't )(?<!not )\b(?:(?:leave|take|throw|kick) (?:them|him|her) out|{LEAVE_OUT} (?:them|him|her))\b",
        form.words.text[end:],
    )
    others = r"(?i)\d|\b(?:[a-z]{1,2}z|channels|sites|electrodes|trials|epochs|seconds|runs|files|markers)\b"
    if not later or re.search(others, form.words.text[end : end + later.start()]):
        return False
    form.words.use(end + later.start(), end + later.end())
    return True


def _spellings(people: Sequence[str]) -> list[str]:
    """P02 will do for sub-P02. A label with no digit could be any word, and needs its prefix."""
    return [*people, *(name[4:] for name in people if re.fullmatch(r"sub-[^\W\d]\w*\d\w*", name))]


def people_pattern(people: Sequence[str]) -> str:
    """People by their own names, or by numbers after a word such as "subject"."""
    names = any_of(name for name in _spellings(people) if not name.isdigit())
    one = rf"(?:{names}|\b{_PERSON_WORD}{INTEGERS}|\bs\d{{2,4}}\b)"
    return rf"(?:\b{_PERSON_WORD})??{one}(?:(?:{AND}| to (?=sub-)){one})*(?:'s)?"


def people_in(text: str, people: list[str]) -> dict[str, str | None]:
    """Each person that the text names, with their name in the study, or None if it has no such person."""
    names = any_of(name for name in _spellings(people) if not re.fullmatch(r"(?:sub-)?\d+", name))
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


def read_people(form: Form) -> None:
    people, wanted = form.holdings.people, []
    for match in form.words.find_all(rf"{people_pattern(people)}|{_BARE_PEOPLE}"):
        found = people_in(match[0], people)
        # With no people to look among, a leading zero tells an id from any other number.
        are_people = all(found.values()) or (not people and any(typed.startswith("0") for typed in found))
        if match[0][0].isdigit() and (not are_people or re.search(r"-|to", match[0])):
            continue
        is_left_out = take_leaving_out(form, match)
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
        narrow(form, ", ".join(wanted), lambda each: each.identity.participant in wanted)
