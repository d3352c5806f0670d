"""AES-CMAC (RFC 4493) that allocates nothing once it is built."""

from cryptolib import aes
from micropython import const

from .kernels import copy, xor_block

_ECB = const(1)
_CBC = const(2)


def _doubled(block: bytes) -> bytes:
    value = int.from_bytes(block, "big") << 1
    if value >> 128:
        value ^= (1 << 128) | 0x87
    return value.to_bytes(16, "big")


class Cmac:
    """Tags messages of one length."""

    def __init__(self, key: bytes, length: int) -> None:
        self._length = length
        self._size = max(16, (length + 15) & ~15)
        self._blocks = bytearray(self._size)
        self._padding = b"\x80" + bytes(15)
        self._subkey = _doubled(aes(key, _ECB).encrypt(bytes(16)))
        if length != self._size:
            self._subkey = _doubled(self._subkey)
        self._cipher = aes(key, _CBC, bytes(16))
        self._tag = bytearray(16)

    def tag(self, message: bytes | bytearray) -> bytearray:
        """The tag of the message's first `length` bytes. It is valid until the next call, and must not be changed."""
        blocks = self._blocks
        last = self._size - 16
        copy(blocks, 0, message, 0, self._length)
        copy(blocks, self._length, self._padding, 0, self._size - self._length)
        xor_block(blocks, last, self._subkey)
        # The cipher's chain cannot be reset. It ended on the last tag, so mixing that in once more cancels it.
        xor_block(blocks, 0, self._tag)
        self._cipher.encrypt(blocks, blocks)
        copy(self._tag, 0, blocks, last, 16)
        return self._tag
