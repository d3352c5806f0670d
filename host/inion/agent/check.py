"""The check on a model's wording. It errs towards rejecting, which costs only the plain answer."""

import json
import re
import unicodedata
from collections.abc import Iterator

from inion.agent.findings import MAX_QUESTION_CHARS
from inion.agent.numbers import misused_numbers, sentences, stems
from inion.agent.pack import FEASIBLE, load_pack
from inion.agent.phrases import Text, split_cue
from inion.agent.plain import Plain
from inion.agent.summary import Summary

_MAX_CHARS = 2 * MAX_QUESTION_CHARS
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


def _invented_names(reply: str, sources: str) -> Iterator[str]:
    commands = {entry.command.split()[1] for entry in load_pack().entries.values() if entry.command}
    for kind, pattern in _NAMED.items():
        for name in re.findall(pattern, reply):
            if not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sources):
                yield f"a {kind} in it is not in its sources"
    for name in re.findall(r"\binion (\w+)", reply):
        if name in commands and f"inion {name}" not in sources:
            yield "a command in it is not in its sources"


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
        own = stems(_fold(sentence))
        if not denials and 2 * len(own & stems(sources)) <= len(own) - bool(own):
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


def faults(reply: str, plain: Plain, summary: Summary | None = None) -> list[str]:
    """Why the reply may not be shown. The question is no source: it may be what planted a number."""
    if len(reply) > _MAX_CHARS:
        return ["it is too long"]
    if any(unicodedata.category(c)[0] == "C" and c != "\n" for c in reply) or not _is_latin(reply):
        return ["it holds control characters, or letters that the check cannot read"]
    sources = _fold(" ".join([*plain.body, plain.offer]))
    own = [sentence for sentence in sentences(reply) if sentence.strip() and _fold(sentence) not in sentences(sources)]
    found = [
        *misused_numbers(list(map(_fold, own)), sources, summary),
        *_invented_names(_fold(reply), f"{sources} {_fold(json.dumps(summary, ensure_ascii=False))}"),
        *(fault for sentence in own for fault in _claims(sentence, plain, sources)),
        *_missing_warnings(reply, plain, summary),
    ]
    return list(dict.fromkeys(found))


def _is_latin(text: str) -> bool:
    return all(c.isascii() or c in "µμ²" or not c.isalnum() for c in text)
