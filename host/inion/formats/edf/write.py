"""EDF+ and BDF+, written with edfio. A gap is filler under an annotation, because few programs read EDF+D."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import chain, count
from pathlib import Path

import edfio
import numpy as np

from inion.errors import InionError
from inion.formats.edf.read import EQUIPMENT, SYNTHETIC
from inion.formats.origin import is_whole
from inion.plural import counted
from inion.recording.exchange.annotations import PADDING, to_annotations, to_marks
from inion.recording.model import Floats, Marker, Recording
from inion.recording.sites import printable

_MAX_RECORD_S = 60
_LABEL_LENGTH = 16
_RESERVED_LABELS = {"", "EDF Annotations", "BDF Annotations"}
# The share by which a written rate may be off: less than any amplifier's crystal.
_CLOSE_ENOUGH = 1e-5
# These end an annotation or its parts.
_RESERVED = re.compile(r"[\x00\x14\x15\r\n]")
# The highest count of a 24-bit converter whose value fits a header field exactly: 164062.5 µV at gain 24.
_EXACT_TOP = 7 * 2**20


def write_bdf(recording: Recording, path: Path) -> list[str]:
    return _write(recording, path, edfio.Bdf, edfio.BdfSignal, 24)


def write_edf(recording: Recording, path: Path) -> list[str]:
    return _write(recording, path, edfio.Edf, edfio.EdfSignal, 16)


def edf_labels(channels: Sequence[str]) -> list[str]:
    """A distinct label for each channel, in the 16 ASCII characters that a header has room for."""
    fitting = {name for name in channels if name == _ascii(name)[:_LABEL_LENGTH].strip()} - _RESERVED_LABELS
    labels, taken = [], fitting | _RESERVED_LABELS
    for number, name in enumerate(channels, 1):
        label = name
        if name not in fitting or name in labels:
            plain = _ascii(name).strip() or f"ch{number}"
            endings = chain([""], (f"~{copy}" for copy in count(2)))
            tries = (plain[: _LABEL_LENGTH - len(ending)].strip() + ending for ending in endings)
            label = next(label for label in tries if label not in taken)
        taken.add(label)
        labels.append(label)
    return labels


def ascii_unit(unit: str) -> str:
    """A unit in the eight ASCII characters that a header has room for."""
    return _ascii(re.sub("[µμ]", "u", unit).replace("°", "deg"))[:8]


def _ascii(name: str) -> str:
    """Letters lose their accents, and other signs are left out."""
    return printable(unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode())


def _record(rate_hz: float) -> tuple[int, float]:
    """The samples in a data record, and its length in seconds, which must fit eight characters."""
    rate = Fraction(rate_hz).limit_denominator(_MAX_RECORD_S)
    if math.isclose(rate, rate_hz, rel_tol=1e-8):
        return rate.numerator, rate.denominator
    # In 32nds of a second the sums of lengths are exact, as strict readers want each record's onset to be.
    lengths_s = np.arange(32, 32 * _MAX_RECORD_S) / 32
    errors = np.abs(np.rint(lengths_s * rate_hz) / lengths_s / rate_hz - 1)
    # The shortest that is exact, or else close enough, or else the closest.
    best_s = float(lengths_s[np.maximum(errors, 1e-8 if errors.min() < 1e-8 else _CLOSE_ENOUGH).argmin()])
    return round(best_s * rate_hz), best_s


def at_writable_rate(recording: Recording) -> tuple[Recording, list[str]]:
    """The recording at the nearest rate that a header can state, with its markers on the same samples."""
    record_samples, record_s = _record(recording.rate_hz)
    if math.isclose(rate_hz := record_samples / record_s, recording.rate_hz, rel_tol=1e-8):
        return recording, []
    stretch = recording.rate_hz / rate_hz
    markers = tuple(
        replace(each, onset_s=each.onset_s * stretch, duration_s=each.duration_s * stretch)
        for each in recording.markers
    )
    remark = f"The rate of {recording.rate_hz:.9g} Hz was written as {rate_hz:.9g} Hz, the nearest that fits."
    return replace(recording, rate_hz=rate_hz, markers=markers), [remark]


def _write(recording: Recording, path: Path, file_class: type, signal_class: type, bits: int) -> list[str]:
    recording, remarks = at_writable_rate(recording)
    record_samples, record_s = _record(recording.rate_hz)
    length = recording.data_uv.shape[1]
    padding = -length % record_samples
    signals, worst_uv = [], 0.0
    names = [*recording.channels, *(each.name for each in recording.auxiliary)]
    labels = edf_labels(names)
    cutoffs_hz = {"HP": recording.high_pass_hz, "LP": recording.low_pass_hz}
    prefiltering = " ".join(f"{kind}:{cutoff_hz:.6f}Hz" for kind, cutoff_hz in cutoffs_hz.items() if cutoff_hz)
    if changed := [f"{old} as {new}" for old, new in zip(names, labels, strict=True) if old != new]:
        remarks.append(f"A label is at most 16 ASCII characters, so these were written: {', '.join(changed)}.")
    for at, (label, row) in enumerate(zip(labels, recording.data_uv, strict=False)):
        filled = np.nan_to_num(np.pad(row, (0, padding)), copy=False, posinf=0.0, neginf=0.0)
        exact = _own_scale(recording, at, filled, bits)
        (low, high), digital = exact or _fitted_scale(filled, bits)
        step = (high - low) / (digital[1] - digital[0])
        worst_uv = max(worst_uv, 0.0 if exact else step / 2)
        counts = np.clip(np.rint((filled - low) / step) + digital[0], *digital)
        signals.append(
            signal_class.from_digital(
                counts.astype(np.int32 if bits == 24 else np.int16),
                record_samples / record_s,
                label=label,
                physical_dimension="uV",
                physical_range=(low, high),
                digital_range=digital,
                prefiltering=prefiltering,
            )
        )
    for label, each in zip(labels[len(recording.channels) :], recording.auxiliary, strict=True):
        values = np.nan_to_num(np.pad(each.values, (0, padding)), posinf=0.0, neginf=0.0)
        if np.abs(values).max() >= 10**7:
            raise InionError(f"{each.name} has values too large for EDF and BDF. Leave it out with --channels.")
        described = {"label": label, "transducer_type": each.kind, "physical_dimension": ascii_unit(each.unit)}
        signals.append(signal_class(values, record_samples / record_s, **described))
    notes = to_annotations(recording)
    if padding:
        notes.append(Marker(length / recording.rate_hz, PADDING, padding / recording.rate_hz))
    started_at = recording.started_at if recording.started_at and 1985 <= recording.started_at.year <= 2084 else None
    file_class(
        signals,
        recording=edfio.Recording(
            startdate=started_at and started_at.date(),
            equipment_code=next((code for code, name in EQUIPMENT.items() if name == recording.hardware), "X"),
            additional=([SYNTHETIC] if recording.synthetic else []) + to_marks(recording.assumed),
        ),
        starttime=started_at and started_at.time().replace(microsecond=0),
        data_record_duration=record_s,
        annotations=[edfio.EdfAnnotation(n.onset_s, n.duration_s or None, _RESERVED.sub(" ", n.text)) for n in notes],
    ).write(path)

    if recording.auxiliary:
        remarks.append(f"Auxiliary channels were rounded to {bits} bits of their range, with zero for a missing value.")
    if worst_uv:
        remarks.append(f"Samples were rounded to {bits} bits, by at most {worst_uv:.2g} µV.")
    in_gaps = len(recording.channels) * (length - recording.sample_count)
    if lone := recording.data_uv.size - int(np.isfinite(recording.data_uv).sum()) - in_gaps:
        remarks.append(f"Zero was written for {counted(lone, 'missing value')} outside gaps, under BAD_missing_values.")
    if any(_RESERVED.search(marker.text) for marker in recording.markers):
        remarks.append("Line breaks and control characters in markers were written as spaces.")
    return remarks


EdfRanges = tuple[tuple[float, float], tuple[int, int]]


def _own_scale(recording: Recording, at: int, row: Floats, bits: int) -> EdfRanges | None:
    """The physical and digital range of the source's converter, if its counts fit."""
    if recording.step_uv is None or recording.rails_uv is None:
        return None
    step, (low, high) = recording.step_uv[at], recording.rails_uv[at]
    top = round((high - low) / step)
    present = recording.data_uv[at]
    if top >= 2**bits or row.min() < low - step or row.max() > high + step or not is_whole((present - low) / step):
        return None
    bottom = -((top + 1) // 2)
    if bottom == -(2**23) and row.max() < _EXACT_TOP * step:
        return (low, _EXACT_TOP * step), (bottom, _EXACT_TOP)
    return (round(low, 6), round(high, 6)), (bottom, bottom + top)


def _fitted_scale(row: Floats, bits: int) -> EdfRanges:
    # Wider than the signal, so that its peak is not read back as clipping.
    reach = math.floor(np.abs(row).max()) + 2
    if reach >= 10**7:
        raise InionError("it has values of 10 V or more, which EDF and BDF cannot hold in µV. Check its unit.")
    return (-reach, reach), (1 - 2 ** (bits - 1), 2 ** (bits - 1) - 1)
