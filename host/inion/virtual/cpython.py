"""What the firmware needs of MicroPython itself, on CPython: `const`, viper's names, and `cryptolib`."""

import builtins
import traceback
from collections.abc import Callable
from types import SimpleNamespace
from typing import IO, Any

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from inion.virtual.bench.runtime import LARGE_BYTES, Interpreter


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


class CPython(Interpreter):
    """Runs the firmware in an ordinary Python, for replays."""

    def count_buffers(self, take: Callable[[int], None]) -> None:
        """With a class, since CPython evaluates annotations such as `bytearray | None`."""

        class Counted(bytearray):
            def __init__(self, *arguments: Any) -> None:
                super().__init__(*arguments)
                if len(self) > LARGE_BYTES:
                    take(len(self))

        builtins.bytearray = Counted

    def print_exception(self, error: BaseException, file: IO[str]) -> None:
        frame, line = list(traceback.walk_tb(error.__traceback__))[-1]
        file.write(f'  File "{frame.f_code.co_filename}", line {line}\n{type(error).__name__}: {error}\n')

    def modules(self) -> dict[str, object]:
        """Also defines viper's types, which the kernels use only in annotations."""
        builtins.__dict__.update(ptr8=bytearray, ptr32=list)
        return {
            "micropython": SimpleNamespace(const=lambda value: value, viper=lambda function: function),
            "cryptolib": SimpleNamespace(aes=_Aes),
        }
