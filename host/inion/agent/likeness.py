"""For a question that no cue recognises: the entries whose examples it most resembles."""

import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from inion.agent.pack import Decision, Entry, load_pack

# Three or four short words resemble something by chance.
_FEWEST_GRAMS = 12


@dataclass(frozen=True)
class Likeness:
    # A text's cosine with each of `examples()`.
    scores: Callable[[str], list[float]]
    # The least cosine at which an entry is believed.
    floor: float

    def ranked(self, text: str) -> list[tuple[float, Entry]]:
        best: dict[Entry, float] = {}
        for (entry, _), score in zip(examples(), self.scores(text), strict=True):
            best[entry] = max(score, best.get(entry, 0))
        return sorted(((score, entry) for entry, score in best.items()), key=lambda pair: -pair[0])

    def nearest(self, text: str, decision: Decision) -> Entry | None:
        score, entry = next(pair for pair in self.ranked(text) if pair[1].decision == decision)
        return entry if score >= self.floor else None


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


LEXICAL = Likeness(_lexical_scores, floor=0.35)
