"""Trains the agent's classifier on the pack's cases, and writes its two files of weights.

    inion ask --fetch-encoder
    python benchmarks/agent_train.py              # two minutes, and three more the first time to encode the cases
    python benchmarks/agent_train.py --hold-out   # train on four fifths, score the rest, and write nothing

It sees each case's entry and never a decision. The cases' vectors are kept beside the encoder.
"""

import argparse
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial

import numpy as np
from safetensors import safe_open
from scipy import sparse
from sentencepiece import SentencePieceProcessor

from inion.agent import encoder
from inion.agent.classifier import (
    FEATURE_COUNT,
    INTENTS,
    WEIGHTS,
    EntryClassifier,
    hashed_grams,
    softmax,
    text_features,
    training_hash,
    training_texts,
)
from inion.agent.decide import interpret_chances
from inion.agent.pack import FEASIBLE, FOLDER, ContextPack, PackEntry, load_pack, read_cases
from inion.home import home

Arrays = dict[str, np.ndarray]
# Only the largest weights are kept, so that the file stays near a megabyte.
KEPT_WEIGHTS = 700_000
HIDDEN_UNITS = 768
# A word in Latin or Cyrillic letters, or two or three Chinese, Japanese or Korean signs.
CANDIDATE = re.compile(r"▁[A-Za-zÀ-ÿА-я]{3,}|▁?[\u3040-\u9fff\uac00-\ud7af]{2,4}")
LEAST_COSINE = 0.38
# Dropout and rewording leave the scores too timid by this factor, on held-out cases.
SHARPENING = 1.4
REWORDINGS = 8


class RememberingEncoder(encoder.SentenceEncoder):
    """The encoder, with the vectors of every text that it has seen kept in a file."""

    def __init__(self) -> None:
        super().__init__(home() / "encoder")
        self._path, self._vectors = home() / "encoder" / "case-vectors.npz", {}
        if self._path.exists():
            with np.load(self._path) as saved:
                self._vectors = dict(zip(saved["texts"].tolist(), saved["vectors"], strict=True))

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        if new := sorted(set(texts) - self._vectors.keys()):
            self._vectors |= zip(new, super().encode(new), strict=True)
            if len(new) > 1:
                np.savez(self._path, texts=list(self._vectors), vectors=list(self._vectors.values()))
        return np.array([self._vectors[text] for text in texts])


def similar_words(texts: Sequence[str]) -> dict[str, list[str]]:
    """For the words of the cases, those nearest to them in the encoder's vocabulary: synonyms and translations."""
    pieces = SentencePieceProcessor()
    pieces.Load(str(home() / "encoder" / "sentencepiece.bpe.model"))
    with safe_open(home() / "encoder" / "model.safetensors", "numpy") as file:
        vectors = file.get_tensor("embeddings.word_embeddings.weight")[1:]
    vectors -= vectors.mean(axis=0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    names = {at: pieces.IdToPiece(at) for at in range(pieces.GetPieceSize())}
    names = {at: name.strip("▁").lower() for at, name in names.items() if CANDIDATE.fullmatch(name)}
    words = sorted({word for text in texts for word in re.findall(r"\b[a-z]{3,}\b", text.lower())})
    words = [word for word in words if len(pieces.EncodeAsIds(word)) == 1]
    of_words, similar = vectors[[pieces.EncodeAsIds(word)[0] for word in words]], defaultdict(list)
    for chunk in np.array_split(list(names), 20):
        cosines = vectors[chunk] @ of_words.T
        for at, nearest, cosine in zip(chunk, cosines.argmax(axis=1), cosines.max(axis=1), strict=True):
            if cosine > LEAST_COSINE:
                similar[words[nearest]].append(names[at])
    return similar


def reworded(text: str, similar: dict[str, list[str]], rng: np.random.Generator) -> str:
    """The text with about half of its words swapped for similar ones, so that the weights know those too."""

    def swap(word: re.Match[str]) -> str:
        choices = similar.get(word[0])
        return choices[rng.integers(len(choices))] if choices and rng.random() < 0.6 else word[0]

    return re.sub(r"\w+", swap, text.lower())


def batches(labels: np.ndarray, epochs: int, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """An entry with few cases has them drawn more often, so the number of cases is a weak prior."""
    shares = np.bincount(labels)[labels] ** -0.7
    for _ in range(epochs * len(labels) // size):
        yield rng.choice(len(labels), size, p=shares / shares.sum())


def subjects_of(entries: Sequence[PackEntry]) -> np.ndarray:
    """Entries whose cases are in one file share a subject, and with it a part of their weights."""
    texts = [path.read_text("utf-8") for path in sorted((FOLDER / "cases").glob("*.txt"))]
    return np.array([next((at for at, text in enumerate(texts) if f"[{each.id}]\n" in text), 0) for each in entries])


def train_words(texts: Sequence[str], labels: np.ndarray, subjects: np.ndarray) -> Arrays:
    """Logistic regression by AdaGrad. Dropping features at random keeps it from leaning on any one of them."""
    rng, similar = np.random.default_rng(0), similar_words(texts)
    # Half of what is drawn is reworded, each time in another way.
    versions = [[text] * REWORDINGS + [reworded(text, similar, rng) for _ in range(REWORDINGS)] for text in texts]
    seen = np.bincount(np.concatenate([grams for text in texts for grams in hashed_grams(text)]), None, FEATURE_COUNT)
    rarity = np.round(np.log(len(texts) / (1 + seen)) + 1).astype(np.uint8)
    features = cache(partial(text_features, rarity=rarity.astype(np.float32)))
    to_entries = np.vstack([np.eye(len(subjects)), np.eye(subjects.max() + 1)[subjects].T]).astype(np.float32)
    weights, squares = np.zeros((FEATURE_COUNT, len(to_entries)), np.float32), np.full(FEATURE_COUNT, 0.02, np.float32)
    for batch in batches(labels, 20, 64, rng):
        rows = [features(versions[at][rng.integers(2 * REWORDINGS)]) for at in batch]
        used, columns = np.unique(np.concatenate([row.indices for row in rows]), return_inverse=True)
        values = np.concatenate([row.values for row in rows])
        values *= (rng.random(len(values)) < 0.5) * np.float32(2)
        x = sparse.csr_array((values, columns, np.cumsum([0, *(len(row.values) for row in rows)])))
        errors = softmax(x @ weights[used] @ to_entries)
        errors[np.arange(len(batch)), labels[batch]] -= 1
        gradient = x.T @ (errors @ to_entries.T)
        squares[used] += np.einsum("ij,ij->i", gradient, gradient)
        weights[used] -= gradient * (0.6 / np.sqrt(squares[used]))[:, None]

    sizes = np.abs(weights)
    scale = sizes.max() / 127
    kept = sparse.csr_array(
        np.where(sizes > np.partition(sizes[sizes.any(axis=1)], -KEPT_WEIGHTS, None)[-KEPT_WEIGHTS], weights, 0)
    )
    return {
        "rarity": rarity,
        "subjects": subjects,
        "scale": scale * SHARPENING,
        "counts": np.diff(kept.indptr).astype(np.uint8),
        "columns": kept.indices.astype(np.min_scalar_type(len(to_entries))),
        "weights": np.round(kept.data / scale).astype(np.int8),
    }


def intent_cases() -> list[tuple[str, str]]:
    """Only three files of cases are all of one kind. A request's command follows from its entry."""

    def read(name: str) -> list[tuple[str, str]]:
        cases = read_cases((FOLDER / "cases" / f"{name}.txt").read_text("utf-8"))
        return [(heading, text) for heading, texts in cases.items() for text in texts]

    verbs = {"plain-recording": "record", "export": "export", "bids": "export", "live": "live"}
    return [
        *((verbs.get(entry, "analyze"), text) for entry, text in read("requests")),
        *(("query", text) for _, text in read("queries")),
        *(("question", text) for _, text in read("manual")),
    ]


def train_intents(cases: Sequence[tuple[str, str]], rarity: np.ndarray) -> Arrays:
    """Logistic regression as for the entries, with only the features that the cases have."""
    rng, labels = np.random.default_rng(0), np.array([INTENTS.index(intent) for intent, _ in cases])
    rows = [text_features(text, rarity.astype(np.float32)) for _, text in cases]
    used, columns = np.unique(np.concatenate([row.indices for row in rows]), return_inverse=True)
    starts = np.cumsum([0, *(len(row.values) for row in rows)])
    features = sparse.csr_array((np.concatenate([row.values for row in rows]), columns, starts))
    weights, squares = np.zeros((len(used), len(INTENTS)), np.float32), np.full(len(used), 0.02, np.float32)
    for batch in batches(labels, 20, 64, rng):
        x = features[batch]
        x.data *= (rng.random(len(x.data)) < 0.5) * np.float32(2)
        errors = softmax(x @ weights)
        errors[np.arange(len(batch)), labels[batch]] -= 1
        gradient = x.T @ errors
        squares += np.einsum("ij,ij->i", gradient, gradient)
        weights -= gradient * (0.4 / np.sqrt(squares))[:, None]
    scale = np.abs(weights).max() / 127
    return {
        "intent_features": used.astype(np.int32),
        "intent_weights": np.round(weights / scale).astype(np.int8),
        "intent_scale": scale * SHARPENING,
    }


def train_meaning(vectors: np.ndarray, labels: np.ndarray) -> Arrays:
    """One hidden layer on the encoder's vectors, by Adam, with dropout and noise."""
    rng = np.random.default_rng(0)
    vectors = vectors * np.float32(vectors.shape[1] ** 0.5)
    shapes = [(vectors.shape[1], HIDDEN_UNITS), (HIDDEN_UNITS, labels.max() + 1)]
    layers = [(rng.normal(size=shape) / shape[0] ** 0.5).astype(np.float32) for shape in shapes]
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    drawn = list(batches(labels, 30, 256, rng))
    for step, batch in enumerate(drawn):
        x = vectors[batch] + 0.5 * rng.standard_normal(vectors[batch].shape, np.float32)
        before = x @ layers[0]
        mask = (before > 0) * (rng.random(before.shape, np.float32) < 0.5) * np.float32(2)
        errors = softmax(before * mask @ layers[1])
        errors[np.arange(len(batch)), labels[batch]] -= 1
        gradients = [x.T @ (errors @ layers[1].T * mask), (before * mask).T @ errors]
        for layer, mean, square, gradient in zip(layers, means, squares, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            layer -= 0.002 * (1 - step / len(drawn)) * (mean / (np.sqrt(square) + 1e-6) + 0.2 * layer)
    hidden = layers[0] * vectors.shape[1] ** 0.5
    return {"hidden": hidden.astype(np.float16), "output": layers[1].astype(np.float16)}


def train(pack: ContextPack, cases: Sequence[tuple[PackEntry, str]], vectors: np.ndarray) -> tuple[Arrays, Arrays]:
    """Each case of the floor is also learnt joined to some other case, so that no other subject can drown it."""
    entries, floor, rng = list(pack.entries.values()), pack.floor, np.random.default_rng(0)
    short = [at for at, (_, text) in enumerate(cases) if 2 < len(text.split()) < 9]
    pairs = [(at, rng.choice(short)) for at, (entry, _) in enumerate(cases) if entry in floor]
    cases = [*cases, *((cases[at][0], f"{cases[other][1]} {cases[at][1]}") for at, other in pairs)]
    joined = np.array([vectors[at] + 0.8 * vectors[other] for at, other in pairs])
    vectors = np.vstack([vectors, joined / np.linalg.norm(joined, axis=1, keepdims=True)])
    labels = np.array([entries.index(entry) for entry, _ in cases])
    words = train_words([text for _, text in cases], labels, subjects_of(entries))
    trained = {text for _, text in cases}
    words |= train_intents([case for case in intent_cases() if case[1] in trained], words["rarity"])
    words |= {"entries": np.array(list(pack.entries)), "trained_on": np.array(training_hash(entries))}
    return words, train_meaning(vectors, labels)


def score_held_out(
    classifier: EntryClassifier, cases: Sequence[tuple[PackEntry, str]], model: RememberingEncoder
) -> None:
    for name, own_encoder in (("without the encoder", None), ("with the encoder", model)):
        pairs = [(entry, interpret_chances(classifier.chances(text, own_encoder))) for entry, text in cases]
        floor = [found for entry, found in pairs if entry in load_pack().floor]
        shares = {
            "exact": [entry.decision == found.decision for entry, found in pairs],
            "right entry": [entry in found.entries for entry, found in pairs],
            "feasible rejected": [entry.decision in FEASIBLE and it.decision not in FEASIBLE for entry, it in pairs],
            "infeasible accepted": [entry.decision not in FEASIBLE and it.decision in FEASIBLE for entry, it in pairs],
            "unsure": [found.is_unsure for _, found in pairs],
            f"of {len(floor)} at the floor, accepted": [found.decision in FEASIBLE for found in floor],
            "and not held against a model": [found.floor is None for found in floor],
        }
        print(f"{len(pairs)} cases {name}:", ", ".join(f"{key} {np.mean(hits):.1%}" for key, hits in shares.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--hold-out", action="store_true")
    holds_out = parser.parse_args().hold_out
    pack, model = load_pack(), RememberingEncoder()
    cases = [(entry, text) for entry in pack.entries.values() for text in training_texts(entry)]
    model.encode([text for _, text in cases])
    held_out = [case for case in cases if holds_out and zlib.crc32(case[1].encode()) % 5 == 0]
    cases = [case for case in cases if case not in held_out]
    words, meaning = train(pack, cases, model.encode([text for _, text in cases]))
    if holds_out:
        classifier, unseen = EntryClassifier(pack, words, meaning), {text for _, text in held_out}
        score_held_out(classifier, held_out, model)
        chances = [(intent, classifier.intents(text)) for intent, text in intent_cases() if text in unseen]
        share = np.mean([max(own, key=own.__getitem__) == intent for intent, own in chances])
        print(f"{len(chances)} cases of intent: {share:.1%} right")
        return
    WEIGHTS.mkdir(exist_ok=True)
    np.savez_compressed(WEIGHTS / "words.npz", **words)
    np.savez_compressed(WEIGHTS / "meaning.npz", **meaning)


if __name__ == "__main__":
    main()
