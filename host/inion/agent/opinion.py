"""A second opinion on a question: a linear model of its wording, trained by benchmarks/agent_train.py.

Cues know subjects. This knows the shape of a request, as in "tell me if she is _", so it carries over to new ones.
"""

import math
from collections.abc import Callable, Container
from functools import cache
from itertools import groupby

from inion.agent.pack import DECISIONS, Decision, load_pack
from inion.agent.phrases import Text
from inion.agent.scope import Scope
from inion.agent.words import base_form

_LETTER_RUN = 5


def asked_clauses(text: Text, scope: Scope) -> list[list[str]]:
    words = [text.words[at] for at in scope.asked()]
    clauses = groupby(words, lambda word: word.clause)
    return [["#" if "#" in word.keys else base_form(word.text) for word in clause] for _, clause in clauses]


def features(
    text: Text, scope: Scope, signs: list[str], familiar: Callable[[str], bool], common: Container[str]
) -> dict[str, float]:
    """A word is familiar if supported questions use it. Any other, unless it is common, is a blank in the shape."""
    clauses, asked = asked_clauses(text, scope), set(scope.asked())
    words = [word for clause in clauses for word in clause]
    shape = ["^"]
    for clause in clauses:
        shape += [*(word if word in common or familiar(word) else "_" for word in clause), "^"]
    by_clause = [sum(not familiar(word) for word in clause) for clause in clauses] or [0]
    strange = sum(by_clause)
    counts = {"clauses": len(clauses), "strange in last": by_clause[-1], "strange in each": min(by_clause)}
    runs = (f" {word} "[at : at + _LETTER_RUN] for word in words for at in range(len(word) + 3 - _LETTER_RUN))
    concepts = (f"@{name}" for name in load_pack().concepts)
    # A larger value lets a kind of feature weigh more under the same penalty.
    return {
        "bias": 3,
        "translated": 3 * text.translated,
        "pressured": 3 * scope.pressured,
        **dict.fromkeys(signs, 2),
        **{f"{name}:{min(count, 3)}": 2 for name, count in counts.items()},
        **{f"shape:{' '.join(shape[at : at + n])}": 1 for n in (1, 2, 3) for at in range(len(shape) + 1 - n)},
        **{f"word:{word}": 1 for word in words},
        **{f"letters:{run}": 0.5 for run in runs},
        **{name: 1.5 for name in concepts if any(start in asked for start, _ in text.find(name))},
        **{f"strange:{count}": 2 for count in range(1, min(strange, 4) + 1)},
        **{f"strange:{percent}%": 2 for percent in (10, 20, 30) if 100 * strange > percent * len(words)},
    }


@cache
def _table() -> dict[str, str]:
    return dict(line.split("\t") for line in load_pack().weights.splitlines()[1:])


@cache
def _words(kind: str) -> frozenset[str]:
    return frozenset(_table()[kind].split())


def strange_words(text: Text, scope: Scope) -> list[str]:
    return [word for clause in asked_clauses(text, scope) for word in clause if word not in _words("familiar")]


def chances(text: Text, scope: Scope, signs: list[str]) -> dict[Decision, float]:
    scores = [0.0] * len(DECISIONS)
    for name, value in features(text, scope, signs, _words("familiar").__contains__, _words("common")).items():
        for at, hundredths in enumerate(_table().get(name, "").split()):
            scores[at] += value * int(hundredths) / 100
    odds = [math.exp(score - max(scores)) for score in scores]
    return {decision: each / sum(odds) for decision, each in zip(DECISIONS, odds, strict=True)}
