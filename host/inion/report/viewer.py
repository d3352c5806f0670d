"""What the page's viewer is given: as much of the signal as there is room for, and all that the gate found.

The signal is cut into chunks of two seconds. In a chunk each channel is rounded to a quarter of a microvolt and stored
as differences, zigzag-coded so that small ones are small numbers. The four bytes of those numbers are stored apart, as
the upper ones are nearly all zero, and compressed. Chunks are taken until the room is used up: rejected ones first,
then their neighbours, then the rest, each kind spread evenly over the recording.
"""

import base64
import hashlib
import json
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from inion.analysis.analyze import Analysis
from inion.analysis.edits import EDITS, EDITS_VERSION, edits_path
from inion.analysis.options import Options
from inion.figures.envelope import envelope_uv, row_spacing_uv
from inion.quality.checks import GAP, NON_FINITE
from inion.quality.verdict import SHOWN_BAND_HZ, Verdict
from inion.recording.model import Floats
from inion.report.document import SignalViewer, file_prefix
from inion.report.rejections import epoch_measured, rejected_runs
from inion.report.sections import describe
from inion.results.description import RejectedEpoch
from inion.results.model import RecordingPart

_CHUNK_S = 2
_STEP_UV = 0.25
_MISSING = -(2**30)
# The bytes that the samples may take: at least, for each second, and at most. A study has a report for each person,
# and should write less than it reads.
_ROOM, _ROOM_IN_A_STUDY = (2_000_000, 3300, 9_000_000), (400_000, 1650, 4_500_000)
_GOLDEN_RATIO = 0.6180339887498949


def signal_viewers(analysis: Analysis) -> dict[str, SignalViewer]:
    total_s, parts = sum(signal.duration_s for signal in analysis.signals), analysis.result.parts()
    least, a_second, most = _ROOM_IN_A_STUDY if analysis.plan.is_cell else _ROOM
    room = min(max(a_second * total_s, least), most)
    all_epochs, viewers = describe(analysis.result).rejected_epochs, {}
    for verdict, signal in zip(analysis.verdicts, analysis.signals, strict=True):
        epochs = [epoch for epoch in all_epochs if epoch.recording == signal.name]
        samples = _samples(verdict, epochs, room * signal.duration_s / total_s)
        content = _content(verdict, parts[signal.name], epochs) | {"samplesId": samples["id"]}
        content["editing"] = _editing(verdict, analysis.plan.options) if analysis.plan.profile.takes_edits else None
        viewers[signal.name] = SignalViewer(f"{file_prefix(signal.name)}signal", content, samples)
    return viewers


def _content(verdict: Verdict, part: RecordingPart, epochs: Sequence[RejectedEpoch]) -> dict[str, Any]:
    findings, recording = verdict.findings, verdict.findings.recording
    rate_hz, sections = recording.rate_hz, findings.shown_sections
    # `keep` is the span that would overrule a rejection. Nothing can where there are no samples.
    seconds = [
        {
            "start": run.from_s,
            "end": run.from_s + run.duration_s,
            "rows": findings.rows(run.channels),
            "why": "; ".join(filter(None, [run.why, run.measured])),
            "keep": None
            if run.check in (GAP.name, NON_FINITE.name, "bad_channel")
            else [run.from_s, run.from_s + run.duration_s],
        }
        for run in rejected_runs(part)
    ]
    whole_epochs = [
        {
            "start": round(epoch.start_s, 2),
            "end": round(epoch.end_s, 2),
            "rows": findings.rows([epoch.site] if epoch.site else []),
            "why": "; ".join(
                filter(None, [f"the epoch of {epoch.condition[:40]}: {epoch.why}", epoch_measured(epoch)])
            ),
            "keep": [epoch.onset_s - 0.02, epoch.onset_s + 0.02],
        }
        for epoch in epochs
        if epoch.can_be_kept
    ]
    return {
        "channels": recording.channels,
        "rateHz": rate_hz,
        "length": len(verdict.kept),
        "spacingUv": row_spacing_uv(findings),
        "sections": [] if sections is None else sections.tolist(),
        "passBandHz": findings.filter_hz or SHOWN_BAND_HZ,
        "markers": sorted((marker.onset_s, marker.duration_s, marker.text[:40]) for marker in recording.markers),
        "gaps": [
            [gap.start_sample / rate_hz, (gap.start_sample + gap.sample_count) / rate_hz] for gap in recording.gaps
        ],
        "breaks": [segment.start / rate_hz for segment in findings.segments[1:]],
        "rejections": sorted([*seconds, *whole_epochs], key=lambda rejection: rejection["start"]),
        "bad": [*verdict.bad, *verdict.left_out],
    }


def _editing(verdict: Verdict, flags: Options) -> dict[str, Any] | None:
    """The viewer saves the recording's own file of edits, with the reader's changes, and no flag of this run."""
    selection = verdict.selection
    if flags.exclude_trials:
        return None
    by_flag = {name.casefold() for name in (*flags.bad, *flags.kept_channels)}
    return {
        "name": edits_path(Path(selection.identity.file or "recording")).name,
        "version": EDITS_VERSION,
        "saved": {name: value for name, value in selection.saved_edits.stated().items() if name in EDITS},
        "offset": selection.options.crop[0] if selection.options.crop else 0,
        # A flag overrules the file, so no control is offered for what one has settled.
        "settledChannels": [name for name in selection.recording.channels if name.casefold() in by_flag],
        "rejectedByFlag": flags.reject,
        "keptByFlag": flags.kept_spans,
    }


def _samples(verdict: Verdict, epochs: Sequence[RejectedEpoch], room: float) -> dict[str, Any]:
    recording = verdict.findings.recording
    edges, extremes_uv = envelope_uv(verdict.findings)
    step_uv, size = row_spacing_uv(verdict.findings) / 32, _CHUNK_S * round(recording.rate_hz)
    overview = np.nan_to_num(np.clip(np.rint(extremes_uv / step_uv), -127, 127), nan=-128).astype(np.int8)
    rejected = ~np.logical_and.reduceat(verdict.kept, np.arange(0, len(verdict.kept), size))
    for epoch in epochs:
        rejected[max(int(epoch.start_s / _CHUNK_S), 0) : int(epoch.end_s / _CHUNK_S) + 1] = True
    beside = np.convolve(rejected, [1, 1, 1])[1:-1] > 0
    spread = np.arange(len(rejected)) * _GOLDEN_RATIO % 1
    chunks, room = {}, room - 4 * overview.size / 3
    for index in np.lexsort((spread, ~beside, ~rejected)).tolist():
        text = encode_chunk(recording.data_uv[:, index * size : (index + 1) * size])
        if (room := room - len(text) - 10) < 0:
            break
        chunks[index] = text
    samples = {
        "chunkSamples": size,
        "stepUv": _STEP_UV,
        "chunks": dict(sorted(chunks.items())),
        "overview": base64.b64encode(overview.tobytes()).decode(),
        "overviewSamples": int(edges[1] if len(edges) > 1 else 1),
        "overviewStepUv": step_uv,
    }
    # By this a page knows that the file beside it is its own, and not another report's.
    return samples | {"id": hashlib.sha256(json.dumps(samples).encode()).hexdigest()[:16]}


def encode_chunk(data_uv: Floats) -> str:
    levels = np.where(np.isfinite(data_uv), np.clip(np.rint(data_uv / _STEP_UV), -(2**29), 2**29), _MISSING)
    steps = np.diff(levels.astype(np.int32), prepend=np.int32(0))
    codes = ((steps << 1) ^ (steps >> 31)).astype("<i4")
    # Noise has no repeats worth searching for.
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    planes = codes.reshape(-1, 1).view(np.uint8).T
    packed = packer.compress(planes[0].tobytes()) + packer.flush(zlib.Z_BLOCK) + packer.compress(planes[1:].tobytes())
    return base64.b64encode(packed + packer.flush()).decode()
