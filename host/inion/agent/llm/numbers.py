"""Whether each number in a model's wording is one of its sources', in the same unit, quantity and channel."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from inion.agent.pack import load_pack
from inion.agent.summary import SITE, Summary

_NUMBER = re.compile(
    # Digits after a letter belong to a name, such as O1. After anything else they are a number.
    r"(?<![^\W_])(?P<value>-?(?:\d+(?:[,'’]\d{3})*(?:\.\d+)?|(?<!\.)\.\d+)(?:e[+-]?\d+)?)"
    # The start of a range has the unit of its end.
    r"(?=(?:(?: to |-|–)[\d.]+)?\s*-?(?P<unit>%|percent|per cent|[kmg]?hz|hertz|ms|[μumn]v|(?:micro|milli)?volt"
    r"|millisec|[svh]\b|sec|min|hour|day|week|month|year|db|bpm|k?ohm|times|x\b)?)"
)
_UNITS = {
    "percent": "%", "per cent": "%", "sec": "s", "uv": "μv", "microvolt": "μv", "x": "times", "hertz": "hz",
    "millisec": "ms", "h": "hour",
}  # fmt: skip
_FIELD_UNITS = (
    ("_hz", "hz"),
    ("_sec", "s"),
    ("_s", "s"),
    ("seconds", "s"),
    ("_uv2", "μv"),
    ("_uv", "μv"),
    ("_ratio", "times"),
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_CLAUSE_END = re.compile(r"[,;:]\s|[()]| (?:and|but|while|whereas) ")
# For each kind of quantity in the pack, such as "band": those that some words name, such as "alpha".
Quantities = dict[str, set[str]]


@dataclass(frozen=True)
class _StatedNumber:
    written: str
    unit: str
    quantities: Quantities
    stems: set[str]


def sentences(text: str) -> list[str]:
    """The text, cut at full stops and line ends."""
    return _SENTENCE_END.split(text)


def stems(text: str) -> set[str]:
    """The first letters of the longer words, so that "reviewed" meets "review"."""
    return set(re.findall(r"\b[a-z]{4}", text))


def _quantities(text: str) -> Quantities:
    named = {
        kind: {names for names in rivals if re.search(rf"\b(?:{names.replace(', ', '|')})", text)}
        for kind, rivals in load_pack().about["quantities"].items()
    }
    named["channel"] = set(re.findall(rf"\b(?:{SITE}|ch\d+)\b", text))
    named["user's condition"] = set(re.findall(r"\bcondition\d+\b", text))
    return {kind: names for kind, names in named.items() if names}


def _written(sentence: str, *, is_source: bool) -> Iterator[_StatedNumber]:
    """A number is of what its clause names; failing that, a source's whole sentence, or what leads up to a reply's."""
    around = _quantities(sentence) if is_source else {}
    for clause in _CLAUSE_END.split(re.sub(r"\b(?:minus|negative) (?=\d)", "-", sentence)):
        named, matches = around | _quantities(clause), list(_NUMBER.finditer(clause))
        for match in matches:
            unit = _UNITS.get(match["unit"], match["unit"] or "")
            yield _StatedNumber(re.sub("[,'’]", "", match["value"]), unit, named, stems(sentence))
        if not is_source:
            around = {} if matches else named


def _stored(value: Any, path: str = "", field: str = "") -> Iterator[_StatedNumber]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _stored(item, f"{path} {key}", key if "_" in key or key == "seconds" else field)
    elif isinstance(value, list):
        for item in value:
            yield from _stored(item, path, field)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        unit, words = next((unit for end, unit in _FIELD_UNITS if field.endswith(end)), ""), path.replace("_", " ")
        yield _StatedNumber(repr(value), unit, _quantities(words), stems(words))


def _is_same_value(said: _StatedNumber, source: _StatedNumber) -> bool:
    """It may be rounded, but not to fewer than two digits."""
    value, exact, decimals = float(said.written), float(source.written), len(said.written.partition(".")[2])
    may_round = said.unit == source.unit and len(said.written.replace(".", "").lstrip("-0")) > 1
    return said.unit in ("", source.unit) and (value == exact or (may_round and value == round(exact, decimals)))


def _is_same_quantity(said: _StatedNumber, source: _StatedNumber) -> bool:
    agrees = all(names & source.quantities.get(kind, set()) for kind, names in said.quantities.items())
    # One channel's figure is not the recording's.
    agrees = agrees and not (said.unit == "μv" and "channel" in source.quantities.keys() - said.quantities.keys())
    # Nothing else ties a bare number to its source.
    return agrees and bool(said.unit or said.quantities or said.stems & source.stems)


def misused_numbers(own_sentences: list[str], sources: str, summary: Summary | None) -> Iterator[str]:
    """All text is in lower case. A reason is shown to the user, so it never repeats the number."""
    known = [*(each for text in sentences(sources) for each in _written(text, is_source=True)), *_stored(summary)]
    for said in (each for text in own_sentences for each in _written(text, is_source=False)):
        if not (alike := [source for source in known if _is_same_value(said, source)]):
            yield "a number in it is not in its sources"
        elif not any(_is_same_quantity(said, source) for source in alike):
            yield "it gives a number to another quantity than its sources do"
