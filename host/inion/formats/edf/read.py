"""EDF, EDF+, BDF and BDF+, read with edfio."""

import warnings
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inion.errors import InionError
from inion.formats.edf.events import (
    annotation_bytes,
    is_biosemi_status,
    label_of,
    read_annotations,
    read_triggers,
    trigger_codes,
    trigger_signals,
)
from inion.formats.edf.records import DataRecords, EdfChannel, EdfFile, find_records
from inion.formats.edf.signals import calibration, pass_band, select_signals, unit_of
from inion.formats.origin import infer_unit
from inion.plural import counted
from inion.recording.auxiliary import at_length
from inion.recording.events import Assumption, Marker
from inion.recording.exchange.annotations import from_annotations, from_marks
from inion.recording.exchange.selection import SignalSelection
from inion.recording.exchange.triggers import biosemi_restarts, two_levels
from inion.recording.layout import Layout
from inion.recording.limits import check_rate, check_size
from inion.recording.model import Floats, Gap, Recording
from inion.recording.signal import Hardware
from inion.recording.sites import is_interpolation_flag, printable, uv_per_unit
from inion.recording.spans import SampleBuffer

EQUIPMENT: dict[str, Hardware] = {"Inion": "inion", "NeuraDock": "neuradock"}
SYNTHETIC = "synthetic"
# edfio parses a field when it is asked for, and lets the built-in error out.
_MALFORMED = (ValueError, ArithmeticError, LookupError, UnboundLocalError, StopIteration)


class _Contents(NamedTuple):
    """What the data records hold."""

    # The EEG in µV, and under it the auxiliary channels.
    samples: SampleBuffer
    annotations: list[list[bytes]]
    trigger_codes: dict[EdfChannel, NDArray[np.int32]]
    invented_count: int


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


def _convert(records: DataRecords, layout: Layout) -> Recording:
    edf = next(records.parts())
    all_signals = edf.signals  # edfio works this out anew each time.
    if not all_signals:
        raise InionError(f"it holds {len(edf.annotations)} annotations and no signal.")
    triggers = [all_signals.index(signal) for signal in trigger_signals(edf, layout.marker_column)]
    # Emotiv fills each loss, and says where in a signal of its own.
    fill_flags = [at for at, signal in enumerate(all_signals) if is_interpolation_flag(label_of(signal))]
    selection = select_signals(all_signals, layout, triggers + fill_flags)
    signals = [all_signals[at] for at in selection.eeg]
    rate_hz, record_samples = round(signals[0].sampling_frequency, 9), signals[0].samples_per_data_record
    check_rate(rate_hz)
    if not records.count:
        raise InionError("it holds no whole data record. Was it copied whole?")
    check_size(len(signals), records.count * record_samples)

    identification = edf.local_recording_identification.split()
    hardware = EQUIPMENT.get(identification[4] if len(identification) > 4 else "", "unknown")
    scales = [_scale(signal, layout, hardware, records.value_bytes) for signal in signals]
    contents = _read_contents(records, edf, selection, scales, triggers, fill_flags)

    onsets_s, markers, unread = read_annotations(contents.annotations)
    notes, gaps = [], ()
    if edf.reserved.startswith(("EDF+D", "BDF+D")) or _pauses(onsets_s, edf.data_record_duration):
        gaps = _discontinuities(onsets_s, record_samples, rate_hz)
    else:
        stated_s, onsets_s = onsets_s, np.arange(len(onsets_s)) * record_samples / rate_hz
        if (np.abs(stated_s - onsets_s) > edf.data_record_duration / 2).any():
            notes.append("It is marked as continuous and was read so, but the onsets of its data records go back.")
    breaks = []
    for trigger, codes in contents.trigger_codes.items():
        found = _trigger_markers(trigger, codes, onsets_s, is_stated=layout.marker_column is not None)
        if found:
            markers = sorted(markers + found, key=lambda marker: marker.onset_s)
            notes.append(f"{counted(len(found), 'trigger')} in the {label_of(trigger)} signal became markers.")
        if is_biosemi_status(trigger) and not gaps:
            breaks = [at * record_samples // trigger.samples_per_data_record for at in biosemi_restarts(codes)]
    if contents.invented_count:
        notes.append(f"{counted(contents.invented_count, 'sample')} that the file marks as interpolated became gaps.")
    if faster := [
        label_of(all_signals[at]) for at in selection.auxiliary if all_signals[at].sampling_frequency > rate_hz
    ]:
        notes.append(f"Auxiliary channels were averaged down to the EEG's {rate_hz:g} Hz: {', '.join(faster)}.")

    data_uv, auxiliary = np.split(contents.samples.lay_out(gaps), [len(signals)])
    unit_uv, assumed = _missing_unit(signals, data_uv, rate_hz) if layout.unit is None else (1.0, [])
    if unit_uv != 1:
        data_uv *= unit_uv
    high_pass_hz, low_pass_hz = pass_band(signals)
    fields = selection.fields(
        data_uv,
        rate_hz,
        auxiliary,
        markers=markers,
        breaks=breaks,
        hardware=hardware,
        step_uv=tuple(abs(step) * unit_uv for step, _ in scales),
        rails_uv=tuple(
            tuple(sorted((count - zero) * step * unit_uv for count in signal.digital_range))
            for signal, (step, zero) in zip(signals, scales, strict=True)
        ),
        started_at=_started_at(edf),
        synthetic=SYNTHETIC in identification,
        high_pass_hz=high_pass_hz,
        low_pass_hz=low_pass_hz,
        notes=notes,
        assumed=[*assumed, *from_marks(identification)],
        unused=unread,
    )
    recording = Recording(**fields)
    return from_annotations(recording)


def _scale(signal: EdfChannel, layout: Layout, hardware: Hardware, value_bytes: int) -> tuple[float, float]:
    exact_counts = hardware != "unknown" and signal.digital_min == -(256**value_bytes) // 2
    return calibration(signal, layout.uv_per_unit or uv_per_unit(unit_of(signal)) or 1.0, exact_counts)


def _read_contents(
    records: DataRecords,
    edf: EdfFile,
    selection: SignalSelection,
    scales: list[tuple[float, float]],
    triggers: list[int],
    fill_flags: list[int],
) -> _Contents:
    """`edf` is the file's first part, and `scales` has each EEG signal's calibration."""
    record_samples = edf.signals[min(selection.eeg)].samples_per_data_record
    steps_uv, zeros = np.array(scales).T[:, :, None]
    samples = SampleBuffer(len(selection.eeg) + len(selection.auxiliary), records.count * record_samples)
    annotations, invented_count = [], 0
    codes: dict[int, list[NDArray[np.int32]]] = {at: [] for at in triggers}
    for part in records.parts():
        signals, length = part.signals, part.num_data_records * record_samples
        values = (np.array([signals[at].digital for at in selection.eeg]) - zeros) * steps_uv
        if selection.auxiliary:
            values = np.vstack([values, *(at_length(signals[at].data, length) for at in selection.auxiliary)])
        for at in fill_flags:
            invented = at_length(signals[at].data, length) > 0.5
            values[:, invented] = np.nan
            invented_count += int(invented.sum())
        samples.add(values)
        annotations += annotation_bytes(part)
        for at in triggers:
            codes[at].append(trigger_codes(signals[at]))
    return _Contents(samples, annotations, {edf.signals[at]: np.concatenate(codes[at]) for at in codes}, invented_count)


def _trigger_markers(signal: EdfChannel, codes: NDArray[np.int32], onsets_s: Floats, is_stated: bool) -> list[Marker]:
    levels = two_levels(codes, signal.sampling_frequency) if is_stated else []
    return levels or read_triggers(signal, codes, onsets_s)


def _missing_unit(signals: list[EdfChannel], data_uv: Floats, rate_hz: float) -> tuple[float, list[Assumption]]:
    """The factor to µV for signals that were read as if in µV, and what was assumed."""
    named = [uv_per_unit(unit_of(signal)) for signal in signals]
    if all(named):
        return 1.0, []
    scale, assumed = (1.0, []) if any(named) else infer_unit(data_uv, rate_hz)
    return scale, assumed or [Assumption("unit", "Signals that name no unit were read as microvolts.")]


def _pauses(onsets_s: Floats, record_s: float) -> bool:
    """Whether a file that calls itself continuous has a pause by its own record onsets, and these never go back."""
    late_s = np.diff(onsets_s) - record_s
    return bool((late_s > record_s / 2).any() and (late_s > -1e-4).all())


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
