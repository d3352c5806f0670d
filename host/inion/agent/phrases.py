"""Finds the pack's phrases in a question. The pack's README gives their syntax."""

import re
from collections import defaultdict
from functools import cache

from inion.agent.pack import load_pack
from inion.agent.words import read_words

# The first word, and one past the last.
Span = tuple[int, int]
# How many words may come before a slot, and the keys that fill it.
_Slot = tuple[int, list[str]]
_NEAR_WORDS = 3
_ANY_DISTANCE = 1000


@cache
def _parse(phrases: str) -> list[list[_Slot]]:
    parsed = []
    for phrase in phrases.split(","):
        slots, gap = [], 0
        for part in phrase.split():
            if part in ("..", "..."):
                gap += _NEAR_WORDS if part == ".." else _ANY_DISTANCE
            else:
                slots.append((gap, part.split("/")))
                gap = 0
        if slots:
            parsed.append(slots)
    return parsed


@cache
def split_cue(cue: str) -> tuple[list[str], list[str]]:
    """The lists of phrases that must each be found, and those that must not."""
    parts = re.split(r"\s([+-])\s", cue)
    signed = list(zip(["+", *parts[1::2]], parts[::2], strict=True))
    return [group for sign, group in signed if sign == "+"], [group for sign, group in signed if sign == "-"]


class Text:
    """A question's words, indexed by their keys."""

    def __init__(self, question: str) -> None:
        self.words, self.translated = read_words(question)
        self.clauses: dict[int, list[int]] = defaultdict(list)
        self._index: dict[str, set[Span]] = defaultdict(set)
        for at, word in enumerate(self.words):
            self.clauses[word.clause].append(at)
            for key in word.keys:
                self._index[key].add((at, at + 1))
        fillers = load_pack().grammar["fillers"].split()
        for places in self.clauses.values():
            self._index["$"].add((places[-1] + 1, places[-1] + 1))
            for at in places:
                self._index["^"].add((at, at))
                if self.words[at].text not in fillers:
                    break

    def find(self, phrases: str, *, any_order: bool = False) -> set[Span]:
        """With `any_order`, for translated text, a phrase's words need only be near each other."""
        found: set[Span] = set()
        for (_, first), *rest in _parse(phrases):
            spans = self._filling(first, any_order)
            for gap, keys in rest:
                if not spans:
                    break
                nexts = self._filling(keys, any_order)
                joined = {(a[0], b[1]) for a in spans for b in nexts if self._follows(a, b, gap)}
                if any_order:
                    joined |= {(a[0], b[1]) for a in spans for b in nexts if self._beside(a, b, gap)}
                    joined |= {(b[0], a[1]) for a in spans for b in nexts if self._beside(b, a, gap)}
                spans = joined
            found |= spans
        return found

    def _filling(self, keys: list[str], any_order: bool) -> set[Span]:
        spans: set[Span] = set()
        for key in keys:
            if key[0] == "@" and key not in self._index:
                self._index[key] = self.find(load_pack().concepts[key[1:]], any_order=any_order)
            if key in self._index:
                spans |= self._index[key]
        return spans

    def _follows(self, before: Span, after: Span, gap: int) -> bool:
        if not 0 <= after[0] - before[1] <= gap or before[0] == after[1]:
            return False
        # The start and end of a clause are spans of no words.
        last, following = self.words[max(before[0], before[1] - 1)], self.words[min(after[0], after[1] - 1)]
        return last.sentence == following.sentence if gap >= _ANY_DISTANCE else last.clause == following.clause

    def _beside(self, before: Span, after: Span, gap: int) -> bool:
        return before[0] < before[1] and after[0] < after[1] and self._follows(before, after, max(gap, 1))
