"""Why seconds were rejected: each one's reasons, its value beside its limit, and the cause that cost the most."""

import numpy as np

from inion.dsp import segment_psd
from inion.notice import Notice
from inion.plural import counted, listed
from inion.quality.checks import BIT, CHECKS, MUSCLE, Check, failed_checks
from inion.quality.gate import Bits
from inion.quality.grid import places
from inion.quality.own_signal import TONE_BAND_HZ
from inion.quality.seconds import MUSCLE_BAND_HZ
from inion.quality.verdict import Verdict
from inion.results.model import Excess, Rejection

# A line is narrow when three bins hold this share of the band. Muscle puts about an eighth there.
_LINE_SHARE = 0.45
# It is steady when it is at one frequency in this many seconds, and in this share of those that failed as muscle.
_STEADY_SECONDS = 5
_STEADY_SHARE = 0.15
_MOST_SAMPLED_SECONDS = 600


def diagnosed(failed: Bits) -> Bits:
    """Only the first check that each second of each channel failed, as a loose electrode fails all that follow too."""
    return failed & (~failed + np.uint32(1))


def main_cause(*failed: Bits) -> Check | None:
    """Of arrays of channels × seconds, the check that cost the most seconds. A tie goes to the first in the table."""
    firsts = np.concatenate([np.bitwise_or.reduce(diagnosed(each), axis=0) for each in failed])
    if not firsts.any():
        return None
    seconds = {check: np.count_nonzero(firsts & BIT[check.name]) for check in CHECKS}
    return max(seconds, key=lambda check: seconds[check])


def rejections(verdict: Verdict) -> list[Rejection]:
    recording, grid = verdict.findings.recording, verdict.findings.grid
    names, indices = recording.channels, np.flatnonzero(verdict.rejected)
    votes = verdict.votes[:, indices].T.tolist()
    reasons = {bits: [check.name for check in failed_checks(bits)] for row in votes for bits in row}
    starts = places(grid.firsts[indices], verdict.findings.segments, recording.rate_hz)
    lengths_s = ((grid.ends - grid.firsts)[indices] / recording.rate_hz).tolist()
    columns = indices.tolist(), starts, lengths_s, votes, _excesses(verdict, indices)
    return [
        Rejection(
            segment_index=index,
            trial=trial,
            start_sec=start_s,
            duration_s=length_s,
            reasons={name: reasons[bits] for name, bits in zip(names, row, strict=True) if bits}
            or {name: ["bad_channel"] for name in names},
            excess=excess,
        )
        for index, (trial, start_s), length_s, row, excess in zip(*columns, strict=True)
    ]


def _excesses(verdict: Verdict, indices: np.ndarray) -> list[Excess | None]:
    """For each of these seconds, the measure that is furthest over its limit among those that name its faults."""
    readings, first = verdict.findings.readings, diagnosed(verdict.votes[:, indices])
    if not readings:
        return [None] * len(indices)
    with np.errstate(invalid="ignore"):
        ratios = [each.values[:, indices] / each.limits[:, indices] * (first == BIT[each.check]) for each in readings]
    ratios = np.nan_to_num(ratios, posinf=0).reshape(len(readings) * len(first), len(indices))
    found = []
    for index, place, ratio in zip(indices, ratios.argmax(axis=0).tolist(), ratios.max(axis=0), strict=True):
        reading, row = readings[place // len(first)], place % len(first)
        excess = None
        if ratio > 1:
            excess = Excess(
                channel=verdict.findings.recording.channels[row],
                measure=reading.subject,
                value=round(float(reading.values[row, index]), 2),
                limit=round(float(reading.limits[row, index]), 2),
                unit=reading.unit,
            )
        found.append(excess)
    return found


def narrow_line_notices(verdict: Verdict) -> list[Notice]:
    """Muscle is broad. A steady narrow line that failed as muscle may be the very response that a study is after."""
    findings, sites = verdict.findings, verdict.selection.sites
    rows, length = findings.rows(sites), round(findings.recording.rate_hz)
    as_muscle = diagnosed(verdict.failed[rows]) == BIT[MUSCLE.name]
    seconds = np.flatnonzero(as_muscle.any(axis=0))
    if len(seconds) < _STEADY_SECONDS:
        return []
    seconds = seconds[:: -(-len(seconds) // _MOST_SAMPLED_SECONDS)]
    low_hz, high_hz = MUSCLE_BAND_HZ[0], min(TONE_BAND_HZ[1], length // 2 - 1)
    psd = segment_psd(
        findings.recording.data_uv,
        findings.recording.rate_hz,
        findings.grid.starts[seconds],
        length,
        detrend="linear",
        bins=slice(low_hz - 1, high_hz + 2),
    )[rows]
    lines_uv2 = psd[..., :-2] + psd[..., 1:-1] + psd[..., 2:]
    narrow = as_muscle[:, seconds] & (lines_uv2.max(axis=-1) > _LINE_SHARE * psd.sum(axis=-1))
    peaks_hz = low_hz + psd[..., 1:-1].argmax(axis=-1)
    steady = {}
    for hz in np.unique(peaks_hz[narrow]).tolist():
        hit = narrow & (peaks_hz == hz)
        if hit.any(axis=0).sum() >= max(_STEADY_SECONDS, _STEADY_SHARE * len(seconds)):
            steady[hz] = hit.any(axis=1)
    if not steady:
        return []
    channels = [name for name, hit in zip(sites, np.any(list(steady.values()), axis=0), strict=True) if hit]
    finding = (
        f"A steady narrow line at {listed([str(hz) for hz in steady])} Hz on {counted(len(channels), 'channel')} was "
        "rejected as muscle. It may be the response to a stimulus."
    )
    cause = "a flickering light, or a device that hums at that frequency"
    remedy = "if it is a stimulus, analyse the recording as SSVEP with --stimulus NAME=HZ, or pass --keep for its sites"
    return [Notice("narrow_line", finding, tuple(channels), cause, remedy, in_doubt=False)]
