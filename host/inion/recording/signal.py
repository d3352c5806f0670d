"""The one description of a signal, which goes with every header, block and recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Hardware = Literal["inion", "neuradock", "unknown"]
# Where a stream's samples come from: an amplifier as it takes them, a file that is played, or a computed wearer.
SampleOrigin = Literal["live", "replay", "virtual", "unknown"]

HEADSET_CHANNELS = ("CP5", "CP6", "PO3", "PO4", "O1", "Oz", "O2")
HEADSET_RATE_HZ = 250.0
# The ends of an ADS1299's 24-bit range.
LOWEST_COUNT, HIGHEST_COUNT = -(2**23), 2**23 - 1


def uv_per_count(gain: int = 24) -> float:
    """One step of an ADS1299 on its 4.5 V reference."""
    return 4.5e6 / gain / 2**23


@dataclass(frozen=True)
class Signal:
    """What a source or a file says of its samples."""

    channels: tuple[str, ...]
    rate_hz: float
    # The amplifier that made the signal, which chooses the quality limits. A replay keeps its source's.
    hardware: Hardware = "unknown"
    # For each channel, the size of a count. None where the samples are floats.
    step_uv: tuple[float, ...] | None = None
    # For each channel, the lowest and the highest value that the amplifier can give. None where they are unknown.
    rails_uv: tuple[tuple[float, float], ...] | None = None


@dataclass(frozen=True)
class MadeBy:
    """The headset that made a recording. What it did not say is None."""

    unit: str | None
    firmware: str
    serial_number: str | None = None
    firmware_hash: str | None = None
    # The board file's name, and its settings as the text of one.
    board_file: str | None = None
    board: str | None = None


def ads1299_signal(
    channels: tuple[str, ...] = HEADSET_CHANNELS,
    gain: int | Sequence[int] = 24,
    hardware: Hardware = "inion",
    rate_hz: float = HEADSET_RATE_HZ,
) -> Signal:
    """The signal of an ADS1299 at one gain, or at one for each channel. By default, the headset's as it ships."""
    steps_uv = tuple(map(uv_per_count, [gain] * len(channels) if isinstance(gain, int) else gain))
    rails_uv = tuple((LOWEST_COUNT * step_uv, HIGHEST_COUNT * step_uv) for step_uv in steps_uv)
    return Signal(channels, rate_hz, hardware, steps_uv, rails_uv)


HEADSET_SIGNAL = ads1299_signal()
