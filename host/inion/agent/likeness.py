"""For a question that no cue recognises: the entries whose examples it most resembles."""

import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from inion.agent.pack import DECISIONS, Entry, load_pack

# This and the floors were chosen with benchmarks/agent_likeness.py, which leaves each case out in turn.
_VOTERS = 7
# Three or four short words resemble something by chance.
_FEWEST_GRAMS = 12


@dataclass(frozen=True)
class Likeness:
    # A text's cosine with each of `examples()`.
    scores: Callable[[str], list[float]]
    # The least cosine at which an entry is believed. A wrong yes costs more, and "supported" is never guessed.
    refusal_floor: float
    conditional_floor: float

    def ranked(self, text: str) -> list[tuple[float, Entry]]:
        best: dict[Entry, float] = {}
        for (entry, _), score in zip(examples(), self.scores(text), strict=True):
            best[entry] = max(score, best.get(entry, 0))
        return sorted(((score, entry) for entry, score in best.items()), key=lambda pair: -pair[0])

    def nearest(self, text: str) -> Entry | None:
        """The nearest entries vote on the decision, and the nearest that has it is the answer."""
        voters = self.ranked(text)[:_VOTERS]
        decision = max(DECISIONS, key=lambda each: sum(score**3 for score, entry in voters if entry.decision == each))
        score, entry = next((pair for pair in voters if pair[1].decision == decision), voters[0])
        floors = {"supported": math.inf, "conditional": self.conditional_floor}
        return entry if score >= floors.get(decision, self.refusal_floor) else None


@cache
def examples() -> list[tuple[Entry, str]]:
    return [(entry, text) for entry in load_pack().entries.values() for text in (*entry.examples, entry.say)]


def _grams(text: str) -> Counter[str]:
    """Runs of four letters, which survive typos and endings."""
    padded = [f" {word} " for word in re.findall(r"\w+", text.lower())]
    return Counter(word[at : at + 4] for word in padded for at in range(max(1, len(word) - 3)))


def _unit_vector(grams: Counter[str], holders: Counter[str]) -> dict[str, float]:
    weights = {gram: math.log(len(examples()) / (1 + holders[gram])) for gram in grams}
    length = math.hypot(*weights.values()) or 1
    return {gram: weight / length for gram, weight in weights.items()}


@cache
def _example_vectors() -> tuple[list[dict[str, float]], Counter[str]]:
    grams = [_grams(text) for _, text in examples()]
    holders = Counter(gram for each in grams for gram in each)
    return [_unit_vector(each, holders) for each in grams], holders


def _lexical_scores(text: str) -> list[float]:
    vectors, holders = _example_vectors()
    grams = _grams(text)
    asked = _unit_vector(grams, holders) if len(grams) >= _FEWEST_GRAMS else {}
    return [sum(weight * vector.get(gram, 0) for gram, weight in asked.items()) for vector in vectors]


LEXICAL = Likeness(_lexical_scores, refusal_floor=0.22, conditional_floor=0.38)
