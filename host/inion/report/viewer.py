"""What the page's viewer is given: as much of the signal as the page has room for, and all that the gate found.

The signal is cut into chunks of two seconds. In a chunk each channel is rounded to a quarter of a microvolt and stored
as differences, zigzag-coded so that small ones are small numbers. The four bytes of those numbers are stored apart, as
the upper ones are nearly all zero, and compressed. Chunks are taken until the room is used up: rejected ones first,
then their neighbours, then the rest, each kind spread evenly over the recording.
"""

import base64
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from inion.analysis.edits import EDITS_VERSION, edits_path
from inion.figures.envelope import envelope_uv, row_spacing_uv
from inion.quality.screening import Screened
from inion.recording.model import Floats
from inion.report.document import SignalViewer, file_prefix
from inion.report.rejections import rejected_runs
from inion.results.model import RecordingPart

_CHUNK_S = 2
_STEP_UV = 0.25
_MISSING = -(2**30)
# The bytes that figures and signal may take: for ten minutes or less, and at most. With its text a page then stays
# under 3 and 15 MB.
_ROOM = (2_600_000, 9_000_000)
_GOLDEN_RATIO = 0.6180339887498949


def viewer_name(recording: str) -> str:
    return f"{file_prefix(recording)}signal"


def signal_viewers(
    recordings: Mapping[str, Screened], parts: Mapping[str, RecordingPart], figure_bytes: int
) -> dict[str, SignalViewer]:
    total_s = sum(each.recording.duration_s for each in recordings.values())
    room = float(np.clip(_ROOM[0] * total_s / 600, *_ROOM)) - 4 * figure_bytes / 3
    room = max(room, _ROOM[0] / 4)
    return {
        name: SignalViewer(viewer_name(name), _content(each, parts[name], room * each.recording.duration_s / total_s))
        for name, each in recordings.items()
    }


def _content(screened: Screened, part: RecordingPart, room: float) -> dict[str, Any]:
    recording, rate_hz = screened.recording, screened.recording.rate_hz
    names, times_hold = recording.channels, not screened.profile.joins_signal or not recording.gaps
    edges, extremes_uv = envelope_uv(screened)
    spacing_uv = row_spacing_uv(screened)
    overview = np.nan_to_num(np.clip(np.rint(extremes_uv / (spacing_uv / 64)), -127, 127), nan=-128).astype(np.int8)
    gaps = [[gap.start_sample / rate_hz, (gap.start_sample + gap.sample_count) / rate_hz] for gap in recording.gaps]
    markers = sorted((marker.onset_s, marker.duration_s, marker.text[:40]) for marker in recording.markers)
    return {
        "channels": names,
        "rateHz": rate_hz,
        "length": len(screened.kept),
        "chunkSamples": _CHUNK_S * screened.segment_samples,
        "stepUv": _STEP_UV,
        "chunks": _chunks(screened, room - 4 * overview.size / 3),
        "overview": base64.b64encode(overview.tobytes()).decode(),
        "overviewSamples": int(edges[1] if len(edges) > 1 else 1),
        "overviewStepUv": spacing_uv / 64,
        "spacingUv": spacing_uv,
        "sections": [] if screened.profile.filters_first else screened.filter_sections.tolist(),
        "passBandHz": screened.pass_band_hz,
        "markers": markers if times_hold else [],
        "gaps": gaps if times_hold else [],
        "rejections": [
            [
                run.from_s,
                run.from_s + run.duration_s,
                screened.rows(run.channels),
                "; ".join(filter(None, [run.why, run.measured])),
            ]
            for run in rejected_runs(part)
        ],
        "foundBad": [
            name for name, bad in zip(names, screened.judged.bad, strict=True) if bad or name in recording.bad_channels
        ],
        "canEdit": screened.profile.leaves_out_bad_channels and not screened.options.exclude_trials,
        "edits": part.recording.edits.model_dump(),
        "editsName": edits_path(Path(screened.identity.file or "recording")).name,
        "editsVersion": EDITS_VERSION,
    }


def _chunks(screened: Screened, room: float) -> dict[int, str]:
    size = _CHUNK_S * screened.segment_samples
    rejected = ~np.logical_and.reduceat(screened.kept, np.arange(0, len(screened.kept), size))
    beside = np.convolve(rejected, [1, 1, 1])[1:-1] > 0
    spread = np.arange(len(rejected)) * _GOLDEN_RATIO % 1
    chunks = {}
    for index in np.lexsort((spread, ~beside, ~rejected)).tolist():
        text = encode_chunk(screened.judged.data_uv[:, index * size : (index + 1) * size])
        if (room := room - len(text) - 10) < 0:
            break
        chunks[index] = text
    return dict(sorted(chunks.items()))


def encode_chunk(data_uv: Floats) -> str:
    levels = np.where(np.isfinite(data_uv), np.clip(np.rint(data_uv / _STEP_UV), -(2**29), 2**29), _MISSING)
    steps = np.diff(levels.astype(np.int32), prepend=np.int32(0))
    codes = ((steps << 1) ^ (steps >> 31)).astype("<i4")
    # Noise has no repeats worth searching for.
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    planes = codes.reshape(-1, 1).view(np.uint8).T
    packed = packer.compress(planes[0].tobytes()) + packer.flush(zlib.Z_BLOCK) + packer.compress(planes[1:].tobytes())
    return base64.b64encode(packed + packer.flush()).decode()
