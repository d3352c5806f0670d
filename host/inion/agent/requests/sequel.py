"""A request that changes the last plan: it takes an option or a value back, or gives a bare value for one."""

import re
from collections.abc import Sequence

from inion.agent.requests.form import Form
from inion.agent.requests.people import integers, people_in, people_pattern
from inion.agent.requests.quantities import QUANTITY, Quantity
from inion.agent.summary import SITE
from inion.agent.words import AND, LEAVE_OUT, any_of, is_filler, name_among

UNDO = r"\b(?:(?:undo|scratch|revert|cancel)(?: (?:that|it|this))?|go back|as (?:it was )?before)\W*$"
ADDS = r"\b(?:also|add\w*|too|as well|plus)\b"
# What a request calls each option when it takes it back.
_NOUNS = {
    "filter": r"filter(?:ing)?|band-?pass",
    "reference": r"(?:average )?(?:re-?)?referenc\w+",
    "crop": r"crop(?:ping)?",
    "reject": r"rejections?|reject anything",
    "exclude_people": r"exclusions?",
    "site_contrast": r"site contrast",
    "window_s": r"windows?(?: length)?",
    "step_s": r"step",
    "span": r"span|epoch(?: length)?",
    "band": r"(?:\w+ )?bands?(?: edges)?",
    "peak_to_peak_uv": r"(?:rejection )?(?:limit|threshold)",
    "marker_delay_ms": r"(?:marker )?delay(?: correction)?",
    "train_trials": r"training(?: trials)?",
    "profile": r"(?:published )?(?:profile|method)",
    "between": r"groups?|cohorts?|between factor|correlation",
    "within": r"within factor|split",
    "pool": r"pooling",
    "clean_signal": r"clean(?:ed)? (?:signal|data)",
}
_REMOVING = (
    rf"\b(?:{LEAVE_OUT}|no|undo|forget(?: about)?|never mind|scrap|lose|don'?t|(?:back to )?(?:the )?(?:default"
    r"|normal|usual|automatic))"
)
# Phrases that take an option back without its noun.
_PHRASES = {
    "filter": r"\bunfiltered\b",
    "crop": r"\b(?:whole|entire|full) (?:recording|file|length)\b|\buncropped\b",
    "exclude_people": (
        r"\b(?:nobody|no one) excluded\b|\b(?:include|with) every\w+(?: again)?|\bput (?:him|her|them) back\b"
    ),
    "figures": r"\b(?:(?:do )?want|with|add|need) (?:the )?(?:figures|plots)\b",
    "peak_to_peak_uv": r"\b(?:choose|pick) the (?:limit|threshold) itself\b",
    "bad": r"\bunmark (?:it|them)\b",
}
_IS_FINE = r" (?:back(?: in)?|(?:is|was|are|were|looks?) (?:fine|ok|okay|good))\b"
_NOT_THAT = r"\b(?:not|instead of|in place of|rather than|swap|lose) (?:the )?"
# The options that hold one number, or a range, with the units that it may be given in.
_NUMBERS = {"window_s": "s", "step_s": "s", "peak_to_peak_uv": "uv", "marker_delay_ms": "s", "mains_hz": "hz"}
_NUMBERS |= {"rate_hz": "hz", "train_trials": "", "jobs": ""}
_RANGES = {"filter": "hz", "band": "hz"} | dict.fromkeys(
    ("span", "crop", "reject", "amplitude_window", "baseline_span"), "s"
)
_SIDE_WORDS = (
    r"\b(?:sorry|oops|wait|meant?|try|back|again|hm+|actually|after all|rather|extend|lower|raise|move|top|no"
    r"|strict\w*|harsh|lenient|loose\w*|tight\w*|halve|longer|shorter)\b"
)


def _without(form: Form, name: str, unwanted: Sequence[str], said: str) -> None:
    kept = tuple(each for each in form.earlier[name] if each not in unwanted)
    form.earlier = {option: value for option, value in form.earlier.items() if option != name}
    form.earlier |= {name: kept} if kept else {}
    form.retractions.append(said)


def _take_back_values(form: Form) -> None:
    """As in "put 21 back in", "PO8 is fine" or "34, not 35"."""
    words = form.words
    for name in ("exclude_people", "bad", "sites", "between", "within"):
        held = list(form.earlier.get(name, ()))
        one = rf"(?:{people_pattern(held)}|\b\d+\b)" if name == "exclude_people" else any_of(held)
        patterns = [
            rf"{_NOT_THAT}({one})",
            rf"\b(?:take|leave) ({one}) out\b" if name in ("between", "within") else "(?!)",
        ]
        patterns += [rf"(?:\b(?:put|bring|include|keep) )?({one}){_IS_FINE}"] * (name in ("exclude_people", "bad"))
        for match in words.find_all("|".join(patterns)) if held else ():
            typed = next(filter(None, match.groups()))
            named = people_in(typed, held).values() if name == "exclude_people" else [name_among(typed, held)]
            if unwanted := list(filter(None, named)):
                words.use(*match.span())
                _without(form, name, unwanted, match[0])


def _repeat_the_last_role(form: Form, newest: Sequence[str]) -> None:
    """After a person or a site was left out, "21 too" or "sorry, O2" is about leaving out as well."""
    words = form.words
    is_correction = words.has(r"\b(?:meant?|sorry|wait)\b")
    if not (words.has(ADDS) or is_correction or form.retractions):
        return
    if "exclude_people" in newest:
        numbers = rf"(?<![\w.-])\d+(?:{AND}\d+)*\b(?![.-]\d| ?(?:m?s|sec\w*|min\w*|hz|[uµ]v|jobs|to)\b)"
        for match in words.find_all(rf"(?:{LEAVE_OUT} )?(?:{people_pattern(form.holdings.people)}|{numbers})"):
            people = (
                people_in(match[0], form.holdings.people) if form.holdings.people else dict.fromkeys(integers(match[0]))
            )
            words.use(*match.span())
            for typed, person in people.items():
                form.choose("exclude_people", person or typed, match[0])
    elif "bad" in newest and len(words.unused()) < 3 and (match := words.take(rf"(?<!at )\b{SITE}\b")):
        if is_correction and "bad" in form.earlier:
            _without(form, "bad", form.earlier["bad"][-1:], match[0])
        form.choose("bad", name_among(match[0], form.contents.channels) or match[0], match[0])


def read_retractions(form: Form, newest: Sequence[str]) -> None:
    """`newest` are the options that the last request stated, the latest first."""
    words = form.words
    for name in list(form.earlier):
        noun = rf"{_REMOVING}(?: the| any)? (?:{_NOUNS[name]})\b" if name in _NOUNS else "(?!)"
        if name == "between":
            noun += r"|\b(?:instead of|rather than) (?:the )?(?:\d )?groups\b"
        if match := words.take(noun) or words.take(_PHRASES.get(name, "(?!)")):
            form.earlier = {option: value for option, value in form.earlier.items() if option != name}
            form.retractions.append(match[0])
    _take_back_values(form)
    # A factor that has gone takes its baseline with it.
    factors = {"", *form.earlier.get("between", ()), *form.earlier.get("within", ())}
    if stale := [text for text in form.earlier.get("baseline", ()) if text.rpartition("=")[0] not in factors]:
        _without(form, "baseline", stale, "")
    _repeat_the_last_role(form, newest)


def _changed_range(form: Form, name: str, quantity: Quantity) -> object:
    """A single number moves the end of the last range."""
    last = form.earlier[name][-1] if name in ("band", "reject", "amplitude_window") else form.earlier[name]
    start, _ = last[1] if name == "band" else last
    ends = (start, quantity.start) if quantity.end is None else (quantity.start, quantity.end)
    if name in ("span", "amplitude_window") and not quantity.unit and ends[1] >= 50:
        ends = (ends[0] / 1000 if quantity.end else start, ends[1] / 1000)
    return (last[0], ends) if name == "band" else ends


def read_bare_values(form: Form, newest: Sequence[str]) -> None:
    """A number that says nothing of its purpose is for the latest option that takes such a number."""
    words = form.words
    others = [word for word in re.findall(r"[^\W\d]{2,}", re.sub(QUANTITY, "", words.rest)) if not is_filler(word)]
    is_bare = all(re.fullmatch(rf"{_SIDE_WORDS}|{ADDS}", word, re.IGNORECASE) for word in others)
    for match in words.find_all(QUANTITY) if is_bare else ():
        quantity = Quantity.of(match)
        units = _RANGES | (_NUMBERS if quantity.end is None else {})
        fitting = [name for name in (*newest, *form.earlier) if name in units and quantity.unit in ("", units[name])]
        fitting = [name for name in fitting if name in form.earlier or name in _NUMBERS]
        if not fitting or words.has(r"\b(?:only|just|sub|subject|person|participant|run|for)\b"):
            continue
        name = fitting[0]
        words.use(*match.span())
        if name in _RANGES:
            form.choose(name, _changed_range(form, name, quantity), match[0])
            if name == "reject" and not words.has(ADDS):
                _without(form, name, form.earlier[name][-1:], match[0])
        else:
            number = quantity.start * (1000 if name == "marker_delay_ms" and quantity.unit else 1)
            form.choose(name, int(number) if number.is_integer() else number, match[0])


def take_side_words(form: Form) -> None:
    """Words that only say that this is a change."""
    form.words.take_all(_SIDE_WORDS)
