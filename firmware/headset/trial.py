"""What new firmware must show before main.py lets go of the old."""

from time import ticks_diff, ticks_ms

import board
from micropython import const

from .diagnosis import Diagnosis
from .messages import Messages
from .radio import Radio
from .sampler import FRAME_SAMPLES, Sampler
from .selftest import SelfTest

TYPE_CHECKING = const(0)
if TYPE_CHECKING:
    from collections.abc import Callable

# The self-test takes 3 s of this. A second of sound samples and a working radio must have come by then.
_PATIENCE_MS = const(12_000)


class Trial:
    """Firmware that `must_pass` raises if it fails. Any other is all that the board has, so it runs on unproven."""

    def __init__(self, on_proven: "Callable[[], None]", must_pass: bool) -> None:
        self._on_proven = on_proven
        self._must_pass = must_pass
        self._started_ms = ticks_ms()

    def is_over(self, test: SelfTest, sampler: Sampler, radio: Radio, diagnosis: Diagnosis) -> bool:
        """Call it a few times a second."""
        has_sampled = sampler.frame * FRAME_SAMPLES - sampler.missed >= board.RATE_HZ
        if test.failures:
            return self._fail(f"self-test {test.failures}")
        if has_sampled and radio.working:
            _rehearse(Messages(bytes(16), sampler, test, diagnosis))
            self._on_proven()
            return True
        if ticks_diff(ticks_ms(), self._started_ms) > _PATIENCE_MS:
            return self._fail("Bluetooth does not start" if has_sampled else "no samples come")
        return False

    def _fail(self, reason: str) -> bool:
        if self._must_pass:
            raise RuntimeError(reason)
        print("inion: the update is unproven:", reason)
        return True


def _rehearse(messages: Messages) -> None:
    """Make every message once, so that a mistake in one shows before a computer connects."""
    messages.challenge(bytes(8), bytes(8))
    messages.description_parts()
    messages.details(0)
    messages.status(0, 0, 0, 0, 0, 0)
    messages.frame(0)
