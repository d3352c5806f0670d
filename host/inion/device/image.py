"""Puts MicroPython on an ESP32-S3 with esptool."""

import re
import subprocess
import sys
from pathlib import Path

import httpx

from inion.errors import InionError
from inion.home import home
from inion.output import replacing

MICROPYTHON = "1.29.0"
# An image's name holds its build date, so it is looked up on the board's page.
_PAGE = "https://micropython.org/download/ESP32_GENERIC_S3/"
_LINK = re.compile(rf'href="(/[^"/][^"]*/ESP32_GENERIC_S3-\d{{8}}-v{re.escape(MICROPYTHON)}\.bin)"')
_MOST_BYTES = 16 << 20
_IMAGE_MAGIC, _ESP32_S3 = 0xE9, 9
# A whole image has its partition table here. An application alone, which would not boot from address 0, has none.
_PARTITIONS_AT, _PARTITION_MAGIC = 0x8000, b"\xaa\x50"


def check_image(data: bytes, source: object) -> None:
    is_for_s3 = data[:1] == bytes([_IMAGE_MAGIC]) and data[12:14] == _ESP32_S3.to_bytes(2, "little")
    if not is_for_s3 or data[_PARTITIONS_AT : _PARTITIONS_AT + 2] != _PARTITION_MAGIC or len(data) >= _MOST_BYTES:
        raise InionError(f"{source} is not a whole ESP32-S3 image. Take the .bin file from {_PAGE}.")


def check_image_file(path: Path) -> None:
    with path.open("rb") as file:
        check_image(file.read(_MOST_BYTES), path)


def official_image(transport: httpx.BaseTransport | None = None) -> Path:
    """Downloaded once, and kept for flashing without a network."""
    path = home() / "images" / f"ESP32_GENERIC_S3-v{MICROPYTHON}.bin"
    if path.exists():
        return path
    by_hand = (
        f"The board was not changed. On any computer, download the .bin file of version {MICROPYTHON} from {_PAGE}, "
        "and give it here with --image."
    )
    try:
        with httpx.Client(transport=transport, timeout=30) as client:
            if (link := _LINK.search(client.get(_PAGE).raise_for_status().text)) is None:
                raise InionError(f"MicroPython's page does not list the image. {by_hand}", "download")
            data = client.get(httpx.URL(_PAGE).join(link[1])).raise_for_status().content
    except httpx.HTTPError as error:
        raise InionError(f"MicroPython could not be downloaded ({error}). {by_hand}", "download") from error
    check_image(data, "The download")
    with replacing(path) as scratch:
        scratch.write_bytes(data)
    return path


def write_image(port: str, image: Path) -> None:
    """Erases the whole flash. esptool verifies what it wrote, and its loader is in ROM, so it can be redone."""
    check_image_file(image)
    # After BOOT and RESET by hand, the usual reset over native USB can leave the chip in its loader.
    arguments = ["--chip", "esp32s3", "--port", port, "--after", "watchdog-reset"]
    arguments += ["write-flash", "--erase-all", "0", str(image.absolute())]
    done = subprocess.run([sys.executable, "-P", "-m", "esptool", *arguments], capture_output=True, check=False)
    if done.returncode:
        said = " ".join((done.stderr or done.stdout).decode(errors="replace").split())[-400:]
        raise InionError(
            f"esptool could not write to {port}: {said} Hold BOOT, tap RESET, let go of BOOT, and run this again.",
            "esptool",
        )
