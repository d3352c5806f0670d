"""Power-up, and the loop that serves the radio. Sampling runs from the chip's interrupt, whatever the loop does."""

import gc
from time import sleep_ms

import identity
import machine
from micropython import const

from . import panel
from .ads1299 import Ads1299
from .messages import Messages
from .radio import Radio
from .sampler import Sampler
from .selftest import NO_CHIP, SelfTest
from .session import Session

_CPU_HZ = const(240_000_000)
_WATCHDOG_MS = const(5000)
_AT_THE_PROMPT_MS = const(3_600_000)
# The ESP32 spins through a sleep of one FreeRTOS tick or less, serving interrupts. A longer one would save power, but
# would refill the stack too seldom at a small MTU.
_LOOP_MS = const(10)


def run() -> None:
    """Never returns. After an exception the board is left at its prompt, and the watchdog restarts it."""
    machine.freq(_CPU_HZ)
    watchdog = machine.WDT(timeout=_WATCHDOG_MS)
    sampler = None
    try:
        chip = Ads1299()
        sampler = Sampler(chip)  # first, while the heap has room for the ring in one piece
        _serve(chip, sampler, watchdog)
    except KeyboardInterrupt:
        # Ctrl-C, as `inion flash` sends. The watchdog cannot be stopped, and must not cut an update short.
        machine.WDT(timeout=_AT_THE_PROMPT_MS)
        if sampler is not None:
            sampler.stop()
        raise


def _serve(chip: Ads1299, sampler: Sampler, watchdog: machine.WDT) -> None:
    lights = panel.Panel()
    test = SelfTest(chip)
    watchdog.feed()
    messages = Messages(identity.KEY, sampler, test)
    radio = Radio(identity.NAME, messages.lengths)
    session = Session(identity.KEY, sampler, messages, radio)
    gc.collect()
    # A headset that failed its test still advertises, so that `inion doctor` can say why.
    if not test.failures & NO_CHIP:
        sampler.start()
    radio.advertise()
    print("inion:", identity.NAME, "is running; self-test", test.failures)
    while True:
        watchdog.feed()
        session.listen()
        session.send(lights.battery_mv)
        lights.show(panel.FAILED if test.failures else panel.STREAMING if session.open else panel.WAITING)
        sleep_ms(_LOOP_MS)
