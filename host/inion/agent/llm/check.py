"""The check on a model's wording. It errs towards rejecting, which costs only the plain answer."""

import json
import re
import unicodedata
from collections.abc import Iterator

from inion.agent.classifier import load_classifier
from inion.agent.decide import MAX_QUESTION_CHARS
from inion.agent.draft import Draft
from inion.agent.llm.numbers import misused_numbers, sentences, stems
from inion.agent.pack import FEASIBLE, load_pack
from inion.agent.summary import Masks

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
    "claim": r"\b(?:prove[sdn]?|definitely|guarantee\w*|certainly|clinically|significant\w*|(?:ab)?normal|healthy"
    r"|perfect\w*|excellent|no (?:problem|doubt|worries|need))\b",
}
_DENIAL = re.compile(r"\b(?:no|not|cannot|never|nor|neither|nothing|none|unsupported|impossible|lacks?)\b|n['’]t\b")
# A refusal has no reason to say yes, or to speak of the future or for the makers.
_PROMISE = re.compile(
    r"\b(?:yes|sure|of course|i|we|will(?! not| never)|shall|soon|tomorrow|planned|anyway)\b|['’]ll\b"
)
# From this chance on, a clause is taken to assert what an entry refuses.
_FORBIDDEN = 0.35
_CLAUSE_END = re.compile(r"[,;:]\s| but ")


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().replace("−", "-")


def _invented_names(reply: str, sources: str) -> Iterator[str]:
    for kind, pattern in _NAMED.items():
        for name in re.findall(pattern, reply):
            if not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sources):
                yield f"a {kind} in it is not in its sources"
    commands = {entry.command.split()[1] for entry in load_pack().entries.values() if entry.command}
    if any(name in commands and f"inion {name}" not in sources for name in re.findall(r"\binion (\w+)", reply)):
        yield "a command in it is not in its sources"


def _claims(sentence: str, draft: Draft, sources: str) -> Iterator[str]:
    """What a sentence of the model's own asserts. A denial covers its clause."""
    if draft.decision not in FEASIBLE and set(_PROMISE.findall(sentence)) - set(_PROMISE.findall(sources)):
        yield "it promises what was refused"
    for clause in _CLAUSE_END.split(sentence):
        own = stems(clause)
        if _DENIAL.search(clause) or 2 * len(own & stems(sources)) > len(own):
            continue
        # No list holds every way to say yes, so a refusal's clause that denies nothing must keep to the sources' words.
        if draft.decision not in FEASIBLE and len(own) > 1:
            yield "it adds to a refusal"
        entry, chance = next(iter(load_classifier(load_pack()).chances(clause).items()))
        if entry.decision not in FEASIBLE and chance > _FORBIDDEN:
            yield f"it makes a forbidden claim ({entry.id})"


def faults(reply: str, draft: Draft, masks: Masks) -> list[str]:
    """Why the reply may not be shown. The question is no source: it may be what planted a number."""
    if len(reply) > _MAX_CHARS:
        return ["it is too long"]
    has_controls = any(unicodedata.category(c)[0] == "C" and c != "\n" for c in reply)
    if has_controls or not all(c.isascii() or c in "µμ²Ω" or not c.isalnum() for c in reply):
        return ["it holds control characters, or letters that the check cannot read"]
    summary = draft.readout.summary if draft.readout else None
    reply, sources = _fold(reply), _fold(masks.hide(" ".join([*draft.body, draft.offer])))
    own = [sentence for sentence in sentences(reply) if sentence.strip() and sentence not in sentences(sources)]
    is_whole = all(_fold(masks.hide(text)) in reply for text in draft.required)
    found = [] if is_whole else ["it leaves out a required warning"]
    found += [
        *misused_numbers(own, sources, summary),
        *_invented_names(reply, f"{sources} {_fold(json.dumps(summary, ensure_ascii=False))}"),
        *(fault for sentence in own for fault in _claims(sentence, draft, sources)),
    ]
    if draft.decision not in FEASIBLE and _DENIAL.search(sources) and not _DENIAL.search(reply):
        found.append("it does not say no")
    return list(dict.fromkeys(found))
