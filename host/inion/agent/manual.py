"""The manual as passages, and their search by BM25. A passage is a paragraph, an item of a list or a row of a table."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from inion.agent.pack import PackEntry, load_pack

# BM25's usual constants (Robertson and Zaragoza, 2009).
_K1, _B = 1.2, 0.75
# What a passage's section adds to its own score.
_SECTION_SHARE = 0.3
# Beside a word of the question: a pair of its words, a synonym, and a word of a certain entry's topic.
_PAIR_WEIGHT, _SYNONYM_WEIGHT, _TOPIC_WEIGHT = 0.4, 0.35, 0.35
# What a section gains when a certain entry points to it.
_POINTER_WEIGHT = 0.7
# Pages that are not about using Inion count for less.
_PAGE_WEIGHTS = {"evidence/": 0.55, "architecture": 0.55, "protocol.md": 0.75, "CHANGELOG": 0.6, "reference": 0.7}
# A further passage is quoted if it has this share of the best score, and the quotation stays this short.
_RUNNER_UP, _MOST_WORDS = 0.55, 360
# From this chance on, the section that an entry names first is always quoted.
_POINTS_CLEARLY = 0.3
# From this `coverage` on, a question is taken to be in the manual's own words.
WELL_COVERED = 0.55
_BLOCK = re.compile(r"^```(?s:.*?)^```$|(?:^(?!```).+\n?)+", re.MULTILINE)
_ITEM = re.compile(r"^(?:- (?:\[ \] )?|\d+\. )", re.MULTILINE)
_ENDING = re.compile(r"(?<=\w{3})(?:ation|ing|ed|(?<!s)s|ly)$")
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        "a an the i my me we our you your it its is are was were be been do does did can could should would will to of "
        "in on at for with and or but that this these those how what why when where which there so if as by from have "
        "has had get want need way just please inion any some about into am im ve t s they them their says say",
    )
)


@dataclass(frozen=True)
class Passage:
    page: str
    section: str
    text: str

    @property
    def place(self) -> str:
        return f"{self.page}, “{self.section}”"

    @property
    def link(self) -> str:
        anchor = re.sub(r"[^\w -]", "", self.section.lower()).replace(" ", "-")
        return f"{self.page}#{anchor}"

    def is_among(self, pointers: Sequence[str]) -> bool:
        """A pointer is a page's name, perhaps with the start of a section's anchor."""
        return "evidence/" not in self.page and self.link.rpartition("/")[2].startswith(tuple(pointers))


@cache
def _stem(word: str) -> str:
    stem = _ENDING.sub("", word.replace("yz", "ys").replace("ies", "y")).removesuffix("e")
    return stem[:-1] if len(stem) > 3 and stem[-1] == stem[-2] else stem


def terms(text: str) -> list[str]:
    """The stems of a text's words. A flag or a field's name also counts whole."""
    text = text.casefold()
    words = [_stem(word) for word in re.findall(r"[^\W_]+", text) if word not in _STOP_WORDS]
    return words + re.findall(r"--[a-z][a-z-]+|\b[a-z]+_\w+", text)


def _plain(text: str) -> str:
    return " ".join(re.sub(r"!?\[([^\]]*)\]\([^)]*\)", r"\1", text).replace("**", "").split())


def _rows(table: str) -> Iterator[str]:
    header, _, *rows = ([_plain(cell) for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in table.splitlines())
    for row in rows:
        cells = [f"{name}: {cell}" if name else cell for name, cell in zip(header, row, strict=False) if cell]
        yield " | ".join(cells)


def passages_of(page: str, text: str) -> list[Passage]:
    """A block of code stays with the paragraph before it."""
    found: list[Passage] = []
    section, takes_code = "", False
    for block in (match[0].strip() for match in _BLOCK.finditer(text)):
        if block.startswith("#"):
            section, takes_code = _plain(block.lstrip("# ")), False
        elif block.startswith("```"):
            code = "".join(f"\n    {line}" for line in block.splitlines()[1:-1])
            found.append(Passage(page, section, (found.pop().text if takes_code else "") + code))
            takes_code = False
        elif block and not block.startswith("!["):
            texts = _rows(block) if block.startswith("|") else map(_plain, _ITEM.split(block))
            found += [Passage(page, section, each) for each in texts if each]
            takes_code = not block.startswith("|")
    return found


class _Bm25:
    def __init__(self, documents: Sequence[Sequence[str]]) -> None:
        self._counts = [Counter(document) for document in documents]
        mean_length = sum(map(len, documents)) / len(documents)
        self._damping = [_K1 * (1 - _B + _B * len(document) / mean_length) for document in documents]

    def rarity(self, term: str) -> float:
        having = sum(term in counts for counts in self._counts)
        return math.log(1 + (len(self._counts) - having + 0.5) / (having + 0.5))

    def scores(self, weights: Mapping[str, float]) -> list[float]:
        scores = [0.0] * len(self._counts)
        for term, weight in weights.items():
            having = [(at, counts[term]) for at, counts in enumerate(self._counts) if term in counts]
            rarity = self.rarity(term)
            for at, count in having:
                scores[at] += weight * rarity * count * (_K1 + 1) / (count + self._damping[at])
        return scores


class Manual:
    def __init__(self, pages: Mapping[str, str]) -> None:
        passages = (passage for page, text in pages.items() for passage in passages_of(page, text))
        self.passages = [each for each in passages if each.link not in ("README.md#manual", "README.md#credit")]
        # The manual's examples of questions would otherwise be the best match for those questions.
        documents = [terms(re.sub(r'inion ask ".*', "", f"{each.section} {each.text}")) for each in self.passages]
        sections: dict[str, list[str]] = {}
        for passage, document in zip(self.passages, documents, strict=True):
            sections.setdefault(passage.place, []).extend(document)
        self._places = list(sections)
        self._terms = list(map(set, documents))
        self._of_passages = _Bm25([[*document, *_pairs(document)] for document in documents])
        self._of_sections = _Bm25(list(sections.values()))

    def coverage(self, question: str) -> float:
        """The largest share of a question's terms, by their rarity, that one passage has. A short question has none."""
        rarities = {term: self._of_passages.rarity(term) for term in terms(question)}
        if len(rarities) < 3:
            return 0.0
        return max(sum(rarities[term] for term in rarities.keys() & own) for own in self._terms) / sum(
            rarities.values()
        )

    def search(self, question: str, likely: Mapping[PackEntry, float], most: int) -> list[Passage]:
        """The best passages first. `likely` has the entries that the question may be about, with their chances."""
        own = terms(question)
        synonyms = [others for others in load_pack().about["words"]["synonyms"] if set(terms(others)) & set(own)]
        hints = [(entry.topic, _TOPIC_WEIGHT * chance) for entry, chance in likely.items()]
        weights: dict[str, float] = {}
        for text, weight in [*hints, *((others, _SYNONYM_WEIGHT) for others in synonyms), (question, 1.0)]:
            weights |= {term: max(weight, weights.get(term, 0)) for term in terms(text)}
        weights |= dict.fromkeys(_pairs(own), _PAIR_WEIGHT)
        of_section = dict(zip(self._places, self._of_sections.scores(weights), strict=True))
        scores = {}
        for passage, score in zip(self.passages, self._of_passages.scores(weights), strict=True):
            if score:
                pointing = sum(chance for entry, chance in likely.items() if passage.is_among(entry.manual))
                weight = _page_weight(passage.page) * (1 + _POINTER_WEIGHT * pointing)
                scores[passage] = weight * (score + _SECTION_SHARE * of_section[passage.place])
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)[:most]
        if not ranked:
            return []
        pointers = [entry.manual[:1] for entry, chance in likely.items() if chance >= _POINTS_CLEARLY]
        pointed = [passage for passage in scores if any(map(passage.is_among, pointers))]
        best = list(dict.fromkeys([ranked[0], *sorted(pointed, key=scores.__getitem__, reverse=True)[:1]]))
        close = [passage for passage in ranked if scores[passage] >= _RUNNER_UP * scores[ranked[0]]]
        for passage in [*close[:3], *self._rest_of_section(best[-1], scores), *close[3:]]:
            if passage not in best and _word_count([*best, passage]) <= _MOST_WORDS:
                best.append(passage)
        return best

    def _rest_of_section(self, passage: Passage, scores: Mapping[Passage, float]) -> list[Passage]:
        """What a passage needs beside it: all of a short section, the rows that it leads into, or the next best."""
        section = [each for each in self.passages if each.place == passage.place]
        if _word_count(section) <= _MOST_WORDS / 2:
            return section
        if passage.text.endswith(":"):
            return section[section.index(passage) + 1 :][:4]
        return sorted((each for each in section if each in scores), key=scores.__getitem__, reverse=True)[:2]


def _word_count(passages: Sequence[Passage]) -> int:
    return sum(len(passage.text.split()) for passage in passages)


def _pairs(stems: Sequence[str]) -> list[str]:
    return [" ".join(pair) for pair in pairwise(stems)]


def _page_weight(page: str) -> float:
    return next((weight for part, weight in _PAGE_WEIGHTS.items() if part in page), 1.0)


def manual_pages() -> dict[str, Path]:
    """A wheel has the pages in the package. A checkout, and an editable install of one, has them at its top."""
    package = Path(__file__).resolve().parents[1]
    root = package / "manual" if (package / "manual").is_dir() else package.parents[1]
    paths = [root / "README.md", root / "CHANGELOG.md", *sorted((root / "docs").rglob("*.md"))]
    return {path.relative_to(root).as_posix(): path for path in paths}


@cache
def load_manual() -> Manual:
    return Manual({page: path.read_text("utf-8") for page, path in manual_pages().items()})


def quotation(passages: Sequence[Passage]) -> str:
    """The passages, each under its place. Those of one section stand together, in the manual's order."""
    blocks = []
    for place in dict.fromkeys(passage.place for passage in passages):
        texts = [each.text.strip("\n") for each in load_manual().passages if each.place == place and each in passages]
        blocks.append("\n".join([f"From {place}:", *texts]))
    return "\n\n".join(blocks)
