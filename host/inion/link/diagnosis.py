"""What a headset says of its own health, in sentences for `doctor` and a recording's notes."""

from inion.link.wire import Details
from inion.recording.sites import printable

# A lithium polymer cell has about a tenth of its charge left.
LOW_BATTERY_V = 3.6
LOW_BATTERY = f"The headset's battery is under {LOW_BATTERY_V} V. It will stop by itself when the battery is flat."
FLAT_BATTERY = "The headset stopped, because its battery is flat. Charge it, off the head."
OLD_FIRMWARE = "The headset has firmware 1, which this Inion cannot use. Flash it again with `inion flash`."
# `machine.reset_cause()`. The ESP32 reports a brown-out as a power-on, and a crash of its system as a hard reset.
_RESET_CAUSES = {
    1: "power-on, or a dip in its supply",
    2: "a hard reset",
    3: "its watchdog",
    4: "waking from deep sleep",
    5: "a soft reset",
}


def firmware_summary(details: Details) -> str:
    """The versions, the cause of the last start, and the free memory."""
    micropython = ".".join(map(str, details.micropython))
    cause = _RESET_CAUSES.get(details.reset_cause, f"cause {details.reset_cause}")
    return (
        f"The headset has firmware {printable(details.firmware)} on MicroPython {micropython}. It was last started by "
        f"{cause}, with {details.free_bytes // 1000} kB of memory to spare."
    )


def exception_summary(details: Details) -> str | None:
    """None if there has been no exception since power-on."""
    text = printable(details.last_exception.rstrip(b"\0").decode(errors="replace"))
    return f"The headset's last exception was {text}." if text else None
