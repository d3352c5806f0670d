"""Where the firmware that ships with this package is, and how one build of it is told from another."""

import hashlib
import re
from importlib.resources import files
from pathlib import Path

from inion.errors import InionError

FIRMWARE = Path(str(files("inion") / "firmware"))
DEFAULT_BOARD = FIRMWARE / "boards" / "esp32s3_ads1299.py"


def firmware_sources(folder: Path) -> list[Path]:
    """The modules of the package `headset`, in a folder that is laid out as FIRMWARE is."""
    if not (folder / "headset" / "app.py").is_file():
        raise InionError(
            f"{folder} holds no firmware: it lacks headset/app.py. `inion flash --new-firmware` writes a copy."
        )
    return sorted((folder / "headset").glob("[!.]*.py"))


def firmware_hash(folder: Path = FIRMWARE) -> str:
    """Twelve hex digits of the SHA-256 of the sources. They do not depend on a checkout's line endings."""
    digest = hashlib.sha256()
    for source in firmware_sources(folder):
        digest.update(b"%s\0%s\0" % (source.name.encode(), source.read_bytes().replace(b"\r\n", b"\n")))
    return digest.hexdigest()[:12]


def stamped_name(board_name: str) -> str:
    """A board file's name, as the headset keeps and tells it."""
    return re.sub(r"[^\w. -]", "_", board_name)[:64]
