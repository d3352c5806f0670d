"""clean_eeg_data.npz: the band-passed signal, in place, with NaN wherever it was rejected."""

import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from inion.analysis.analyze import Analysis
from inion.analysis.clean_signal import CleanSignal
from inion.analysis.cleaning import BandPass, clean
from inion.dsp import butter_bandpass, sosfiltfilt
from inion.quality.verdict import SHOWN_BAND_HZ, Verdict
from inion.report.document import file_prefix

FORMAT_VERSION = 1
_PIECE_SAMPLES = 1 << 18
_SETTLING_PERIODS = 30


def write_clean_data(path: Path, analysis: Analysis) -> None:
    with zipfile.ZipFile(path, "w") as archive:

        def member(name: str) -> zipfile.ZipInfo:
            info = zipfile.ZipInfo(f"{name}.npy")  # Dated 1980, so that the bytes repeat.
            info.create_system = 3
            return info

        def save(name: str, value: object) -> None:
            with archive.open(member(name), "w", force_zip64=True) as file:
                npy.write_array(file, np.asarray(value))

        save("format_version", FORMAT_VERSION)
        for verdict, signal in zip(analysis.verdicts, analysis.signals, strict=True):
            prefix, recording = file_prefix(signal.name), verdict.findings.recording
            steps = [*signal.steps, *([] if signal.filter_hz else [BandPass(SHOWN_BAND_HZ).sentence])]
            save(f"{prefix}channels", recording.channels)
            save(f"{prefix}rate_hz", signal.rate_hz)
            save(f"{prefix}kept", signal.kept)
            save(f"{prefix}filter", " ".join(steps) or "Band-passed as a whole before the checks.")
            save(f"{prefix}filter_hz", signal.filter_hz or SHOWN_BAND_HZ)
            save(f"{prefix}reference", np.array(verdict.reference, str))
            if signal.segments[0].trial:
                save(f"{prefix}trials", [segment.trial for segment in signal.segments])
            # Written a piece at a time, where np.savez would need a second copy of the recording.
            with archive.open(member(f"{prefix}data_uv"), "w", force_zip64=True) as file:
                header = {"descr": "<f4", "fortran_order": False, "shape": recording.data_uv.shape}
                npy.write_array_header_1_0(file, header)
                others = _other_channels(verdict, signal)
                for name in recording.channels:
                    for piece in _pieces(others.get(name, signal), name):
                        file.write(piece.astype("<f4").data)


def _other_channels(verdict: Verdict, signal: CleanSignal) -> dict[str, CleanSignal]:
    """The good channels that are not sites. They have no vote, so they may have faults where the signal was kept."""
    findings = verdict.findings
    faults = (verdict.failed > 0) & ~verdict.rejected & (findings.filter_hz is None)
    alike: dict[bytes, list[str]] = {}
    for name, seconds in zip(findings.recording.channels, faults, strict=True):
        if name not in (*verdict.sites, *verdict.left_out):
            alike.setdefault(seconds.tobytes(), []).append(name)
    others = {}
    for names in alike.values():
        kept = findings.kept_without(verdict.kept, faults[findings.rows(names)[0]])
        others |= dict.fromkeys(names, clean(replace(verdict, sites=tuple(names), kept=kept), signal.estimators))
    return others


def _pieces(signal: CleanSignal, name: str) -> Iterator[np.ndarray]:
    """One channel from start to end. A long span is filtered in pieces, which overlap until the filter settles."""
    sections = butter_bandpass(4, *SHOWN_BAND_HZ, signal.rate_hz)
    overlap, done = round(_SETTLING_PERIODS * signal.rate_hz / SHOWN_BAND_HZ[0]), 0
    for first, last in signal.clean_spans if name in signal.channels else ():
        row_uv = signal.data_uv[signal.channels.index(name)]
        yield np.full(first - done, np.nan, "<f4")
        for start in range(first, last, _PIECE_SAMPLES):
            stop = min(start + _PIECE_SAMPLES, last)
            begin, end = max(start - overlap, first), min(stop + overlap, last)
            piece_uv = row_uv[begin:end] if signal.filter_hz else sosfiltfilt(sections, row_uv[begin:end])
            yield piece_uv[start - begin : stop - begin]
        done = last
    yield np.full(len(signal.kept) - done, np.nan, "<f4")
