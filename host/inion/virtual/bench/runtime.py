"""What the stand-ins need of the Python that runs them, and the ESP32-S3's heap as the firmware sees it."""

import builtins
import sys

# What the Bluetooth stack takes of ESP-IDF's heap as it starts, by users' reports.
_BLUETOOTH_BYTES = 60_000
# Python's heap starts at this size. The firmware's code and small objects leave about 27 kB of it free.
_PYTHON_BYTES = 64_000
_FIRMWARE_BYTES = 37_000
# Buffers over this size are counted one by one.
LARGE_BYTES = 4096


class Module:
    """Anything with attributes can be imported once it is in `sys.modules`."""

    def __init__(self, **names: object) -> None:
        for name, value in names.items():
            setattr(self, name, value)


class Interpreter:
    """What differs between the two Pythons. As it stands, it suits MicroPython with its heap unlocked."""

    def modules(self) -> dict:
        return {}

    def count_buffers(self, take) -> None:
        """From now on, call `take` with the size of each large bytearray before it is made."""
        make = bytearray

        def counted(source=0):
            if isinstance(source, int) and source > LARGE_BYTES:
                take(source)
            return make(source)

        builtins.bytearray = counted

    def print_exception(self, error: BaseException, file) -> None:
        sys.print_exception(error, file)  # pyright: ignore[reportAttributeAccessIssue]

    def guarded(self, function):
        """Wraps the firmware's interrupt handler."""
        return function

    def leave_firmware(self) -> bool:
        """A stand-in calls this before it allocates, as the real driver's memory is not on Python's heap."""
        return False

    def enter_firmware(self, was_locked: bool) -> None:
        """And then this, with what `leave_firmware` returned."""

    def before_main(self) -> None:
        """Called at each boot, once the firmware can be imported."""


class Heap:
    """Stands in for `gc` and `esp32.idf_heap_info`: Python's heap, and the block of ESP-IDF's that it grows out of.

    `block_bytes` is the size of that block once Bluetooth has started. The growth is that of MicroPython's py/gc.c.
    """

    def __init__(self, block_bytes: int) -> None:
        self._block_bytes = block_bytes
        self.power_on()

    def power_on(self) -> None:
        self.bluetooth_on = False
        self._python_bytes = _PYTHON_BYTES
        self._used_bytes = _FIRMWARE_BYTES

    def free_block_bytes(self) -> int:
        grown_bytes = self._python_bytes - _PYTHON_BYTES
        return self._block_bytes + (0 if self.bluetooth_on else _BLUETOOTH_BYTES) - grown_bytes

    def take(self, size_bytes: int) -> None:
        if size_bytes > self._python_bytes - self._used_bytes:
            needed_bytes = size_bytes + max(2048, size_bytes * 13 // 512)
            if needed_bytes > self.free_block_bytes():
                raise MemoryError("memory allocation failed")
            self._python_bytes += min(self.free_block_bytes(), max(self._python_bytes, needed_bytes))
            size_bytes = needed_bytes
        self._used_bytes += size_bytes

    def collect(self) -> None:
        pass

    def mem_alloc(self) -> int:
        return self._used_bytes

    def mem_free(self) -> int:
        """As on the board, it counts what Python could still take from ESP-IDF."""
        return self._python_bytes - self._used_bytes + self.free_block_bytes()

    def idf_heap_info(self, _capabilities: int) -> list:
        """Each region's size, free bytes, largest free block and least free bytes. The small one is the RTC's."""
        free_bytes = self.free_block_bytes()
        return [(8152, 7772, 7680, 7772), (300_000, free_bytes, free_bytes, free_bytes)]
