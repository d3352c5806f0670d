"""Rejected seconds as runs that have one reason, in words."""

from itertools import groupby
from typing import NamedTuple

from inion.quality.checks import title_of
from inion.results.description import RejectedEpoch, shown
from inion.results.model import RecordingPart, Rejection

_MOST_NAMES = 8


class RejectedRun(NamedTuple):
    # Along the analysed signal, where a batch's trials lie end to end.
    from_s: float
    duration_s: float
    # The first check that it failed, by name.
    check: str
    # The same in the user's terms: "12" or "trial 3, 2".
    place: str
    channels: list[str]
    why: str
    # The value that is furthest over its limit, beside that limit. Empty where no limit was broken.
    measured: str


def _why(rejection: Rejection, channel_count: int) -> str:
    channels: dict[str, list[str]] = {}
    for name, checks in rejection.reasons.items():
        channels.setdefault(checks[0], []).append(name)

    def where(names: list[str]) -> str:
        if len(names) == channel_count > 1:
            return "all channels"
        return f"{len(names)} channels" if len(names) > _MOST_NAMES else ", ".join(names)

    return "; ".join(f"{title_of(check)} on {where(names)}" for check, names in channels.items())


def _measured(run: list[Rejection]) -> str:
    excesses = [rejection.excess for rejection in run if rejection.excess]
    if not excesses:
        return ""
    worst = max(excesses, key=lambda excess: excess.value / excess.limit)
    return f"{worst.channel}: {worst.measure} {shown(worst.value)} {worst.unit}, limit {shown(worst.limit)}"


def epoch_measured(epoch: RejectedEpoch) -> str:
    return f"{epoch.site}: a swing of {shown(epoch.swing_uv)} µV" if epoch.site else ""


def rejected_runs(part: RecordingPart) -> list[RejectedRun]:
    recording, quality = part.recording, part.quality
    trial_count = recording.trial_count or 1
    seconds_per_trial, trial_s = quality.segments_checked // trial_count, recording.duration_s / trial_count

    def key(numbered: tuple[int, Rejection]) -> tuple[int, int | None, str]:
        number, rejection = numbered
        return rejection.segment_index - number, rejection.trial, _why(rejection, len(recording.channels))

    runs = []
    for (_, trial, why), group in groupby(enumerate(quality.rejections), key):
        run = [rejection for _, rejection in group]
        start_s = round(run[0].start_sec, 2)
        runs.append(
            RejectedRun(
                from_s=round(run[0].segment_index // seconds_per_trial * trial_s + start_s, 2),
                duration_s=round(sum(rejection.duration_s for rejection in run), 3),
                check=next(iter(run[0].reasons.values()))[0],
                place=f"trial {trial}, {start_s:g}" if trial else f"{start_s:.10g}",
                channels=list(run[0].reasons),
                why=why,
                measured=_measured(run),
            )
        )
    return runs
