"""Outputs appear whole or not at all, and replace nothing unasked."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from inion.errors import InionError


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise InionError(f"{path} already exists. Choose another name, or pass --overwrite.", "exists")


def unused(folder: Path, stem: str, suffix: str = "") -> Path:
    """`stem`, or the first of `stem-2`, `stem-3`, ... that does not exist."""
    names = (f"{stem}{f'-{number}' if number > 1 else ''}{suffix}" for number in count(1))
    return next(folder / name for name in names if not (folder / name).exists())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file beside `path`, which takes its place if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{secrets.token_hex(4)}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        # Windows says only "Access is denied" of a file that a spreadsheet or a viewer has open.
        held = isinstance(error, PermissionError) and error.filename2 is not None
        hint = " If another program has it open, close that and try again." * held
        raise InionError(f"{path} could not be written: {error.strerror or error}.{hint}", "cannot_write") from error
    finally:
        if scratch.exists():
            scratch.unlink()
