"""From what a user types or passes to an option's value. Each parser also takes its own output back."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from inion.errors import InionError

_Value = TypeVar("_Value")
# (low, high)
Range = tuple[float, float]

_MAX_TRIAL = 1_000_000
_NUMBER = r"[-+−]?(?:\d+\.?\d*|\.\d+)"
_RANGE = re.compile(rf"({_NUMBER})\s*(?:[-–,:]|to)\s*({_NUMBER})\s*(?:s|Hz)?", re.IGNORECASE)


def one_of(choices: Sequence[_Value], subject: str) -> Callable[[Any], _Value]:
    def parse(given: Any) -> _Value:
        for choice in choices:
            if given == choice or str(given).strip().casefold() == str(choice).casefold():
                return choice
        raise InionError(f"The {subject} is {' or '.join(map(str, choices))}, not {given!r}.")

    return parse


def number_between(low: float, high: float, subject: str, unit: str) -> Callable[[Any], float]:
    def parse(given: Any) -> float:
        try:
            value = float(re.sub(rf"(?i)\s*{unit}$", "", given) if isinstance(given, str) else given)
        except (TypeError, ValueError):
            value = math.nan
        if not low <= value <= high:
            raise InionError(f"{subject} is from {low:,g} to {high:,g} {unit}, not {given}.")
        return value

    return parse


def range_within(low: float, high: float, subject: str, example: str) -> Callable[[Any], Range]:
    """`10-40`, `-0.1,0.8` or a pair of numbers."""

    def parse(given: Any) -> Range:
        ends = given
        if isinstance(given, str):
            match = _RANGE.fullmatch(given.strip())
            ends = [end.replace("−", "-") for end in match.groups()] if match else ()
        try:
            start, end = map(float, ends)
        except (TypeError, ValueError):
            start = end = math.nan
        if not low <= start < end <= high or math.isinf(end):
            bounds = f" from {low:g} up" if math.isinf(high) else f" between {low:g} and {high:g}"
            raise InionError(f"{subject} is two rising numbers{bounds}, as in {example}, not {given!r}.")
        return start, end

    return parse


def ranges(parse_one: Callable[[Any], Range]) -> Callable[[Any], tuple[Range, ...]]:
    """One range or several: `10-40,70-75`, or a list of ranges."""

    def parse(given: Any) -> tuple[Range, ...]:
        items = _listed(given)
        if items and all(isinstance(item, int | float) for item in items):
            items = [items]
        parts = [part for item in items for part in (_split_ranges(item) if isinstance(item, str) else [item])]
        return tuple(sorted(set(map(parse_one, parts))))

    return parse


def _split_ranges(text: str) -> list[str]:
    return [text] if _RANGE.fullmatch(text.strip()) else [part for part in re.split(r"[,;]", text) if part.strip()]


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def names(given: Any) -> tuple[str, ...]:
    """`O1,O2`, or a list of such texts."""
    parts = (part.strip() for item in _listed(given) for part in re.split(r"[,;]", str(item)))
    return tuple(dict.fromkeys(filter(None, parts)))


def texts(given: Any) -> tuple[str, ...]:
    """One text or a list of them, each taken whole."""
    return tuple(dict.fromkeys(filter(None, (str(item).strip() for item in _listed(given)))))


def switch(given: Any) -> bool:
    if given not in (True, False):
        raise InionError(f"This option is true or false, not {given!r}.")
    return bool(given)


def site_pair(given: Any) -> tuple[str, ...]:
    """`C3-C4`, or a list of the two."""
    sites = tuple(map(str.strip, re.split(r"[-–−,]", given))) if isinstance(given, str) else names(given)
    if sites and (len(sites) != 2 or not all(sites) or sites[0].casefold() == sites[1].casefold()):
        raise InionError(f"A contrast of sites names two, as in C3-C4, not {given!r}.")
    return sites


def sites_and_spans(given: Any) -> tuple[str | Range, ...]:
    """`Oz,6-7`, or a list of names and ranges. The names come first."""
    items = _listed(given)
    if len(items) == 2 and all(isinstance(item, int | float) for item in items):
        items = [items]
    parts = [part for item in items for part in (names(item) if isinstance(item, str | int) else [item])]
    sites = [part for part in parts if isinstance(part, str) and not _RANGE.fullmatch(part)]
    parse_span = range_within(0, math.inf, "A span to keep, in seconds,", "6-7")
    return (*dict.fromkeys(sites), *sorted({parse_span(part) for part in parts if part not in sites}))


def named_values(parse_one: Callable[[Any], _Value], example: str) -> Callable[[Any], tuple[tuple[str, _Value], ...]]:
    """`NAME=VALUE`, a list of those or of pairs, or a mapping."""

    def parse(given: Any) -> tuple[tuple[str, _Value], ...]:
        found: dict[str, _Value] = {}
        for item in given.items() if isinstance(given, Mapping) else _listed(given):
            pair = item.split("=", 1) if isinstance(item, str) else _listed(item)
            if len(pair) != 2 or not (name := str(pair[0]).strip()):
                raise InionError(f"Give a name and its value, as in {example}, not {item!r}.")
            if name.casefold() in map(str.casefold, found):
                raise InionError(f"{name!r} is given twice.")
            found[name] = parse_one(pair[1])
        return tuple(found.items())

    return parse


def parse_trials(given: str | Iterable[int]) -> tuple[int, ...]:
    """`1,3,8-10` as trial numbers, which start at 1."""
    if not isinstance(given, str):
        given = ",".join(map(str, _listed(given)))
    trials: set[int] = set()
    for part in re.split(r"[,;\s]+", re.sub(r"\s*[-–]\s*", "-", given)):
        if not part:
            continue
        match = re.fullmatch(r"(\d{1,7})(?:-(\d{1,7}))?", part)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 1 <= first <= last <= _MAX_TRIAL:
            raise InionError(f"{part!r} is not a trial or a rising range. Trials start at 1, as in 1,3,8-10.")
        trials.update(range(first, last + 1))
    return tuple(sorted(trials))
