"""Outputs appear whole or not at all, and replace nothing unasked."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inion.errors import InionError


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise InionError(f"{path} already exists. Choose another name, or pass --overwrite.", "exists")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file beside `path`, which takes its place if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{secrets.token_hex(4)}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise InionError(f"{path} could not be written: {error.strerror or error}.", "cannot_write") from error
    finally:
        if scratch.exists():
            scratch.unlink()
