"""How likely each entry of the pack is to be what a question asks for. It knows nothing of decisions.

A logistic regression scores the entries from the question's words, pairs of words and runs of letters. If the sentence
encoder is here, a small network scores them from its vector too, and the two scores are added.
`benchmarks/agent_train.py` writes the weights of both. An entry that they do not know is fitted to its own examples
when the pack is loaded, so a new entry or workflow needs no training run. A second regression on the same words
gives the intent.
"""

import hashlib
import re
import unicodedata
import zlib
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from inion.agent.encoder import SentenceEncoder
from inion.agent.pack import FOLDER, ContextPack, PackEntry

FEATURE_COUNT = 1 << 18
WEIGHTS = FOLDER / "weights"
# What is wanted: a command of one of these kinds, a figure of a result, or an answer from the pack or the manual.
ORDERS = ("analyze", "record", "export", "live")
INTENTS = (*ORDERS, "query", "question")
# Chinese, Japanese and Korean signs each count as a word.
_WORD = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]|[^\W\u3040-\u9fff\uac00-\ud7af]+")
_ACCENT = re.compile("[\u0300-\u036f]")
# The product's name says nothing of the subject, whereas the ending of a file's name does.
_OWN_NAME = re.compile(r"(?<![.\w])(?:(?:can|could|does|will) )?inion\b(?![.-]\w)")
# What the two scores count for in their sum. Chosen on held-out cases.
_WORDS_SHARE, _ENCODER_SHARE = 0.62, 0.42
# A new entry is fitted to outscore all the trained ones, on its own examples, by this much in log odds.
_NEW_ENTRY_MARGIN = 4.0


class TextFeatures(NamedTuple):
    """A sparse vector."""

    indices: np.ndarray
    values: np.ndarray


def hashed_grams(text: str) -> list[np.ndarray]:
    """The numbers of a text's words and pairs of words, and those of its runs of three to five letters."""
    plain = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold())))
    words = _WORD.findall(_OWN_NAME.sub("it", plain))
    of_words = [*words, *map(" ".join, pairwise(["^", *words]))]
    marked = [f"<{word}>" for word in words]
    of_letters = [f"#{word[at : at + n]}" for word in marked for n in (3, 4, 5) for at in range(len(word) - n + 1)]
    return [
        np.unique(np.array([zlib.crc32(gram.encode()) % FEATURE_COUNT for gram in grams], int))
        for grams in (of_words, of_letters)
    ]


def text_features(text: str, rarity: np.ndarray) -> TextFeatures:
    """Each gram weighs as much as it is rare, and each of the two kinds has unit length."""
    kinds = hashed_grams(text)
    values = [rarity[indices] / (np.linalg.norm(rarity[indices]) or 1) for indices in kinds]
    return TextFeatures(np.concatenate(kinds), np.concatenate(values).astype(np.float32))


def training_texts(entry: PackEntry) -> list[str]:
    """All that the classifier learns an entry from."""
    return list(entry.examples)


def training_hash(entries: Iterable[PackEntry]) -> str:
    """Weights are stale when this is not the hash that is stored with them."""
    lines = sorted(f"{entry.id}\t{text}" for entry in entries for text in training_texts(entry))
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def softmax(scores: np.ndarray) -> np.ndarray:
    """Log odds along the last axis, as shares of one."""
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


class EntryClassifier:
    """The weights in `words` and `meaning`, which are the arrays of the two files, applied to a pack's entries."""

    def __init__(self, pack: ContextPack, words: Mapping[str, np.ndarray], meaning: Mapping[str, np.ndarray]) -> None:
        self._words, self._meaning = dict(words), meaning
        self._rarity = self._words["rarity"].astype(np.float32)
        self._starts = np.concatenate([[0], np.cumsum(self._words["counts"], dtype=int)])
        trained = self._words["entries"].tolist()
        self._known = [at for at, name in enumerate(trained) if name in pack.entries]
        new = [entry for name, entry in pack.entries.items() if name not in trained]
        self._entries = [*(pack.entries[trained[at]] for at in self._known), *new]
        self._new_weights = list(map(self._fit, new))

    def chances(self, question: str, encoder: SentenceEncoder | None = None) -> dict[PackEntry, float]:
        """Each entry's chance, the likeliest first. They add up to one."""
        features = text_features(question, self._rarity)
        scores = self._word_scores(features)
        new_scores = [weights[features.indices] @ features.values for weights in self._new_weights]
        chances = softmax(np.concatenate([scores, new_scores]))
        if encoder:
            # The encoder knows only the trained entries, so it shares out what the words left to those.
            trained = chances[: len(scores)]
            meaning = self._meaning_scores(encoder.encode([question])[0])
            trained[:] = trained.sum() * softmax(_WORDS_SHARE * scores + _ENCODER_SHARE * meaning)
        return {self._entries[at]: float(chances[at]) for at in np.argsort(-chances)}

    def intents(self, question: str) -> dict[str, float]:
        """Each intent's chance, from the words alone."""
        features, known = text_features(question, self._rarity), self._words["intent_features"]
        rows = np.minimum(np.searchsorted(known, features.indices), len(known) - 1)
        scores = (features.values * (known[rows] == features.indices)) @ self._words["intent_weights"][rows]
        return dict(zip(INTENTS, softmax(scores * self._words["intent_scale"]).tolist(), strict=True))

    def _word_scores(self, features: TextFeatures) -> np.ndarray:
        """The weights are sparse rows, one for each feature, with a column for each entry and for each subject."""
        words = self._words
        scores = np.zeros(len(words["subjects"]) + words["subjects"].max() + 1)
        for index, value in zip(features.indices, features.values, strict=True):
            row = slice(self._starts[index], self._starts[index + 1])
            scores[words["columns"][row]] += value * words["weights"][row]
        of_entries, of_subjects = np.split(scores * words["scale"], [len(words["subjects"])])
        return (of_entries + of_subjects[words["subjects"]])[self._known]

    def _meaning_scores(self, vector: np.ndarray) -> np.ndarray:
        hidden = np.maximum(vector @ self._meaning["hidden"].astype(np.float32), 0)
        return (hidden @ self._meaning["output"].astype(np.float32))[self._known]

    def _fit(self, entry: PackEntry) -> np.ndarray:
        """Ridge regression: the smallest weights that put the entry first for each of its examples."""
        examples = [text_features(text, self._rarity) for text in (entry.summary, *entry.examples)]
        targets = [np.logaddexp.reduce(self._word_scores(each)) + _NEW_ENTRY_MARGIN for each in examples]
        used = np.unique(np.concatenate([each.indices for each in examples]))
        rows = np.zeros((len(examples), len(used)))
        for row, each in zip(rows, examples, strict=True):
            row[np.searchsorted(used, each.indices)] = each.values
        weights = np.zeros(FEATURE_COUNT, np.float32)
        weights[used] = rows.T @ np.linalg.solve(rows @ rows.T + 0.1 * np.eye(len(rows)), targets)
        return weights


@cache
def load_classifier(pack: ContextPack) -> EntryClassifier:
    """The classifier for this pack, with the weights that are shipped."""
    with np.load(WEIGHTS / "words.npz") as words, np.load(WEIGHTS / "meaning.npz") as meaning:
        return EntryClassifier(pack, words, dict(meaning))
