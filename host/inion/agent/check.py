"""The check on a model's wording. It errs towards rejecting, which costs only the plain answer."""

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from inion.agent.decide import MAX_QUESTION_CHARS
from inion.agent.pack import FEASIBLE, load_pack
from inion.agent.phrases import Text, split_cue
from inion.agent.plain import Plain
from inion.agent.summary import Summary

_MAX_CHARS = 2 * MAX_QUESTION_CHARS
_NUMBER = re.compile(
    # Digits after a letter belong to a name, such as O1. After anything else they are a number.
    r"(?<![^\W_])(?P<value>-?(?:\d+(?:[,'’]\d{3})*(?:\.\d+)?|(?<!\.)\.\d+)(?:e[+-]?\d+)?)"
    r"\s*-?(?P<unit>%|percent|per cent|[kmg]?hz|hertz|ms|[μumn]v|(?:micro|milli)?volt|millisec|[svh]\b|sec|min|hour"
    r"|day|week|month|year|db|bpm|k?ohm|times|x\b)?"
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
_NAMED = {
    "number": r"\b(?:zero|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|[mb]illion|trillion|dozen"
    r"|half|third|quarter|fifth|tenth|twice|double|triple)\b",
    # Any word with a digit in it, such as O1 or P300, and the midline sites.
    "channel or term": r"\b(?:[a-z]+\d\w*|[afcptoi]{1,2}z)\b",
    "field": r"\b[a-z]\w*_\w+\b",
    "command": r"(?<![\w-])--?[a-z][\w-]*|(?<=`)[^`\s][^`]*(?=`)|\b(?:sudo|pip|curl|rm|python|import)\b",
    "link or markup": r"\w+://\S+|\bwww\.\S+|\b\w+\.[a-z]{2,}\b|[<>]|\]\(|```",
}

# A refusal has no reason to speak of the future, or for the makers.
_OUTLOOK = re.compile(r"\b(?:we|will(?! not| never)|shall|soon|tomorrow|upcoming|planned|anyway)\b|['’]ll\b")


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().replace("−", "-")


def _numbers(text: str) -> Iterator[tuple[str, str]]:
    for match in _NUMBER.finditer(re.sub(r"\b(?:minus|negative) (?=\d)", "-", text)):
        yield re.sub("[,'’]", "", match["value"]), _UNITS.get(match["unit"], match["unit"] or "")


def _summary_numbers(value: Any, field: str = "") -> Iterator[tuple[float, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _summary_numbers(item, key if "_" in key or key == "seconds" else field)
    elif isinstance(value, list):
        for item in value:
            yield from _summary_numbers(item, field)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield value, next((unit for ending, unit in _FIELD_UNITS if field.endswith(ending)), "")


def _invented_numbers(reply: str, sources: str, summary: Summary | None) -> Iterator[str]:
    """A number must be a source's, in the source's unit. It may be rounded, but not to fewer than two digits."""
    known = [(float(value), unit) for value, unit in _numbers(sources)] + list(_summary_numbers(summary))
    for written, unit in _numbers(reply):
        value, decimals = float(written), len(written.partition(".")[2])
        may_round = len(written.replace(".", "").lstrip("-0")) > 1
        if not any(
            unit in ("", its_unit)
            and (value == source or (may_round and unit == its_unit and value == round(source, decimals)))
            for source, its_unit in known
        ):
            # The reason is shown to the user, so it must not repeat the number.
            yield "a number in it is not in its sources"


def _invented_names(reply: str, sources: str) -> Iterator[str]:
    commands = {entry.command.split()[1] for entry in load_pack().entries.values() if entry.command}
    for kind, pattern in _NAMED.items():
        for name in re.findall(pattern, reply):
            if not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sources):
                yield f"a {kind} in it is not in its sources"
    for name in re.findall(r"\binion (\w+)", reply):
        if name in commands and f"inion {name}" not in sources:
            yield "a command in it is not in its sources"


def _stems(text: str) -> set[str]:
    """The first letters of the longer words, so that "reviewed" meets "review"."""
    return set(re.findall(r"\b[a-z]{4}", _fold(text)))


def _claims(sentence: str, plain: Plain, sources: str) -> Iterator[str]:
    """What a sentence of the model's own asserts, clause by clause. A denial covers its clause."""
    pack, text = load_pack(), Text(sentence)
    wording = pack.about["wording"]
    idioms = {at for span in text.find(wording["no_denial"]) for at in range(*span)}
    denial_starts = [start for start, _ in text.find(wording["denial"]) if start not in idioms]
    denials = [text.words[start].clause for start in denial_starts]
    denied = {at for clause in denials for at in text.clauses[clause]}

    def asserted(phrases: str) -> bool:
        return any(start not in denied for start, _ in text.find(phrases))

    if asserted(wording["overclaim"]):
        yield "it claims more than was measured"
    if plain.decision not in FEASIBLE:
        # "It can not" denies, and "it can, with no delay" or "it can with no delay" does not.
        promised = any(
            not any(at <= end and text.words[at].clause == text.words[start].clause for at in denial_starts)
            for start, end in text.find(wording["promise"])
        )
        if promised or set(_OUTLOOK.findall(_fold(sentence))) - set(_OUTLOOK.findall(sources)):
            yield "it promises what was refused"
        # No list holds every way to say yes, so a sentence that denies nothing must keep to the sources' words.
        stems = _stems(sentence)
        if not denials and 2 * len(stems & _stems(sources)) <= len(stems) - bool(stems):
            yield "it adds to a refusal"
    if plain.decision != "supported" and idioms:
        yield "it waves a limit away"
    for entry in pack.entries.values():
        cues = [] if entry.decision in FEASIBLE or entry.catch_all else map(split_cue, entry.cues)
        if any(asserted(needed[0]) and all(map(text.find, needed[1:])) for needed, _ in cues):
            yield f"it makes a forbidden claim ({entry.id})"


def _missing_warnings(reply: str, plain: Plain, summary: Summary | None) -> Iterator[str]:
    text = Text(reply)
    for fact in plain.required:
        if _fold(fact.say) not in _fold(reply) and not text.find(fact.keep):
            yield "it leaves out a required warning"
    if plain.decision not in FEASIBLE and not text.find(load_pack().about["wording"]["denial"]):
        yield "it does not say no"
    if summary and plain.decision in FEASIBLE:
        if any(name.lower() not in reply.lower() for name in summary["quality"]["bad_channel_candidates"]):
            yield "it leaves out a bad channel"
        if summary["recording"]["synthetic"] and not text.find("synthetic"):
            yield "it does not say that the signal is synthetic"
        if summary["status"] == "warning" and not text.find("warning, warn"):
            yield "it leaves out the result's warning"


def _sentences(text: str) -> list[str]:
    return re.split(r"(?<=[.!?])\s+|\n+", text)


def faults(reply: str, plain: Plain, summary: Summary | None = None) -> list[str]:
    """Why the reply may not be shown. The question is no source: it may be what planted a number."""
    if len(reply) > _MAX_CHARS:
        return ["it is too long"]
    if any(unicodedata.category(c)[0] == "C" and c != "\n" for c in reply) or not _is_latin(reply):
        return ["it holds control characters, or letters that the check cannot read"]
    sources = _fold(" ".join([*plain.body, plain.offer]))
    own = [
        sentence for sentence in _sentences(reply) if sentence.strip() and _fold(sentence) not in _sentences(sources)
    ]
    found = [
        *_invented_numbers(_fold(reply), sources, summary),
        *_invented_names(_fold(reply), f"{sources} {_fold(json.dumps(summary, ensure_ascii=False))}"),
        *(fault for sentence in own for fault in _claims(sentence, plain, sources)),
        *_missing_warnings(reply, plain, summary),
    ]
    return list(dict.fromkeys(found))


def _is_latin(text: str) -> bool:
    return all(c.isascii() or c in "µμ²" or not c.isalnum() for c in text)
