"""A second opinion on a question: two linear models of its wording, trained by benchmarks/agent_train.py.

Cues know subjects by name. These know the shape of a request, as in "tell me if she is _", the everyday words that go
with each entry, and how far each cue can be trusted.
"""

import math
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby, pairwise
from typing import Self, TypeVar

from inion.agent.findings import Finding, Question, Reading
from inion.agent.pack import DECISIONS, Decision, Entry, load_pack
from inion.agent.scope import Standing
from inion.agent.words import Word, base_form

_LETTER_RUN = 5
# A larger value lets a kind of feature weigh more under the same penalty.
Features = dict[str, float]
Key = TypeVar("Key")


def _plain(word: Word) -> str:
    # The sampling rate is no frequency that is asked for, though it is over Nyquist's.
    kinds = () if word.text == str(load_pack().about["hardware"]["rate_hz"]) else ("#over_nyquist", "#")
    return next((kind for kind in kinds if kind in word.keys), base_form(word.text))


@dataclass(frozen=True)
class Wording:
    # The clauses that are asked, and the words of the background, in their base forms.
    clauses: list[list[str]]
    background: list[str]
    concepts: list[str]
    translated: bool
    pressured: bool

    @classmethod
    def of(cls, question: Question) -> Self:
        text, scope, asked = question.text, question.scope, set(question.scope.asked())
        clauses = groupby((text.words[at] for at in sorted(asked)), lambda word: word.clause)
        return cls(
            [list(map(_plain, clause)) for _, clause in clauses],
            [_plain(word) for word, its in zip(text.words, scope.standing, strict=True) if its is Standing.BACKGROUND],
            [name for name in load_pack().concepts if any(start in asked for start, _ in text.find(f"@{name}"))],
            text.translated,
            scope.pressured,
        )

    @property
    def words(self) -> list[str]:
        return [word for clause in self.clauses for word in clause]


def subject_features(wording: Wording) -> Features:
    """Runs of letters survive typos and endings."""
    padded = [f" {word} " for word in wording.words]
    runs = (word[at : at + _LETTER_RUN] for word in padded for at in range(len(word) + 1 - _LETTER_RUN))
    return {
        "bias": 3,
        **{f"word:{word}": 1 for word in wording.words},
        **{f"letters:{run}": 0.5 for run in runs},
        **{f"background:{word}": 0.6 for word in wording.background},
        **{f"@{name}": 1.5 for name in wording.concepts},
    }


def wording_features(wording: Wording, familiar: Callable[[str], bool], common: Container[str]) -> Features:
    """A word is familiar if supported questions use it. Any other, unless it is common, is a blank in the shape."""
    shape = ["^"]
    for clause in wording.clauses:
        shape += [*(word if word in common or familiar(word) else "_" for word in clause), "^"]
    strange_count = sum(not familiar(word) for word in wording.words)
    return subject_features(wording) | {
        "translated": 3 * wording.translated,
        "pressured": 3 * wording.pressured,
        f"clauses:{min(len(wording.clauses), 3)}": 2,
        **{f"shape:{' '.join(shape[at : at + n])}": 1 for n in (1, 2, 3) for at in range(len(shape) + 1 - n)},
        **{f"pair:{first} {second}": 0.7 for first, second in pairwise(wording.words)},
        **{f"strange:{count}": 2 for count in range(1, min(strange_count, 4) + 1)},
    }


def hint_features(reading: Reading, hinted: Iterable[Finding]) -> Features:
    """What is on offer, and what is hinted at. These settle no case by themselves, so every case can teach them."""
    offered = [f"offers:{each.entry.id}" for each in reading.findings if each.entry.decision == "supported"]
    return dict.fromkeys([*(offered or ["offers:none"]), *(f"hints:{each.decision}" for each in hinted)], 2)


def cue_features(reading: Reading) -> Features:
    deciding = [finding for finding in reading.findings if finding.decision == reading.decision]
    kind = "several" if len(deciding) > 1 else "catch-all" if deciding and deciding[0].entry.catch_all else "one"
    return {
        f"cues:{reading.decision if deciding else 'none'}": 3,
        f"cues:{reading.decision if deciding else 'none'}:{kind}": 2,
        **{f"cue:{each.entry.id}:{each.decision}": 1.5 for each in reading.findings},
        **{f"cue:{each.decision}:{each.standing.name.lower()}:{each.inquiry:d}": 1.5 for each in reading.findings},
    }


@cache
def _table(weights: str) -> dict[str, str]:
    return dict(line.split("\t") for line in weights.splitlines()[1:])


def _terms(weights: str, features: Features) -> Iterator[tuple[float, list[str]]]:
    table = _table(weights)
    return ((value / 100, table[name].split()) for name, value in features.items() if name in table)


@cache
def _words(kind: str) -> frozenset[str]:
    return frozenset(_table(load_pack().decision_weights)[kind].split())


def softmax(scores: dict[Key, float]) -> dict[Key, float]:
    highest = max(scores.values())
    odds = {key: math.exp(score - highest) for key, score in scores.items()}
    total = sum(odds.values())
    return {key: each / total for key, each in odds.items()}


def is_familiar(wording: Wording) -> bool:
    return _words("familiar").issuperset(wording.words)


def chances(wording: Wording, signs: Features) -> dict[Decision, float]:
    features = wording_features(wording, _words("familiar").__contains__, _words("common")) | signs
    scores = dict.fromkeys(DECISIONS, 0.0)
    for value, hundredths in _terms(load_pack().decision_weights, features):
        for decision, weight in zip(DECISIONS, hundredths, strict=True):
            scores[decision] += value * int(weight)
    return softmax(scores)


def subjects(wording: Wording) -> dict[Entry, float]:
    """Each entry's log odds of being what the question is about."""
    entries = load_pack().entries
    scores = dict.fromkeys(entries.values(), 0.0)
    for value, items in _terms(load_pack().subject_weights, subject_features(wording)):
        for name, weight in zip(items[::2], items[1::2], strict=True):
            scores[entries[name]] += value * int(weight)
    return scores
