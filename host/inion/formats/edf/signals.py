"""What an EDF or BDF header says of its signals: which are EEG, their scales, and the filters that they have had."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from inion.errors import InionError
from inion.formats.edf.events import header_text, label_of
from inion.formats.edf.records import EdfChannel
from inion.recording.auxiliary import KINDS
from inion.recording.exchange.selection import Offered, SignalSelection, kind_or_misc, select
from inion.recording.layout import Layout
from inion.recording.sites import is_other_signal, site, uv_per_unit

_NO_UNIT = ("", "-", "?", "n/a", "na", "none", "unknown")
# As in "HP:0.1Hz LP:75Hz N:50Hz", from the EDF+ specification. A high-pass may be given as a time constant.
_FILTER = re.compile(r"\b(HP|LP)F?\s*[:=]?\s*(\d*[.,]?\d+)\s*(khz|hz|s)?", re.IGNORECASE)


def unit_of(signal: EdfChannel) -> str:
    return header_text(signal.physical_dimension)


def select_signals(signals: Sequence[EdfChannel], layout: Layout, read_otherwise: Sequence[int]) -> SignalSelection:
    """The EEG signals at one rate, and the auxiliary ones at any."""
    labels = [label_of(signal) for signal in signals]
    unscaled = [at for at, signal in enumerate(signals) if not _has_scale(signal)]
    measured = [at for at in range(len(signals)) if at not in read_otherwise and at not in unscaled]
    usable = [at for at in measured if not is_other_signal(labels[at]) and signals[at].transducer_type not in KINDS]
    eeg = _likely_eeg(signals, usable) or (usable if layout.unit else [])
    picked, _ = layout.pick(labels, eeg, measured, range(len(signals)))
    if unscaled and (not picked or picked.keys() & unscaled):
        label = labels[min(picked.keys() & unscaled or unscaled)]
        raise InionError(f"signal {label!r} has an empty physical or digital range, so it has no scale.")
    if not picked:
        found = ", ".join(f"{signal.label!r} in {signal.physical_dimension!r}" for signal in signals[:10])
        raise InionError(f"it has no EEG signal in V, mV, uV or nV. It has: {found}. See --channels and --unit.")
    offered = [_offered(signal) for signal in signals]
    selection = select(offered, layout, eeg, measured, range(len(signals)), read_otherwise=read_otherwise)
    first, *others = (signals[at] for at in selection.eeg)
    if odd := [label_of(signal) for signal in others if signal.sampling_frequency != first.sampling_frequency]:
        raise InionError(f"{', '.join(odd)} and {label_of(first)} differ in rate. Leave some out with --channels.")
    return selection


def _offered(signal: EdfChannel) -> Offered:
    label, unit = label_of(signal), unit_of(signal)
    if not _has_scale(signal):
        return Offered(label, why_not="an empty physical or digital range gives no scale")
    if signal.transducer_type in KINDS:  # As Inion writes it.
        return Offered(label, unit, signal.transducer_type)
    if site(label):
        return Offered(label, unit, why_not="the rest of the EEG is at another rate or in another unit")
    return Offered(label, unit, kind_or_misc(label))


def _has_scale(signal: EdfChannel) -> bool:
    (low, high), (low_count, high_count) = signal.physical_range, signal.digital_range
    return (
        low != high and low_count != high_count and bool(np.isfinite(high - low)) and signal.samples_per_data_record > 0
    )


def _likely_eeg(signals: Sequence[EdfChannel], usable: list[int]) -> list[int]:
    """Those in volts or at a site. Failing any, those that name no unit. Of these, the ones at the commonest rate."""
    unnamed = [at for at in usable if unit_of(signals[at]).lower() in _NO_UNIT]
    at_sites = {at for at in usable if site(label_of(signals[at]))}
    eeg = [at for at in usable if uv_per_unit(unit_of(signals[at])) or (at in at_sites and at in unnamed)] or unnamed
    rates = Counter(signals[at].sampling_frequency for at in [at for at in eeg if at in at_sites] or eeg)
    rate_hz = max(rates, key=lambda rate: (rates[rate], rate), default=None)
    return [at for at in eeg if signals[at].sampling_frequency == rate_hz]


def calibration(signal: EdfChannel, scale: float, exact_counts: bool) -> tuple[float, float]:
    """Microvolts a count, and the count at zero. `scale` is microvolts in the signal's unit."""
    (low, high), (low_count, high_count) = signal.physical_range, signal.digital_range
    if exact_counts and low == -high and low_count == -(2**23):
        # The converter's upper rail, one count short of the lower, does not fit in the header's eight characters.
        return scale * low / low_count, 0.0
    step = (high - low) / (high_count - low_count)
    return scale * step, low_count - low / step


def pass_band(signals: Sequence[EdfChannel]) -> tuple[float | None, float | None]:
    """The highest high-pass and the lowest low-pass that these signals state, in Hz."""
    found_hz: dict[str, list[float]] = {"hp": [], "lp": []}
    for signal in signals:
        for kind, number, unit in _FILTER.findall(signal.prefiltering.lower()):
            if value := float(number.replace(",", ".")):
                cutoff_hz = 1 / (2 * np.pi * value) if unit == "s" else value * (1000 if unit == "khz" else 1)
                found_hz[kind] += [cutoff_hz] if cutoff_hz < signal.sampling_frequency / 2 else []
    return max(found_hz["hp"], default=None), min(found_hz["lp"], default=None)
