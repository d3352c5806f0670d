"""EDF, EDF+, BDF and BDF+, read with edfio. Only the EEG signals at one rate are kept."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inion.errors import InionError
from inion.formats.edf.events import (
    annotation_bytes,
    label_of,
    read_annotations,
    read_triggers,
    trigger_codes,
    trigger_signal,
)
from inion.formats.edf.records import DataRecords, EdfChannel, EdfFile, find_records
from inion.formats.origin import infer_unit
from inion.plural import counted
from inion.recording.annotations import take_out_filler
from inion.recording.layout import Layout
from inion.recording.limits import check_rate, check_size
from inion.recording.model import Floats, Gap, Recording
from inion.recording.signal import Hardware
from inion.recording.sites import is_other_signal, printable, site, uv_per_unit
from inion.recording.spans import SampleBuffer, gaps_in

EQUIPMENT: dict[str, Hardware] = {"Inion": "inion", "NeuraDock": "neuradock"}
SYNTHETIC = "synthetic"
# A header should be ASCII. These are the other bytes that writers put for the micro of µV, read as Latin-1.
_MICRO_VOLTS = ("\xc2\xb5V", "\xce\xbcV", "\x83\xcaV", "\xe6V")
_NO_UNIT = ("", "-", "?", "n/a", "na", "none", "unknown")
# edfio parses a field when it is asked for, and lets the built-in error out.
_MALFORMED = (ValueError, ArithmeticError, LookupError, UnboundLocalError, StopIteration)


class _Contents(NamedTuple):
    """What the data records hold."""

    samples_uv: SampleBuffer
    annotations: list[list[bytes]]
    trigger_codes: NDArray[np.int32]
    invented: NDArray[np.bool_]


def read_edf(path: Path, layout: Layout) -> Recording:
    """A header that breaks the standard harmlessly is read, with a note."""
    try:
        records = find_records(path)
        check_size(1, path.stat().st_size / records.value_bytes)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            recording = _convert(records, layout)
    except _MALFORMED as error:
        raise InionError(f"it is not a valid {path.suffix[1:].upper()} file: {str(error)[:200]}.") from error
    found = dict.fromkeys(printable(str(warning.message)) for warning in caught)
    return replace(recording, notes=(*recording.notes, *records.notes, *found))


def _read_contents(
    records: DataRecords, edf: EdfFile, scales: dict[EdfChannel, tuple[float, float]], trigger: EdfChannel | None
) -> _Contents:
    """`edf` is the file's first part, and the signals are its own. `scales` has each EEG signal's calibration."""
    places = [edf.signals.index(signal) for signal in scales]
    record_samples = edf.signals[places[0]].samples_per_data_record
    steps_uv, zeros = np.array(list(scales.values())).T[:, :, None]
    samples_uv = SampleBuffer(len(places), records.count * record_samples)
    annotations, codes, invented = [], [np.zeros(0, np.int32)], []
    for part in records.parts():
        signals = part.signals
        samples_uv.add((np.array([signals[at].digital for at in places]) - zeros) * steps_uv)
        annotations += annotation_bytes(part)
        invented.append(_invented_samples(part, record_samples))
        if trigger is not None:
            codes.append(trigger_codes(signals[edf.signals.index(trigger)]))
    return _Contents(samples_uv, annotations, np.concatenate(codes), np.concatenate(invented))


def _convert(records: DataRecords, layout: Layout) -> Recording:
    edf = next(records.parts())
    if not edf.signals:
        raise InionError(f"it holds {len(edf.annotations)} annotations and no signal.")
    trigger = trigger_signal(edf, layout.marker_column)
    signals, channels, notes = _eeg_signals(edf, trigger, layout)
    rate_hz, record_samples = round(signals[0].sampling_frequency, 9), signals[0].samples_per_data_record
    check_rate(rate_hz)
    if not records.count:
        raise InionError("it holds no whole data record. Was it copied whole?")
    check_size(len(signals), records.count * record_samples)

    identification = edf.local_recording_identification.split()
    hardware = EQUIPMENT.get(identification[4] if len(identification) > 4 else "", "unknown")
    lowest_count = -(256**records.value_bytes) // 2
    scales, steps, rails = {}, [], []
    for signal in signals:
        exact_counts = hardware != "unknown" and signal.digital_min == lowest_count
        step, zero = _calibration(signal, layout.uv_per_unit or uv_per_unit(_unit(signal)) or 1.0, exact_counts)
        scales[signal] = step, zero
        steps.append(abs(step))
        rails.append(tuple(sorted((count - zero) * step for count in signal.digital_range)))
    contents = _read_contents(records, edf, scales, trigger)

    onsets_s, markers, unread = read_annotations(contents.annotations)
    notes += unread
    if edf.reserved.startswith(("EDF+D", "BDF+D")):
        gaps = _discontinuities(onsets_s, record_samples, rate_hz)
    else:
        gaps, stated_s, onsets_s = (), onsets_s, np.arange(len(onsets_s)) * record_samples / rate_hz
        if (np.abs(stated_s - onsets_s) > edf.data_record_duration / 2).any():
            notes.append("It is marked as continuous and was read so, but the onsets of its data records jump.")
    if trigger is not None and (triggers := read_triggers(trigger, contents.trigger_codes, onsets_s)):
        markers = sorted(markers + triggers, key=lambda marker: marker.onset_s)
        notes.append(f"{counted(len(triggers), 'trigger')} in the {label_of(trigger)} signal became markers.")
    data_uv = contents.samples_uv.lay_out(gaps)

    named = [uv_per_unit(_unit(signal)) for signal in signals]
    if layout.unit is None and not all(named):
        scale, inferred = (1.0, []) if any(named) else infer_unit(data_uv, rate_hz)
        notes += inferred or ["Signals that name no unit were read as microvolts."]
        data_uv *= scale
        steps, rails = [step * scale for step in steps], [(low * scale, high * scale) for low, high in rails]

    invented = contents.invented
    if invented.any() and not gaps:
        data_uv[:, invented] = np.nan
        gaps = gaps_in(data_uv)
        notes.append(f"{counted(int(invented.sum()), 'sample')} that the file marks as interpolated became gaps.")
    data_uv, filled, markers = take_out_filler(data_uv, markers, rate_hz)
    return Recording(
        data_uv,
        channels,
        rate_hz,
        tuple(sorted((*gaps, *filled), key=lambda gap: gap.start_sample)),
        markers=tuple(markers),
        hardware=hardware,
        step_uv=tuple(steps),
        rails_uv=tuple(rails),
        started_at=_started_at(edf),
        synthetic=SYNTHETIC in identification,
        notes=tuple(notes),
    )


def _unit(signal: EdfChannel) -> str:
    unit = signal.physical_dimension.strip("\0 ")
    return "uV" if unit in _MICRO_VOLTS else unit


def _invented_samples(edf: EdfFile, record_samples: int) -> NDArray[np.bool_]:
    """Emotiv fills each loss, and says where in a signal of its own."""
    for signal in edf.signals:
        if label_of(signal).lower() == "interpolated" and signal.samples_per_data_record == record_samples:
            return signal.data > 0.5
    return np.zeros(0, bool)


def _has_scale(signal: EdfChannel) -> bool:
    (low, high), (low_count, high_count) = signal.physical_range, signal.digital_range
    return low != high and low_count != high_count and bool(np.isfinite(high - low))


def _likely_eeg(signals: Sequence[EdfChannel], usable: list[int]) -> list[int]:
    """Those in volts or at a site. Failing any, those that name no unit. Of these, the ones at the commonest rate."""
    unnamed = [at for at in usable if _unit(signals[at]).lower() in _NO_UNIT]
    at_sites = {at for at in usable if site(label_of(signals[at]))}
    eeg = [at for at in usable if uv_per_unit(_unit(signals[at])) or (at in at_sites and at in unnamed)] or unnamed
    rates = Counter(signals[at].sampling_frequency for at in [at for at in eeg if at in at_sites] or eeg)
    rate_hz = max(rates, key=lambda rate: (rates[rate], rate), default=None)
    return [at for at in eeg if signals[at].sampling_frequency == rate_hz]


def _eeg_signals(
    edf: EdfFile, trigger: EdfChannel | None, layout: Layout
) -> tuple[list[EdfChannel], tuple[str, ...], list[str]]:
    """The signals to read, their channel names, and notes."""
    signals, labels = edf.signals, [label_of(signal) for signal in edf.signals]
    unscaled = [at for at, signal in enumerate(signals) if not _has_scale(signal)]
    measured = [at for at, signal in enumerate(signals) if signal is not trigger and at not in unscaled]
    usable = [at for at in measured if not is_other_signal(labels[at])]
    eeg = _likely_eeg(signals, usable) or (usable if layout.unit else [])
    picked = layout.pick(labels, eeg, measured, range(len(signals)))
    if unscaled and (not picked or picked.keys() & unscaled):
        label = labels[min(picked.keys() & unscaled or unscaled)]
        raise InionError(f"signal {label!r} has an empty physical or digital range, so it has no scale.")
    if not picked:
        found = ", ".join(f"{signal.label!r} in {signal.physical_dimension!r}" for signal in signals[:10])
        raise InionError(f"it has no EEG signal in V, mV, uV or nV. It has: {found}. See --channels and --unit.")
    kept = [signals[at] for at in picked]
    rate_hz = kept[0].sampling_frequency
    if odd := [label_of(signal) for signal in kept if signal.sampling_frequency != rate_hz]:
        raise InionError(f"{', '.join(odd)} and {label_of(kept[0])} differ in rate. Leave some out with --channels.")

    notes = layout.naming_notes(labels, picked)
    left_out = [signal for at, signal in enumerate(signals) if at not in picked and at not in unscaled]
    if others := [f"{label_of(s)} ({s.sampling_frequency:g} Hz, {_unit(s)!r})" for s in left_out]:
        notes.append(f"Signals that are not EEG in volts at {rate_hz:g} Hz were left out: {', '.join(others)}.")
    if unscaled:
        names = ", ".join(repr(labels[at]) for at in unscaled)
        notes.append(f"Signals with an empty physical or digital range have no scale, and were left out: {names}.")
    return kept, tuple(picked.values()), notes


def _calibration(signal: EdfChannel, scale: float, exact_counts: bool) -> tuple[float, float]:
    """Microvolts a count, and the count at zero. `scale` is microvolts in the signal's unit."""
    (low, high), (low_count, high_count) = signal.physical_range, signal.digital_range
    if exact_counts and low == -high and low_count == -(2**23):
        # The converter's upper rail, one count short of the lower, does not fit in the header's eight characters.
        return scale * low / low_count, 0.0
    step = (high - low) / (high_count - low_count)
    return scale * step, low_count - low / step


def _discontinuities(onsets_s: Floats, record_samples: int, rate_hz: float) -> tuple[Gap, ...]:
    if np.isnan(onsets_s).any():
        raise InionError(f"data record {np.isnan(onsets_s).argmax() + 1} of this discontinuous file has no onset.")
    late = np.diff(onsets_s) * rate_hz - record_samples
    if (late <= -1).any():
        raise InionError(f"data record {(late <= -1).argmax() + 2} starts before the one before it ends.")
    present = len(onsets_s) * record_samples
    check_size(1, present, late.sum())
    # Onsets from a real clock stray by part of a sample, which is no gap. Each stretch starts at its own onset.
    firsts = np.flatnonzero(late > 0.5) + 1
    missing_before = np.maximum.accumulate(np.append(0, np.rint(onsets_s[firsts] * rate_hz) - firsts * record_samples))
    starts, counts = firsts * record_samples + missing_before[:-1], np.diff(missing_before)
    return tuple(Gap(int(start), int(count)) for start, count in zip(starts, counts, strict=True) if count)


def _started_at(edf: EdfFile) -> datetime | None:
    try:
        return edf.startdatetime
    except _MALFORMED:  # Anonymised, or not a date.
        return None
