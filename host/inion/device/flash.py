"""Takes a board from blank, or from older firmware, to a running headset.

The firmware is written to a folder beside the running one, read back and compared, and only then renamed for main.py to
try. The board keeps the old firmware until the new has proven itself, as main.py describes.
"""

import json
import os
import re
import secrets
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, STDOUT
from typing import NamedTuple

import mpy_cross

from inion.device import image, port
from inion.device.units import save_build
from inion.errors import InionError
from inion.link import keys
from inion.link.board import BoardFile, parse_board, read_board
from inion.link.firmware import DEFAULT_BOARD, FIRMWARE, firmware_hash, firmware_sources, stamped_name
from inion.link.selftest import self_test_problem
from inion.link.wire import KEY_BYTES
from inion.recording.sites import printable

# Indexed by bits 10 to 13 of `sys.implementation._mpy`.
_ARCHITECTURES = ("", "x86", "x64", "armv6", "armv6m", "armv7m", "armv7em", "armv7emsp", "armv7emdp", "xtensa")
_ARCHITECTURES += ("xtensawin", "rv32imc")
# The first with `esp32.PCNT`.
_OLDEST_MICROPYTHON = [1, 26]
_PROMPT_S = 4.0
_BOOT_S = 20.0
# Firmware that hangs is started twice, and main.py's watchdog gives it 15 s each time.
_TRIAL_S = 45.0
_OUTCOME = rb"(?:inion: the update (is kept|is unproven|failed)(?:: ([^\r\n]*))?|\n(\w+Error:[^\r\n]*))\r*\n"
_SELF_TEST = re.compile(r"self-test (\d+)$")

_PROBE = f"""
{port.FIND_FIRMWARE}
import binascii, json, machine
chip = binascii.hexlify(machine.unique_id()).decode()
try:
    from identity import KEY, NAME
    key = binascii.hexlify(KEY).decode()
except Exception:
    NAME, key = 'Inion-' + chip[-6:].upper(), None
try:
    with open(folder + '/board.py', 'rb') as file:
        board = binascii.hexlify(file.read()).decode()
except OSError:
    board = None
try:
    from stamp import BOARD_FILE
except Exception:
    BOARD_FILE = 'unknown'
print(json.dumps([sys.implementation.version[:2], sys.implementation._mpy, chip, NAME, key, board, BOARD_FILE]))
"""
_FOLDERS = """
import os
def remove(path):
    for entry in list(os.ilistdir(path)):
        (remove if entry[1] == 0x4000 else os.remove)(path + '/' + entry[0])
    os.rmdir(path)
def there(name):
    return name in os.listdir('/')
def discard(name):
    if there('app.junk'): remove('/app.junk')
    if there(name):
        os.rename('/' + name, '/app.junk')
        remove('/app.junk')
"""
_TIDY = "discard('app.new')\n"
# The firmware that the board may go back to gets the name and the key too, so that a revoked key never returns.
_SWITCH = """
os.rename('/app.new/main.py', '/main.py')
if there('app') or there('app.old'):
    os.rename('/app.new/identity.spare', ('/app' if there('app') else '/app.old') + '/identity.py')
discard('app.next')
os.rename('/app.new', '/app.next')
"""
_FORGET_OLD = "discard('app.old')\ndiscard('app')\n"


@dataclass(frozen=True)
class Flashed:
    name: str
    key_is_new: bool
    # The bits of `inion.link.selftest`.
    self_test_failures: int
    # Writing MicroPython can change it.
    port: str


class _Probed(NamedTuple):
    """What a board says of itself. The key and the board file are in hex, and are None on a blank board."""

    version: list[int]
    mpy: int
    chip_id: str
    name: str
    key: str | None
    board_file: str | None
    board_name: str


def flash(
    serial_port: str,
    board_file: Path | None = None,
    *,
    image_file: Path | None = None,
    name: str | None = None,
    new_key: bool = False,
    firmware: Path = FIRMWARE,
    force: bool = False,
    say: Callable[[str], None] = lambda _: None,
) -> Flashed:
    """The board keeps its own key unless `new_key` is given. A key from this computer is never put on a board.

    Without `board_file`, the board keeps the one that it has. A blank or erased board gets the default.
    With `force`, it gives up its old firmware whether or not the new one works.
    """
    check_inputs(board_file, image_file, name, firmware)
    has_prompt, before_erasing = port.interrupt(serial_port, _PROMPT_S), None
    if has_prompt and image_file is not None:
        with suppress(InionError):  # A damaged disk may be why it is being erased.
            before_erasing = _probe(serial_port)
    if before_erasing:
        _check_name_is_free(name or before_erasing.name, before_erasing, new_key)
    if not has_prompt or image_file is not None:
        serial_port = _install_micropython(serial_port, image_file, has_prompt, say)
    probed = _probe(serial_port)
    own = before_erasing or probed
    name = name or own.name
    _check_name_is_free(name, own, new_key)
    key_is_new = new_key or own.key is None
    key = secrets.token_bytes(KEY_BYTES) if key_is_new else bytes.fromhex(own.key or "")

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        version, mpy = probed.version, probed.mpy
        board, board_name, board_title = _chosen_board(board_file, probed)
        architecture = dict(enumerate(_ARCHITECTURES)).get(mpy >> 10 & 15)
        if version < _OLDEST_MICROPYTHON or not architecture:
            raise _wrong_micropython(version)
        build(folder / "app.new", board, architecture, name, key, board_name, firmware)
        header = (folder / "app.new" / "headset" / "kernels.mpy").read_bytes()
        if (header[1], header[2] & 3) != (mpy & 0xFF, mpy >> 8 & 3):
            raise _wrong_micropython(version)

        say(f"Writing the firmware with {board_title}, and reading it back.")
        (folder / "back").mkdir()
        there_and_back = (["cp", "-rf", "app.new", ":"], ["cp", "-rf", ":app.new", "back"])
        port.mpremote(serial_port, folder, ["exec", _FOLDERS + _TIDY], *there_and_back)
        if _contents(folder / "app.new") != _contents(folder / "back" / "app.new"):
            raise InionError(
                "The firmware did not read back as it was written, so the board keeps what it had. "
                "Try another cable. If it happens again, erase the board by passing --image.",
                "verify",
            )
        # Before the switch: a board must never run with a key that no computer has.
        keys.save_key(name, key, own.chip_id)
        port.mpremote(serial_port, folder, ["exec", _FOLDERS + _SWITCH + (_FORGET_OLD if force else "")])

    say("Starting it.")
    failures = _await_trial(serial_port)
    save_build(name, own.chip_id, firmware_hash(firmware), board_name, board)
    return Flashed(name, key_is_new, failures, serial_port)


def check_inputs(board_file: Path | None, image_file: Path | None, name: str | None, firmware: Path) -> None:
    """Raise for any mistake that shows without a board."""
    if board_file is not None:
        read_board(board_file)
    if image_file is not None:
        image.check_image_file(image_file)
    if name is not None:
        keys.check_name(name)
    firmware_sources(firmware)


def _await_trial(serial_port: str) -> int:
    """Start the new firmware. Returns its self-test's failures, or raises if the board is not running it."""
    heard = port.restart(serial_port, _OUTCOME, _TRIAL_S)
    groups = heard.groups(b"") if heard else (b"", b"", b"")
    outcome, reason, crash = (printable(group.decode(errors="replace")) for group in groups)
    failures = int(found[1]) if (found := _SELF_TEST.search(reason)) else 0
    if outcome == "is kept" or (outcome == "is unproven" and failures):
        return failures
    if outcome == "failed":
        cause = self_test_problem(failures) or f"It said: {reason}."
        raise InionError(
            f"The new firmware failed, so the board went back to the one that it had. {cause} Check the board file. "
            "If the hardware is at fault, --force keeps the new firmware all the same.",
            "rolled_back",
        )
    said = f" It said: {crash or reason}." if heard else " If the board had firmware that worked, it goes back to that."
    raise InionError(
        f"The firmware was verified on the board, but it did not start.{said} A pin that this board lacks "
        f"is the usual cause. `mpremote connect {serial_port}` and Ctrl-D show more.",
        "no_start",
    )


def _probe(serial_port: str) -> _Probed:
    with tempfile.TemporaryDirectory() as folder:
        said = port.mpremote(serial_port, Path(folder), ["exec", _PROBE])
    probed = _Probed(*json.loads(said.splitlines()[-1]))
    return probed if len(probed.key or "") == 2 * KEY_BYTES else probed._replace(key=None)


def _check_name_is_free(name: str, board: _Probed, new_key: bool) -> None:
    """Refuse a name under which this computer keeps another board's key, as that board would be locked out."""
    if new_key or not keys.key_path(name).exists():
        return
    known_chip = keys.chip_of(name)
    is_this_boards = known_chip == board.chip_id if known_chip else name.lower() == board.name.lower()
    if not is_this_boards:
        raise InionError(
            f"This computer has a key for another board named {name}. Choose another --name. If this board takes "
            "that one's place, pass --new-key.",
            "exists",
        )


def _chosen_board(board_file: Path | None, probed: _Probed) -> tuple[BoardFile, str, str]:
    """The settings to flash, the name of their file, and what to call them to the user."""
    if board_file is not None:
        return read_board(board_file), board_file.name, board_file.name
    if probed.board_file is None:
        return read_board(DEFAULT_BOARD), DEFAULT_BOARD.name, "the default board file"
    try:
        board = parse_board(bytes.fromhex(probed.board_file), "The board's own board file")
    except InionError as error:
        raise InionError(f"{error} Give another with --board.") from error
    return board, probed.board_name, "the board file that it had"


def build(
    folder: Path,
    board: BoardFile,
    architecture: str,
    name: str,
    key: bytes,
    board_name: str = DEFAULT_BOARD.name,
    firmware: Path = FIRMWARE,
) -> None:
    """What goes on the board. It is compiled here because the board's compiler would take the ring's memory."""
    (folder / "headset").mkdir(parents=True)
    # Always our own, as nothing could undo a broken one.
    (folder / "main.py").write_bytes((FIRMWARE / "main.py").read_bytes())
    identity = {"NAME": name, "KEY": key}
    stamp = {"FIRMWARE_HASH": firmware_hash(firmware), "BOARD_FILE": stamped_name(board_name)}
    files = {"identity.py": identity, "identity.spare": identity, "stamp.py": stamp, "board.py": dict(board)}
    for file_name, values in files.items():
        (folder / file_name).write_bytes("".join(f"{k} = {v!r}\n" for k, v in values.items()).encode())
    for source in firmware_sources(firmware):
        target = folder / "headset" / f"{source.stem}.mpy"
        arguments = (f"-march={architecture}", "-s", f"headset/{source.name}", "-o", str(target), str(source))
        compiler = mpy_cross.run(*arguments, stdout=PIPE, stderr=STDOUT, text=True, errors="replace")
        said = compiler.communicate()[0]
        if compiler.returncode:
            raise InionError(f"{source} does not compile: {said.strip()}")


def _install_micropython(
    serial_port: str, image_file: Path | None, has_prompt: bool, say: Callable[[str], None]
) -> str:
    """Returns the port on which MicroPython then answers."""
    if image_file is None:
        say(f"No MicroPython answers on {serial_port}, so the board needs the official image.")
        image_file = image.official_image()
    say("Erasing the board and writing MicroPython. This takes about a minute.")
    native_ports = port.espressif_ports()
    other_boards = native_ports - {os.path.realpath(serial_port), serial_port}
    if has_prompt and other_boards != native_ports:
        serial_port = _loader_port(serial_port, other_boards)
    image.write_image(serial_port, image_file)
    deadline_s = time.monotonic() + _BOOT_S
    while time.monotonic() < deadline_s:
        new_ports = port.espressif_ports() - other_boards
        candidate = new_ports.pop() if len(new_ports) == 1 else serial_port
        try:
            if port.interrupt(candidate, _PROMPT_S):
                if candidate != serial_port:
                    say(f"The board is now on {candidate}.")
                return candidate
        except InionError:
            time.sleep(0.5)  # a native USB port is gone while the board restarts
    raise InionError(
        "MicroPython is written, but does not answer. Tap RESET, see whether the port has a new name, "
        "and run this again without --image.",
        "no_prompt",
    )


def _loader_port(serial_port: str, other_boards: set[str]) -> str:
    """On the ESP32's own USB, the loader is another device than MicroPython. esptool's reset would lose the port."""
    port.enter_loader(serial_port)
    deadline_s = time.monotonic() + _BOOT_S
    while time.monotonic() < deadline_s:
        if len(loaders := port.espressif_ports(port.LOADER_PRODUCTS) - other_boards) == 1:
            return loaders.pop()
        time.sleep(0.2)
    raise InionError(
        "The board did not come back in its loader, and was not changed. Hold BOOT, tap RESET, let go of BOOT, and "
        "run this again with the port that then appears.",
        "no_loader",
    )


def _wrong_micropython(version: list[int]) -> InionError:
    return InionError(
        f"The board has MicroPython {version[0]}.{version[1]}, which cannot run this firmware. "
        f"Pass an image of version {image.MICROPYTHON} with --image.",
        "wrong_micropython",
    )


def _contents(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
