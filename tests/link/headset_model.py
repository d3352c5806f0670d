"""A headset written from docs/protocol.md alone, with the msgpack library, for tests that need hours or odd orders."""

import msgpack
import numpy as np

from inion.link import wire
from inion.link.source import Missing, Samples

KEY = bytes(range(16))
CHANNELS = ["CP5", "CP6", "PO3", "PO4", "O1", "Oz", "O2"]


def packet(kind, *fields, key=KEY, version=2):
    body = msgpack.packb([version, kind, *fields, bytes(8)])[:-8]
    return b"\0\0\0" + body + wire.tag(key, body)


def frame(number, boot_id=1, taken=0xFF, key=KEY):
    """Every count is the low 23 bits of its sample's index."""
    payload = b"".join(((8 * number + i) % 2**23).to_bytes(3) * 7 + bytes(5) for i in range(8))
    return packet(0, boot_id, 8 * number, taken, payload + bytes(2), key=key)


class Model:
    def __init__(self, receiver, filling=0, boot_id=1, now_s=0.0, gain=24):
        """Shakes hands with the receiver."""
        self.receiver, self.boot_id = receiver, boot_id
        receiver.connect(now_s)
        self.nonce = receiver.commands(now_s)[0][1:]
        receiver.receive(packet(1, self.nonce, b"headset!", version=1), now_s)
        receiver.receive(packet(2, self.nonce, boot_id, gain, 50, 510, CHANNELS, 0x3E, 0, [], []), now_s)
        receiver.receive(packet(4, self.nonce, 250, 2200, 0, "2.0", [1, 29, 0], 1, bytes(96), 90_000, 0, 0), now_s)
        self.status(filling, now_s)

    def status(self, filling, now_s=0.0):
        self.receiver.receive(packet(3, self.nonce, 8 * filling, 0, 247, 3900, 0, 0, 0), now_s)

    def send(self, numbers, now_s=0.0):
        for number in numbers:
            self.receiver.receive(frame(number, self.boot_id), now_s)


def first_channel(events):
    """With -1 for a missing sample."""
    parts = [
        event.values[0] if isinstance(event, Samples) else np.full(event.sample_count, -1)
        for event in events
        if isinstance(event, Samples | Missing)
    ]
    return np.concatenate(parts).tolist() if parts else []
