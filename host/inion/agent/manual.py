"""The manual as passages, and their search by BM25. A passage is a paragraph, an item of a list or a row of a table."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path

from inion.agent.pack import PackEntry, load_pack

# BM25's usual constants (Robertson and Zaragoza, 2009).
_K1, _B = 1.2, 0.75
# What a passage's section adds to its own score.
_SECTION_SHARE = 1.5
# Beside a word of the question: a pair of its words, a synonym, and a word of a certain entry's topic.
_PAIR_WEIGHT, _SYNONYM_WEIGHT, _TOPIC_WEIGHT = 0.3, 0.25, 0.35
# What a section gains when a certain entry points to it.
_POINTER_WEIGHT = 0.7
# Pages that are not about using Inion count for less.
_PAGE_WEIGHTS = {"evidence/": 0.55, "architecture": 0.55, "protocol.md": 0.75, "CHANGELOG": 0.6, "reference": 0.7}
# A further passage is quoted if it has this share of the best score, and the quotation stays this short.
_RUNNER_UP, _MOST_WORDS = 0.55, 480
# A section of up to this many words is quoted whole.
_SHORT_SECTION = 280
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

    @cached_property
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
        self._count = len(documents)
        self._postings: dict[str, list[tuple[int, int]]] = {}
        for at, document in enumerate(documents):
            for term, count in Counter(document).items():
                self._postings.setdefault(term, []).append((at, count))
        mean_length = sum(map(len, documents)) / len(documents)
        self._damping = [_K1 * (1 - _B + _B * len(document) / mean_length) for document in documents]

    def rarity(self, term: str) -> float:
        having = len(self._postings.get(term, ()))
        return math.log(1 + (self._count - having + 0.5) / (having + 0.5))

    def scores(self, weights: Mapping[str, float]) -> list[float]:
        scores = [0.0] * self._count
        for term, weight in weights.items():
            rarity = self.rarity(term)
            for at, count in self._postings.get(term, ()):
                scores[at] += weight * rarity * count * (_K1 + 1) / (count + self._damping[at])
        return scores


def _with_questions(documents: Sequence[list[str]], questions: Iterable[list[str]]) -> list[list[str]]:
    """A section's passages, each with the terms of those of its questions that it has most of."""
    own, extended = list(map(set, documents)), list(map(list, documents))
    spread = Counter(term for each in own for term in each)
    for question in questions:
        shared = [sum(1 / spread[term] for term in each.intersection(question)) for each in own]
        if max(shared):
            extended[shared.index(max(shared))] += question
    return extended


class Manual:
    """A section is found by its own words, and by those of the `questions` that it is known to answer."""

    def __init__(self, pages: Mapping[str, str], questions: Mapping[str, Sequence[str]]) -> None:
        passages = (passage for page, text in pages.items() for passage in passages_of(page, text))
        self._sections: dict[str, list[Passage]] = {}
        for passage in passages:
            if passage.link not in ("README.md#manual", "README.md#credit"):
                self._sections.setdefault(passage.link, []).append(passage)
        self.passages = [passage for own in self._sections.values() for passage in own]
        self._terms, of_passages, of_sections = [], [], []
        for link, own in self._sections.items():
            # The manual's examples of questions would otherwise be the best match for those questions.
            documents = [_grams(re.sub(r'inion ask ".*', "", f"{each.section} {each.text}")) for each in own]
            asked = list(map(_grams, questions.get(link.rpartition("/")[2], ()) if "evidence/" not in link else ()))
            self._terms += map(set, documents)
            of_passages += _with_questions(documents, asked)
            of_sections.append([term for document in (*documents, *asked) for term in document])
        self._of_passages, self._of_sections = _Bm25(of_passages), _Bm25(of_sections)

    def coverage(self, question: str) -> float:
        """The largest share of a question's terms, by their rarity, that one passage has. A short question has none."""
        rarities = {term: self._of_passages.rarity(term) for term in terms(question)}
        if len(rarities) < 3:
            return 0.0
        most = max(sum(rarities[term] for term in rarities.keys() & own) for own in self._terms)
        return most / sum(rarities.values())

    def _scores(self, question: str, likely: Mapping[PackEntry, float]) -> dict[Passage, float]:
        own = terms(question)
        synonyms = [others for others in load_pack().about["words"]["synonyms"] if set(terms(others)) & set(own)]
        hints = [(entry.topic, _TOPIC_WEIGHT * chance) for entry, chance in likely.items()]
        weights: dict[str, float] = {}
        for text, weight in [*hints, *((others, _SYNONYM_WEIGHT) for others in synonyms), (question, 1.0)]:
            weights |= {term: max(weight, weights.get(term, 0)) for term in terms(text)}
        weights |= dict.fromkeys(_pairs(own), _PAIR_WEIGHT)
        of_section = dict(zip(self._sections, self._of_sections.scores(weights), strict=True))
        factors = {}
        for link, (first, *_) in self._sections.items():
            pointing = sum(chance for entry, chance in likely.items() if first.is_among(entry.manual))
            factors[link] = _page_weight(first.page) * (1 + _POINTER_WEIGHT * pointing)
        return {
            passage: factors[passage.link] * (score + _SECTION_SHARE * of_section[passage.link])
            for passage, score in zip(self.passages, self._of_passages.scores(weights), strict=True)
            if score
        }

    def search(self, question: str, likely: Mapping[PackEntry, float], most: int) -> list[Passage]:
        """The best passages first. `likely` has the entries that the question may be about, with their chances."""
        scores = self._scores(question, likely)
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)
        if not ranked:
            return []
        close = [passage for passage in ranked if scores[passage] >= _RUNNER_UP * scores[ranked[0]]]
        # The best of each section comes before the second best of any, in case the first section is the wrong one.
        leaders = list({passage.link: passage for passage in reversed(close)}.values())
        leaders = sorted(leaders, key=scores.__getitem__, reverse=True)[: most - 1]
        pointers = [entry.manual[:1] for entry, chance in likely.items() if chance >= _POINTS_CLEARLY]
        pointed = [passage for passage in ranked if any(map(passage.is_among, pointers))][:1]
        best = ranked[:1]
        for passage in [*close[:2], *leaders, *self._beside(ranked[0], scores), *pointed, *close[:most]]:
            if passage not in best and _word_count([*best, passage]) <= _MOST_WORDS:
                best.append(passage)
        return best

    def _beside(self, passage: Passage, scores: Mapping[Passage, float]) -> list[Passage]:
        """What a passage needs beside it: all of a short section, the rows that it leads into, or the next best."""
        section = self._sections[passage.link]
        if _word_count(section) <= _SHORT_SECTION:
            return section
        if passage.text.endswith(":"):
            return section[section.index(passage) + 1 :][:4]
        return [*sorted(section, key=lambda each: scores.get(each, 0), reverse=True)[:4], section[0]]


def _word_count(passages: Sequence[Passage]) -> int:
    return sum(len(passage.text.split()) for passage in passages)


def _pairs(stems: Sequence[str]) -> list[str]:
    return [" ".join(pair) for pair in pairwise(stems)]


def _grams(text: str) -> list[str]:
    stems = terms(text)
    return [*stems, *_pairs(stems)]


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
    pages = {page: path.read_text("utf-8") for page, path in manual_pages().items()}
    return Manual(pages, load_pack().section_questions)


def quotation(passages: Sequence[Passage]) -> str:
    """The passages, each under its place. Those of one section stand together, in the manual's order."""
    blocks = []
    for place in dict.fromkeys(passage.place for passage in passages):
        texts = [each.text.strip("\n") for each in load_manual().passages if each.place == place and each in passages]
        blocks.append("\n".join([f"From {place}:", *texts]))
    return "\n\n".join(blocks)
