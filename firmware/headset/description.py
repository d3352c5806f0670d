"""What the headset tells the host of itself: what made it, and what its frames hold. See docs/protocol.md."""

import json
from binascii import hexlify

import board
import identity
import machine
import stamp

from . import kernels, lis3dh
from .ads1299 import channel_gains


def description() -> bytes:
    has_accelerometer = board.ACCEL_SDA_PIN is not None
    facts = {
        "unit": identity.NAME,
        "serial_number": hexlify(machine.unique_id()).decode(),
        "firmware_hash": stamp.FIRMWARE_HASH,
        "board_file": stamp.BOARD_FILE,
        "board": {name: getattr(board, name) for name in dir(board) if name.isupper()},
        "gains": channel_gains(),
        "flags": kernels.FLAGS,
        "frame_flags": lis3dh.FRAME_FLAGS if has_accelerometer else (),
        "auxiliary": lis3dh.CHANNELS if has_accelerometer else (),
    }
    return json.dumps(facts, separators=(",", ":")).encode()
