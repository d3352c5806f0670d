"""The one place where bytes become text: UTF-8, or UTF-16 or Windows-1252 as Windows programs save it."""

import gzip
import io
import re
import tomllib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from inion.errors import InionError

# In order of preference. Without such a list, a short table with one accent may be taken for Chinese.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_PIECE_BYTES = 1 << 20
_QUOTED_OR_NO_BREAK = re.compile(r"""("(?:[^"\\\n]|\\.){0,4096}"|'[^'\n]{0,4096}')|\xa0""")
_MOST_CHARACTERS = 64 << 20
_NOT_TEXT = "it is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."


def decode(data: bytes) -> str:
    """The text of these bytes, without a byte order mark."""
    return data.decode(_encoding(data))


def read_text(path: Path) -> str:
    """The whole text of a small file, which may be a .gz. Lines end in LF. An InionError names the file."""
    try:
        with open_text(path, newline=None) as file:
            text = file.read(_MOST_CHARACTERS + 1)
    except InionError as error:
        raise InionError(f"{path}: {error}", error.reason) from error
    except OSError as error:
        raise InionError(f"{path}: {error.strerror or error}.", "cannot_read") from error
    if len(text) > _MOST_CHARACTERS:
        raise InionError(f"{path}: it is over the limit of {_MOST_CHARACTERS >> 20} MiB for such a file.", "too_large")
    return text


def parse_toml(text: str) -> dict[str, Any]:
    """Pasted text has no-break spaces, which nobody can see. One in quotes may be part of a file's name, and stays."""
    return tomllib.loads(_QUOTED_OR_NO_BREAK.sub(lambda found: found[1] or " ", text))


@contextmanager
def open_text(path: Path, newline: str | None = "", encoding: str | None = None) -> Iterator[TextIO]:
    """A text file of any size, which may be a .gz, to be read a piece at a time.

    Finding the encoding may read the whole file, so a second reading passes on that of the first.
    """
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            encoding = encoding or _encoding(_telling_piece(file))
            file.seek(0)
            yield io.TextIOWrapper(file, encoding, newline=newline)
    except UnicodeError as error:
        raise InionError(_NOT_TEXT, "not_text") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InionError(f"it is not a whole .gz file ({error}).") from error


def _telling_piece(file: io.BufferedIOBase) -> bytes:
    """The first piece that is not plain ASCII, ending on a whole character. A long recording is never held whole."""
    while piece := file.read(_PIECE_BYTES):
        if not piece.isascii():
            while not piece[-2:].isascii() and len(piece) < 2 * _PIECE_BYTES and (more := file.read(64)):
                piece += more
            return piece
    return b""


def _encoding(data: bytes) -> str:
    from charset_normalizer import from_bytes

    # A table of numbers looks like noise to the library, so no reading is ruled out for how it looks.
    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False)
    if not readings:
        raise InionError(_NOT_TEXT, "not_text")
    encoding = min((reading.encoding for reading in readings), key=_ENCODINGS.index)
    return "utf_8_sig" if encoding == "utf_8" else encoding
