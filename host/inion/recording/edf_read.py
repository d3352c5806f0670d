"""EDF, EDF+, BDF and BDF+, read with edfio. Only the EEG signals at one rate are kept."""

import re
import warnings
from collections import Counter
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import edfio
import numpy as np

from inion.errors import InionError
from inion.recording.annotations import ESTIMATED_GAP, GAP, PADDING
from inion.recording.limits import check_rate, check_size
from inion.recording.model import Floats, Gap, Hardware, Marker, Recording
from inion.recording.sites import channel_names, is_other_signal, printable, site, uv_per_unit
from inion.recording.spans import between, gaps_between_rows

File = edfio.Edf | edfio.Bdf
Signal = edfio.EdfSignal | edfio.BdfSignal

EQUIPMENT: dict[str, Hardware] = {"Inion": "inion", "NeuraDock": "neuradock"}
SYNTHETIC = "synthetic"
_RECORD_ONSET = re.compile(rb"[+-]\d+(?:\.\d*)?")
# edfio parses a field when it is asked for, and lets the built-in error out.
_MALFORMED = (ValueError, ArithmeticError, LookupError, UnboundLocalError, StopIteration)


def read_edf(path: Path) -> Recording:
    with path.open("rb") as file:
        header = file.read(256)
    is_bdf = header.startswith(b"\xffBIOSEMI")
    if len(header) < 256 or not (is_bdf or header.startswith(b"0")):
        raise InionError("it does not start with an EDF or BDF header.")
    try:
        signal_count = int(header[252:256])
        if signal_count < 1 or int(header[184:192]) != 256 * (signal_count + 1):
            raise ValueError(f"the header's size does not fit its {signal_count} signals")
        if path.stat().st_size < 256 * (signal_count + 1):
            raise ValueError("the file ends inside its header")
        check_size(1, path.stat().st_size / (3 if is_bdf else 2))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            # Latin-1, because many writers put a micro sign in the unit.
            edf = (edfio.read_bdf if is_bdf else edfio.read_edf)(path, header_encoding="latin-1")
            recording = _convert(edf, 0x1000000 if is_bdf else 0x10000)
    except _MALFORMED as error:
        raise InionError(f"it is not a valid {'BDF' if is_bdf else 'EDF'} file: {str(error)[:200]}.") from error
    found = dict.fromkeys(printable(str(warning.message)).removesuffix(" Updating header.") for warning in caught)
    return replace(recording, notes=(*recording.notes, *found))


def _convert(edf: File, levels: int) -> Recording:
    if not edf.signals:
        raise InionError(f"it holds {len(edf.annotations)} annotations and no signal.")
    signals, notes = _eeg_signals(edf)
    rate_hz, record_samples = round(signals[0].sampling_frequency, 9), signals[0].samples_per_data_record
    check_rate(rate_hz)
    present = edf.num_data_records * record_samples
    if present <= 0:
        raise InionError("it holds no whole data record. Was it copied whole?")
    gaps = _discontinuities(edf, record_samples, rate_hz)
    missing = sum(gap.sample_count for gap in gaps)
    check_size(len(signals), present, missing)

    identification = edf.local_recording_identification.split()
    hardware = EQUIPMENT.get(identification[4] if len(identification) > 4 else "", "unknown")
    data_uv = np.full((len(signals), present + missing), np.nan)
    steps, rails = [], []
    for row, signal in zip(data_uv, signals, strict=True):
        step, zero = _calibration(signal, exact_counts=hardware != "unknown" and signal.digital_min == -levels // 2)
        taken = 0
        for start, stop in between(gaps, len(row)):
            row[start:stop] = (signal.digital[taken : taken + stop - start] - zero) * step
            taken += stop - start
        steps.append(abs(step))
        rails.append(tuple(sorted((count - zero) * step for count in signal.digital_range)))

    markers = [Marker(note.onset, note.text, note.duration or 0.0) for note in edf.annotations]
    data_uv, marked_gaps, markers = _take_out_filler(data_uv, markers, rate_hz)
    return Recording(
        data_uv,
        channel_names(signal.label for signal in signals),
        rate_hz,
        tuple(sorted((*gaps, *marked_gaps), key=lambda gap: gap.start_sample)),
        markers=tuple(markers),
        hardware=hardware,
        step_uv=tuple(steps),
        rails_uv=tuple(rails),
        started_at=_started_at(edf),
        synthetic=SYNTHETIC in identification,
        notes=tuple(notes),
    )


def _eeg_signals(edf: File) -> tuple[list[Signal], list[str]]:
    eeg: list[Signal] = [
        signal
        for signal in edf.signals
        if not is_other_signal(signal.label)
        and (uv_per_unit(signal.physical_dimension) or (site(signal.label) and not signal.physical_dimension))
    ]
    if not eeg:
        found = ", ".join(f"{signal.label!r} in {signal.physical_dimension!r}" for signal in edf.signals[:10])
        raise InionError(f"it has no EEG signal in V, mV, uV or nV. It has: {found}.")
    rates = Counter(signal.sampling_frequency for signal in [s for s in eeg if site(s.label)] or eeg)
    rate_hz = max(rates, key=lambda rate: (rates[rate], rate))
    kept = [signal for signal in eeg if signal.sampling_frequency == rate_hz]
    notes = []
    if others := [f"{printable(s.label)} ({s.sampling_frequency:g} Hz)" for s in edf.signals if s not in kept]:
        notes.append(f"Signals that are not EEG at {rate_hz:g} Hz were left out: {', '.join(others)}.")
    if not all(signal.physical_dimension for signal in kept):
        notes.append("Signals that name no unit were read as microvolts.")
    return kept, notes


def _calibration(signal: Signal, exact_counts: bool) -> tuple[float, float]:
    """Microvolts a count, and the count at zero."""
    (low, high), (low_count, high_count) = signal.physical_range, signal.digital_range
    if low == high or low_count == high_count or not np.isfinite(high - low):
        raise InionError(f"signal {signal.label!r} has an empty physical or digital range, so it has no scale.")
    scale = uv_per_unit(signal.physical_dimension) or 1.0
    if exact_counts and low == -high and low_count == -(2**23):
        # The converter's upper rail, one count short of the lower, does not fit in the header's eight characters.
        return scale * low / low_count, 0.0
    step = (high - low) / (high_count - low_count)
    return scale * step, low_count - low / step


def _discontinuities(edf: File, record_samples: int, rate_hz: float) -> tuple[Gap, ...]:
    if not edf.reserved.endswith("+D"):
        return ()
    # edfio says only whether the records are continuous; their onsets open each record of its first annotation signal.
    records = edf._timekeeping_signal.digital.reshape(edf.num_data_records, -1)
    onsets = [_RECORD_ONSET.match(record.tobytes()) for record in records]
    if None in onsets:
        raise InionError(f"data record {onsets.index(None) + 1} of this discontinuous file has no onset.")
    starts = np.array([float(onset[0]) for onset in onsets if onset])
    after = np.diff(np.rint((starts - starts[0]) * rate_hz)) - record_samples
    if (after < 0).any():
        raise InionError(f"data record {(after < 0).argmax() + 2} starts before the one before it ends.")
    check_size(1, len(records) * record_samples, after.sum())
    missing = np.zeros(len(records) * record_samples - 1, np.int64)
    missing[record_samples - 1 :: record_samples] = after
    return gaps_between_rows(missing, 1)


def _take_out_filler(data_uv: Floats, markers: list[Marker], rate_hz: float) -> tuple[Floats, list[Gap], list[Marker]]:
    """Spans annotated as never acquired become gaps again, if they hold filler and not signal."""
    gaps, kept = [], []
    for marker in markers:
        start, stop = round(marker.onset_s * rate_hz), round((marker.onset_s + marker.duration_s) * rate_hz)
        span = data_uv[:, max(start, 0) : max(stop, 0)]
        if marker.text not in (GAP, ESTIMATED_GAP, PADDING) or start < 0 or not span.size or np.ptp(span, 1).any():
            kept.append(marker)
        elif marker.text == PADDING and start > 0 and stop >= data_uv.shape[1]:
            data_uv = data_uv[:, :start]
        else:
            span[:] = np.nan
            gaps.append(Gap(start, span.shape[1], marker.text == ESTIMATED_GAP))
    return data_uv, gaps, kept


def _started_at(edf: File) -> datetime | None:
    try:
        return edf.startdatetime
    except ValueError:  # Anonymised, or not a date.
        return None
