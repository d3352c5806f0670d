"""Power-up, and the loop that serves the host. Sampling runs from the chip's interrupt, whatever the loop does."""

import identity
import machine
from micropython import const

from . import memory, panel
from .ads1299 import Ads1299
from .diagnosis import Diagnosis
from .messages import Messages
from .power import CPU_HZ, Power
from .radio import Radio
from .sampler import Sampler
from .selftest import BAD_REGISTERS, NO_ACCELEROMETER, NO_CHIP, NO_SAMPLES, SelfTest
from .session import Session
from .trial import Trial
from .usb import Usb

TYPE_CHECKING = const(0)
if TYPE_CHECKING:
    from collections.abc import Callable

_WATCHDOG_MS = const(5000)
_AT_THE_PROMPT_MS = const(3_600_000)
# A longer wait would refill the Bluetooth stack too seldom at a small MTU.
_LOOP_MS = const(10)
_STANDBY_LOOP_MS = const(100)


def run(on_proven: "Callable[[], None] | None" = None, must_pass: bool = False) -> None:
    """Never returns. After an exception the board is left at its prompt, and the watchdog restarts it.

    An update calls `on_proven` once it has passed its self-test and sampled. If it `must_pass`, failing raises.
    """
    machine.freq(CPU_HZ)
    watchdog = machine.WDT(timeout=_WATCHDOG_MS)
    diagnosis = Diagnosis()
    sampler = None
    try:
        radio = Radio(identity.NAME, diagnosis)  # first, as the stack takes its memory from what Python has not
        chip = Ads1299()
        sampler = Sampler(chip)
        _serve(chip, sampler, radio, diagnosis, watchdog, on_proven and Trial(on_proven, must_pass))
    except KeyboardInterrupt:
        # Ctrl-C, as `inion flash` sends. The watchdog cannot be stopped, and must not cut an update short.
        machine.WDT(timeout=_AT_THE_PROMPT_MS)
        raise
    except Exception as error:
        diagnosis.note(error)
        diagnosis.keep_for_next_boot()
        raise
    finally:
        # Left alone, the chip would go on driving its currents with nothing watching.
        if sampler is not None and sampler.running:
            sampler.stop()


def _serve(
    chip: Ads1299, sampler: Sampler, radio: Radio, diagnosis: Diagnosis, watchdog: machine.WDT, trial: Trial | None
) -> None:
    lights = panel.Panel()
    watchdog.feed()
    # The accelerometer turns on during the self-test, and so has a reading for the first frame.
    lacks_accelerometer = sampler.accelerometer and not sampler.accelerometer.start()
    test = SelfTest(chip)
    if lacks_accelerometer:
        test.failures |= NO_ACCELEROMETER
    watchdog.feed()
    usb = Usb(identity.NAME)
    messages = Messages(identity.KEY, sampler, test, diagnosis)
    session = Session(identity.KEY, sampler, messages, radio, usb, diagnosis)
    power = Power(chip, sampler, radio, diagnosis)
    sampler.allocate()
    diagnosis.free_bytes = memory.bluetooth_bytes()
    # A headset that failed its test still advertises, so that `inion doctor` can say why.
    if not test.failures & (NO_CHIP | NO_SAMPLES | BAD_REGISTERS) and not sampler.start():
        test.failures |= BAD_REGISTERS
    radio.poll()
    print("inion: free bytes", diagnosis.free_bytes, "frames", sampler.capacity, "radio", int(radio.working))
    print("inion:", identity.NAME, "is running; self-test", test.failures)
    while True:
        watchdog.feed()
        if power.standby and session.connected:
            power.wake()
        try:
            session.listen()
        except Exception as error:
            radio.failure = error  # the host starts over, and the ring is kept
            usb.disconnect()
        session.send(lights.battery_mv)
        if test.failures:
            pattern = panel.FAILED
        elif power.standby:
            pattern = panel.DARK
        else:
            pattern = panel.STREAMING if session.open else panel.WAITING
        if lights.show(pattern):
            power.check(session.open, lights.battery_mv)
            if trial and trial.is_over(test, sampler, radio, diagnosis):
                trial = None
        usb.wait(_STANDBY_LOOP_MS if power.standby else _LOOP_MS)
