"""What the headset can say of its own health, so that a failure in the field has a cause."""

import sys
from io import StringIO

import machine
from micropython import const

FIRMWARE_VERSION = "3.0"
EXCEPTION_BYTES = const(96)


class Diagnosis:
    """`changed` is set when there is news for the host."""

    def __init__(self) -> None:
        self.reset_cause = machine.reset_cause()
        self.free_bytes = 0
        self.battery_flat = False
        self.changed = False
        # The clock's memory outlives every reset but a loss of power, and writing it does not stop sampling.
        self._memory = machine.RTC()
        self.last_exception = bytes(self._memory.memory())[:EXCEPTION_BYTES]
        self._memory.memory(b"")

    def note(self, error: BaseException) -> None:
        """Keep the exception's text and where it was raised."""
        try:
            text = StringIO()
            sys.print_exception(error, text)  # pyright: ignore[reportArgumentType]
            lines = text.getvalue().strip().split("\n")  # pyright: ignore[reportAttributeAccessIssue]
            place = lines[-2].split("/")[-1].replace('"', "") if len(lines) > 1 else ""
            self.last_exception = (lines[-1] + " at " + place).encode()[:EXCEPTION_BYTES]
        except MemoryError:
            self.last_exception = b"MemoryError"
        self.changed = True

    def keep_for_next_boot(self) -> None:
        self._memory.memory(self.last_exception)
