"""The optional sentence encoder: paraphrase-multilingual-MiniLM-L12-v2 (Apache-2.0), run on NumPy.

It is a twelve-layer BERT whose token vectors are averaged. Four fifths of its file are the vocabulary's vectors, of
which a question needs a few rows, so running it here starts several times faster than an inference engine does.
"""

import hashlib
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from inion.errors import InionError
from inion.home import home

_REPOSITORY = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Each file's SHA-256.
FILES = {
    "sentencepiece.bpe.model": "cfc8146abe2a0488e9e2a0c56de7952f7c11ab059eca145a0a727afce0db2865",
    "model.safetensors": "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
}
_NEEDS = ("safetensors", "sentencepiece")
# From the model's config.json and sentence_bert_config.json.
_LAYERS, _HEADS, _MOST_TOKENS = 12, 12, 128
# The model numbers its tokens one higher than SentencePiece does, after these three.
_START, _END, _UNKNOWN = 0, 2, 3


class SentenceEncoder:
    """Turns texts in some fifty languages into unit vectors, with the model whose files are in `folder`."""

    def __init__(self, folder: Path) -> None:
        from safetensors import SafetensorError, safe_open
        from sentencepiece import SentencePieceProcessor

        try:
            self._pieces = SentencePieceProcessor()
            self._pieces.LoadFromSerializedProto((folder / "sentencepiece.bpe.model").read_bytes())
            file = safe_open(folder / "model.safetensors", "numpy")
        except (SafetensorError, RuntimeError, OSError) as error:
            raise InionError(
                f"The encoder in {folder} is damaged. Run `inion ask --fetch-encoder`, or delete the folder."
            ) from error
        self._file, self._vocabulary = file, file.get_slice("embeddings.word_embeddings.weight")
        self._tensor = cache(file.get_tensor)

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """One row for each text. Texts of one length go through together, so none is padded."""
        tokens = [self._tokens(text) for text in texts]
        vectors = np.zeros((len(texts), self._vocabulary.get_shape()[1]), np.float32)
        for length in set(map(len, tokens)):
            rows = [row for row, own in enumerate(tokens) if len(own) == length]
            vectors[rows] = self._forward([tokens[row] for row in rows]).mean(axis=1)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def _tokens(self, text: str) -> list[int]:
        pieces = self._pieces.EncodeAsIds(text.encode(errors="replace"))[: _MOST_TOKENS - 2]
        return [_START, *(piece + 1 if piece else _UNKNOWN for piece in pieces), _END]

    def _dense(self, x: np.ndarray, name: str) -> np.ndarray:
        flat = x.reshape(-1, x.shape[-1]) @ self._tensor(f"{name}.weight").T + self._tensor(f"{name}.bias")
        return flat.reshape(*x.shape[:-1], -1)

    def _normalise(self, x: np.ndarray, name: str) -> np.ndarray:
        x = (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-12)
        return x * self._tensor(f"{name}.LayerNorm.weight") + self._tensor(f"{name}.LayerNorm.bias")

    def _attend(self, x: np.ndarray, name: str) -> np.ndarray:
        query, key, value = (
            self._dense(x, f"{name}.{part}").reshape(*x.shape[:2], _HEADS, -1).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(2, 3) / query.shape[-1] ** 0.5
        weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return (weights / weights.sum(axis=-1, keepdims=True) @ value).swapaxes(1, 2).reshape(x.shape)

    def _forward(self, tokens: list[list[int]]) -> np.ndarray:
        x = np.array([[self._vocabulary[token : token + 1][0] for token in row] for row in tokens])
        x += self._tensor("embeddings.position_embeddings.weight")[: x.shape[1]]
        x = self._normalise(x + self._tensor("embeddings.token_type_embeddings.weight")[0], "embeddings")
        for layer in (f"encoder.layer.{number}" for number in range(_LAYERS)):
            attended = self._dense(self._attend(x, f"{layer}.attention.self"), f"{layer}.attention.output.dense")
            x = self._normalise(x + attended, f"{layer}.attention.output")
            wide = self._dense(x, f"{layer}.intermediate.dense")
            # GELU in its tanh form, as NumPy has no erf.
            wide *= 0.5 * (1 + np.tanh(0.7978846 * wide * (1 + 0.044715 * wide * wide)))
            x = self._normalise(x + self._dense(wide, f"{layer}.output.dense"), f"{layer}.output")
        return x


def _folder() -> Path:
    return home() / "encoder"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fetch() -> Path:
    """Download what is missing or damaged, with the hub's own client, which follows HF_ENDPOINT."""
    if not all(map(find_spec, (*_NEEDS, "huggingface_hub"))):
        raise InionError("The encoder needs an extra: pip install 'inion[encoder]'.", "missing_extra")
    from huggingface_hub import hf_hub_download

    for name, digest in FILES.items():
        path = _folder() / name
        if path.exists() and _digest(path) == digest:
            continue
        try:
            hf_hub_download(_REPOSITORY, name, local_dir=_folder(), force_download=path.exists())
        except Exception as error:  # The client passes on the errors of whichever HTTP library it has.
            raise InionError(
                f"{name} could not be fetched: {error} `inion ask` works without it.", "network"
            ) from error
        if _digest(path) != digest:
            path.unlink()
            raise InionError(f"{name} does not have the expected SHA-256, and was not kept.", "wrong_hash")
    return _folder()


_load = cache(SentenceEncoder)


def fetched() -> SentenceEncoder | None:
    """The encoder, or None unless its files and its libraries are here."""
    is_here = all((_folder() / name).exists() for name in FILES) and all(map(find_spec, _NEEDS))
    return _load(_folder()) if is_here else None
