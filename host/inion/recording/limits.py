"""How large a recording may be. Readers ask before they allocate."""

from inion.errors import InionError

# 24 hours of the headset are 151 million values, and 1.9 GB as NeuraDock text.
MAX_VALUES = 2**30
MAX_FILE_BYTES = 2**34
MAX_CHANNELS = 1024
MAX_RATE_HZ = 100_000.0
# Gaps take memory but no room in a file, so a wrong clock could otherwise make a small file huge.
# This many values are five hours of the headset; longer recordings may miss ten times what they hold.
_FREE_GAP_VALUES = 2**25


def check_size(channel_count: int, sample_count: float, missing_count: float = 0) -> None:
    if channel_count > MAX_CHANNELS:
        raise InionError(f"it has {channel_count} channels, and the limit is {MAX_CHANNELS}.", "too_large")
    if channel_count * missing_count > _FREE_GAP_VALUES + 10 * channel_count * sample_count:
        raise InionError(
            f"its times imply {missing_count:,.0f} missing samples beside {sample_count:,.0f} present. "
            "Check its clock, or split it at the break.",
            "too_large",
        )
    if (values := channel_count * (sample_count + missing_count)) > MAX_VALUES:
        raise InionError(f"it holds {values:,.0f} values, and the limit is {MAX_VALUES:,}. Split it.", "too_large")


def check_rate(rate_hz: float) -> None:
    if not 1 <= rate_hz <= MAX_RATE_HZ:
        raise InionError(f"its sampling rate is {rate_hz:g} Hz, which is not from 1 to {MAX_RATE_HZ:,.0f} Hz.")
