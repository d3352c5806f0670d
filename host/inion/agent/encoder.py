"""The optional sentence encoder: all-MiniLM-L6-v2 (Apache-2.0), quantised, on ONNX Runtime."""

import hashlib
import os
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inion.agent.pack import Entry, load_pack
from inion.errors import InionError
from inion.home import home
from inion.output import replacing

if TYPE_CHECKING:
    import numpy as np

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
# Each file's place in the repository, its size and its SHA-256.
FILES = {
    "tokenizer.json": (711_661, "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
    "onnx/model_quantized.onnx": (22_972_370, "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"),
}
_NEEDS = ("onnxruntime", "tokenizers")
# For each entry, a text's cosine with the nearest of its examples.
Likeness = Callable[[str], dict[Entry, float]]


def _folder() -> Path:
    return home() / "encoder"


def fetch() -> Path:
    """Downloads what is missing or damaged, from the hub or the mirror that `HF_ENDPOINT` names."""
    import httpx

    if not all(map(find_spec, _NEEDS)):
        raise InionError("The encoder needs an extra: pip install 'inion[encoder]'.", "missing_extra")
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    for name, (size, digest) in FILES.items():
        path = _folder() / name
        if path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() == digest:
            continue
        content = bytearray()
        try:
            with httpx.stream(
                "GET", f"{hub}/{_REPOSITORY}/resolve/main/{name}", follow_redirects=True, timeout=60
            ) as reply:
                for chunk in reply.raise_for_status().iter_bytes():
                    content += chunk
                    if len(content) > size:
                        break
        except httpx.HTTPError as error:
            raise InionError(
                f"{name} could not be fetched: {error} `inion ask` works without it.", "network"
            ) from error
        if hashlib.sha256(content).hexdigest() != digest:
            raise InionError(f"{name} does not have the expected SHA-256, and was not kept.", "wrong_hash")
        with replacing(path) as scratch:
            scratch.write_bytes(content)
    _example_vectors(_folder())
    return _folder()


@cache
def _model(folder: Path) -> tuple[Any, Any]:
    import onnxruntime
    from tokenizers import Tokenizer

    contents = [(folder / name).read_bytes() for name in FILES]
    if [hashlib.sha256(content).hexdigest() for content in contents] != [digest for _, digest in FILES.values()]:
        raise InionError(f"The encoder in {folder} is damaged. Run `inion ask --fetch-encoder`, or delete the folder.")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return Tokenizer.from_str(contents[0].decode()).compile(), onnxruntime.InferenceSession(contents[1], options)


def _embed(folder: Path, text: str) -> "np.ndarray":
    import numpy as np

    tokenizer, session = _model(folder)
    ids = np.array([tokenizer.encode(text, padding=None).ids], np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    mean = session.run(None, inputs)[0][0].mean(axis=0)
    return mean / np.linalg.norm(mean)


def _examples() -> list[tuple[Entry, str]]:
    return [(entry, text) for entry in load_pack().entries.values() for text in (*entry.examples, entry.say)]


@cache
def _example_vectors(folder: Path) -> "np.ndarray":
    import numpy as np

    path = folder / f"examples-{load_pack().hash[:16]}.npy"
    if not path.exists():
        with replacing(path) as scratch:
            np.save(scratch, [_embed(folder, text) for _, text in _examples()])
    return np.load(path)


def _likeness(folder: Path, text: str) -> dict[Entry, float]:
    best: dict[Entry, float] = {}
    for (entry, _), cosine in zip(_examples(), (_example_vectors(folder) @ _embed(folder, text)).tolist(), strict=True):
        best[entry] = max(cosine, best.get(entry, 0))
    return best


def fetched() -> Likeness | None:
    """None unless the encoder's files and libraries are here. Nothing is loaded until it is used."""
    folder = _folder()
    if not all((folder / name).exists() for name in FILES) or not all(map(find_spec, _NEEDS)):
        return None
    return partial(_likeness, folder)
