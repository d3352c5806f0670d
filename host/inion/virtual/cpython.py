"""What the firmware needs of MicroPython itself, on CPython: `const`, viper's names, and `cryptolib`."""

import builtins
from types import SimpleNamespace

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from inion.virtual.bench.run import Python


class _Aes:
    """`cryptolib.aes`. As there, a CBC chain carries on from one call to the next."""

    def __init__(self, key: bytes, mode: int, iv: bytes = b"") -> None:
        chaining = modes.CBC(iv) if mode == 2 else modes.ECB()
        self._encryptor = Cipher(algorithms.AES(key), chaining).encryptor()

    def encrypt(self, blocks: bytes, out: bytearray | None = None) -> bytes | bytearray:
        if len(blocks) % 16:
            raise ValueError("blksize % 16")
        if out is None:
            return self._encryptor.update(blocks)
        out[:] = self._encryptor.update(blocks)
        return out


class CPython(Python):
    def modules(self) -> dict[str, object]:
        """Also defines viper's types, which the kernels use only in annotations."""
        builtins.__dict__.update(ptr8=bytearray, ptr32=list)
        return {
            "micropython": SimpleNamespace(const=lambda value: value, viper=lambda function: function),
            "cryptolib": SimpleNamespace(aes=_Aes),
        }
