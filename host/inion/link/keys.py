"""Each headset's key, in a file that only this user can read. The same file moves a key to another computer."""

import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from inion.errors import InionError
from inion.home import home

VERSION = 1
# It must fit a scan response, and be a file name on every system.
_NAME = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,19}$"
_MOST_BYTES = 4096


class _KeyVersion(BaseModel):
    inion_key_version: int


class _KeyFile(_KeyVersion):
    name: Annotated[str, Field(pattern=_NAME)]
    key: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    # The serial number of the board's chip, where this computer flashed it.
    chip_id: str | None = None


def check_name(name: str) -> str:
    if not re.fullmatch(_NAME, name):
        raise InionError(f"{name!r} is not a headset's name, which has up to 20 letters, digits, - or _.")
    return name


def key_path(name: str) -> Path:
    return home() / "keys" / f"{check_name(name).lower()}.key"


def known_names() -> list[str]:
    """A damaged key is left out, and so is a stray file such as macOS's `._name.key`. `load_key` names the damage."""
    names = []
    for path in sorted((home() / "keys").glob("*.key")):
        with suppress(InionError, OSError):
            names.append(read_key_file(path)[0])
    return names


def load_key(name: str) -> bytes:
    path = key_path(name)
    if not path.exists():
        others = f" It has keys for: {', '.join(names)}." if (names := known_names()) else ""
        raise InionError(
            f"This computer has no key for {name}.{others} Run `inion flash` here, or `inion keys export` on the "
            "computer that flashed it and `inion keys import` here.",
            "no_key",
        )
    # Windows has no such bits. There the user's profile folder keeps others out.
    if os.name == "posix" and path.stat().st_mode & 0o077:
        raise InionError(f"Other users can open {path}. Run `chmod 600` on it.", "key_exposed")
    return read_key_file(path)[1]


def chip_of(name: str) -> str | None:
    """The serial number of the board whose key is kept under this name, if that is known."""
    try:
        return _KeyFile.model_validate_json(key_path(name).read_bytes()).chip_id
    except (OSError, ValidationError):
        return None


def save_key(name: str, key: bytes, chip_id: str | None = None) -> None:
    path = key_path(name)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_key_file(path, name, key, chip_id)


def read_key_file(path: Path) -> tuple[str, bytes]:
    with path.open("rb") as file:
        data = file.read(_MOST_BYTES).removeprefix(b"\xef\xbb\xbf")
    try:
        if (version := _KeyVersion.model_validate_json(data).inion_key_version) > VERSION:
            raise InionError(f"{path} is a key file of version {version}. Update Inion.", "newer_version")
        found = _KeyFile.model_validate_json(data)
    except ValidationError:
        # Pydantic's own message would quote the key.
        raise InionError(f"{path} is not a headset's key, as `inion keys export` writes them.") from None
    return found.name, bytes.fromhex(found.key)


def write_key_file(path: Path, name: str, key: bytes, chip_id: str | None = None) -> None:
    """It is private from its first byte, and appears whole or not at all."""
    text = _KeyFile(inion_key_version=VERSION, name=name, key=key.hex(), chip_id=chip_id).model_dump_json(
        exclude_none=True
    )
    try:
        handle, scratch = tempfile.mkstemp(dir=path.parent)
        try:
            with open(handle, "w", encoding="utf-8") as file:
                file.write(text + "\n")
                file.flush()
                os.fsync(handle)
            os.replace(scratch, path)
        finally:
            Path(scratch).unlink(missing_ok=True)
    except OSError as error:
        raise InionError(f"{path} could not be written: {error.strerror or error}.", "cannot_write") from error
