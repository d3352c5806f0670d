"""What a headset says of its own health, in sentences for `doctor` and a recording's notes."""

from inion.link.wire import Details
from inion.recording.signal import MadeBy
from inion.recording.sites import printable

# A lithium polymer cell has about a tenth of its charge left.
LOW_BATTERY_V = 3.6
LOW_BATTERY = f"The headset's battery is under {LOW_BATTERY_V} V. It will stop by itself when the battery is flat."
FLAT_BATTERY = "The headset stopped, because its battery is flat. Charge it, off the head."
OLD_FIRMWARE = "The headset has firmware 1, which this Inion cannot use. Flash it again with `inion flash`."
SLOW_RADIO = "The link is too slow for the stream. Move closer, turn off other radios, or try another adapter."
SLOW_PORT = "The serial port is too slow for the stream, as it carries 11 kB/s at most. Use the radio."
UNREADABLE = (
    "The headset's messages arrive whole and signed, but this Inion cannot read them. The link is not at fault. "
    "If its firmware was changed, compare that with docs/protocol.md. Otherwise run `inion flash`."
)
# `machine.reset_cause()`. The ESP32 reports a brown-out as a power-on, and a crash of its system as a hard reset.
_RESET_CAUSES = {
    1: "power-on, or a dip in its supply",
    2: "a hard reset",
    3: "its watchdog",
    4: "waking from deep sleep",
    5: "a soft reset",
}


def wrong_frame_size(sent_bytes: int, described_bytes: int) -> str:
    return (
        f"The headset's frames hold {sent_bytes} bytes, but the channels and flags that it describes take "
        f"{described_bytes}. The link is not at fault. If you added a flag to its firmware, name it in FLAGS in "
        "kernels.py. Then flash it again."
    )


def small_mtu(mtu: int) -> str:
    return f"This link's MTU of {mtu} is too small for the headset's frames. Use an adapter of Bluetooth 4.2 or later."


def made_by_summary(made_by: MadeBy) -> str:
    """The unit, its firmware and its board file, as far as they are known."""
    serial = f" (serial number {made_by.serial_number})" if made_by.serial_number else ""
    build = f" (hash {made_by.firmware_hash})" if made_by.firmware_hash else ""
    board = f" and the board file {made_by.board_file}" if made_by.board_file else ""
    return f"It was made by {made_by.unit or 'a headset'}{serial}, with firmware {made_by.firmware}{build}{board}."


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
