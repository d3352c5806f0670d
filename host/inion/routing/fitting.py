"""Makes a calibration, from recordings or by guiding the wearer, and says what to expect of it."""

import hashlib
import math
import random
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import cycle

from inion.errors import InionError
from inion.plural import counted
from inion.recording.model import Block, Recording
from inion.recording.posterior import posterior_sites
from inion.recording.signal import Hardware
from inion.routing import conformal
from inion.routing.binding import fit_signature
from inion.routing.calibration import VERSION, Calibration
from inion.routing.challenge import ONE_STEP_CUE_DELAY_S, REACTION_S
from inion.routing.machine import MOST_TRIES
from inion.routing.windows import ALPHA_BAND_HZ, WINDOW_S, FrequencyRange, RecentSamples, RecordedSamples, Window

CLOSED_MARKER = "eyes closed"
CLOSURES = 10
# Below this, one command in eight is still unconfirmed after all three tries.
_LEAST_UTILITY = 0.5
_OTHER_ALPHAS = (0.01, 0.02, 0.05, 0.1)
# Enough to see how the score varies, however loose α is.
_LEAST_GUIDED_WINDOWS = 30
_REOPEN_S = 3.0
# Longer than a working day, and shorter than the time until the next one.
_ONE_SITTING = timedelta(hours=12)


def _score(window: Window) -> float | None:
    return window.score() if window.is_clean else None


def _sites(channels: Sequence[str]) -> tuple[str, ...]:
    if not (sites := posterior_sites(channels)):
        raise InionError("it has no channel at the back of the head, such as O1, Oz or O2.")
    return sites


def from_windows(
    runs: Sequence[Sequence[Window]], band_hz: FrequencyRange = ALPHA_BAND_HZ, **fields: object
) -> Calibration:
    """From the clean eyes-open windows of each run. `fields` are the calibration's others."""
    scores = [[window.score(band_hz) for window in run] for run in runs]
    return Calibration.model_validate(
        {"open_scores": scores, "band_hz": band_hz, "signature": fit_signature(runs), **fields}
    )


def from_recordings(
    eyes_open: Sequence[tuple[str, Recording]], eyes_closed: Sequence[tuple[str, Recording]], alpha: float, person: str
) -> Calibration:
    """Each recording comes with its name. In the eyes-open ones, a span marked "eyes closed" counts as closed."""
    named = [*eyes_open, *eyes_closed]
    if len(hardware := {recording.hardware for _, recording in named}) > 1:
        raise InionError(f"These recordings are from different amplifiers: {', '.join(sorted(hardware))}.")
    runs: list[list[Window]] = []
    afters: list[float | None] = []
    seen: dict[bytes, str] = {}
    for number, (name, recording) in enumerate(named):
        try:
            recorded = RecordedSamples(recording, _sites(named[0][1].channels))
        except InionError as error:
            raise InionError(f"{name}: {error}") from error
        if (digest := hashlib.sha256(recorded.data_uv.tobytes()).digest()) in seen:
            raise InionError(f"{name} has the same samples as {seen[digest]}. The bound needs each window only once.")
        seen[digest] = name
        if number >= len(eyes_open):
            afters += map(_score, recorded.windows())
            continue
        # A marker with no length lasts until the next one.
        ends_s = [*sorted(marker.onset_s for marker in recording.markers), math.inf]
        spans_s = [
            (at := m.onset_s, at + m.duration_s if m.duration_s else next(end for end in ends_s if end > at))
            for m in recording.markers
            if m.text.strip().casefold() == CLOSED_MARKER
        ]
        runs.append([])
        for window in recorded.windows():
            start_s, stop_s = window.start / recorded.rate_hz, window.stop / recorded.rate_hz
            if any(low + REACTION_S <= start_s and stop_s <= high for low, high in spans_s):
                afters.append(_score(window))
            elif window.is_clean and not any(low < stop_s and start_s < high + 1 for low, high in spans_s):
                runs[-1].append(window)
    scores = [window.score() for run in runs for window in run]
    if (short := conformal.least_count(alpha) - len(scores)) > 0:
        allows = f", or accept α = {math.ceil(1000 / (len(scores) + 1)) / 1000:g}" if len(scores) > 1 else ""
        raise InionError(
            f"α = {alpha:g} needs {len(scores) + short} clean eyes-open windows of {WINDOW_S:g} s, and there are "
            f"{len(scores)}. Record at least {short * WINDOW_S:g} s more{allows}.",
            "too_few_windows",
        )
    befores = cycle(scores[:: max(1, len(scores) // max(1, len(afters)))])
    closures = [(next(befores), after) for after in afters]
    first = named[0][1]
    return from_windows(
        runs,
        person=person,
        hardware=first.hardware,
        alpha=alpha,
        closures=closures,
        sites=_sites(first.channels),
        made_at=first.started_at,
    )


class _Follower:
    """Reads a stream up to a given sample."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        self._blocks = iter(blocks)
        first = self._next()
        self.hardware: Hardware = first.hardware
        self.sites = _sites(first.channels)
        self.recent = RecentSamples(first, self.sites, WINDOW_S)
        self.recent.push(first)

    def _next(self) -> Block:
        if (block := next(self._blocks, None)) is None:
            raise InionError("The stream ended before the calibration did.", "ended")
        return block

    def wait(self, seconds: float) -> Window:
        """The window that ends when the time is up."""
        until = self.recent.position + round(seconds * self.recent.rate_hz)
        while self.recent.position < until:
            self.recent.push(self._next())
        return self.recent.last(WINDOW_S)


def guided(
    blocks: Iterable[Block],
    alpha: float,
    person: str,
    *,
    say: Callable[[str], object],
    cue: Callable[[], object],
    done: Callable[[], object],
    mark: Callable[[str], object],
    headset: str | None = None,
) -> Calibration:
    """`cue` and `done` sound the tones that close and open the eyes, and `mark` notes both in the stream."""
    wanted = max(conformal.least_count(alpha), _LEAST_GUIDED_WINDOWS)
    follower = _Follower(blocks)
    say(f"Keep your eyes open and carry on as you will in use, for about {wanted * WINDOW_S / 60:.0f} min.")
    windows: list[Window] = []
    failed_in_a_row = 0
    while len(windows) < wanted:
        window = follower.wait(WINDOW_S)
        failed_in_a_row = 0 if window.is_clean else failed_in_a_row + 1
        if window.is_clean:
            windows.append(window)
            if len(windows) % 30 == 0:
                say(f"{len(windows)} of {wanted} windows.")
        elif failed_in_a_row % 5 == 0:
            faults = "; ".join(f"{channel}: {', '.join(checks)}" for channel, checks in window.faults.items())
            say(f"Waiting for clean signal ({faults}).")
    say(f"Now {CLOSURES} times: close your eyes at the high tone, and open them at the low one.")
    closures = []
    for _ in range(CLOSURES):
        before = follower.wait(_REOPEN_S + random.uniform(*ONE_STEP_CUE_DELAY_S))
        cue()
        mark(CLOSED_MARKER)
        closures.append((_score(before), _score(follower.wait(REACTION_S + WINDOW_S))))
        done()
        mark("eyes open")
    return from_windows(
        [windows],
        person=person,
        hardware=follower.hardware,
        alpha=alpha,
        closures=closures,
        cued=True,
        sites=follower.sites,
        headset=headset,
        made_at=datetime.now(UTC),
    )


def expectations(calibration: Calibration) -> list[str]:
    """What `inion gate calibrate` says of a new calibration."""
    alpha = calibration.alpha
    lines = [
        f"False accepts: the threshold is set for {alpha:g} a challenge, and {min(1, MOST_TRIES * alpha):.3g} over "
        f"{MOST_TRIES} tries, from {counted(len(calibration.scores), 'eyes-open window')}. That is an average over "
        "calibrations, and holds while the signal stays as it was: calibrate again when the headset is put on anew."
    ]
    if calibration.utility is None:
        return [*lines, "Utility: not measured, so it may not work for this wearer. Give a recording with --closed."]
    closures = counted(len(calibration.closures), "window")
    how = "closure on cue" if calibration.cued else "steady closure, which is easier than closing on cue"
    return [
        *lines,
        f"Utility: about {calibration.utility:.2f}, estimated from {closures} of {how}.",
        *_poor(calibration),
    ]


def _poor(calibration: Calibration) -> list[str]:
    """A sentence if confirmation does not work for this wearer, with the α at which it would."""
    if calibration.utility is None or calibration.utility >= _LEAST_UTILITY:
        return []
    line = (
        f"Confirmation by eye closure does not work for this wearer at α = {calibration.alpha:g}: most tries will fail."
    )
    for other in _OTHER_ALPHAS:
        if other > calibration.alpha and (utility := calibration.at(other).utility or 0) >= _LEAST_UTILITY:
            return [f"{line} At α = {other:g} the utility would be {utility:.2f}, with that many more false accepts."]
    return [line]


def cautions(calibration: Calibration, now: datetime | None) -> list[str]:
    """What whoever uses a calibration must be told. `now` is None for a recording, which has no today."""
    lines = _poor(calibration)
    if calibration.inion_calibration_version < VERSION:
        lines.append(
            "This calibration is from an earlier release, and is not bound to a wearer, a headset or a day. Only its "
            "resting scores can be checked. Run `inion gate calibrate` again."
        )
    if now and calibration.made_at and now - calibration.made_at.astimezone(UTC) > _ONE_SITTING:
        lines.append(
            f"This calibration was recorded on {calibration.made_at:%Y-%m-%d}, over 12 hours ago. Its α holds for one "
            "sitting, so run `inion gate calibrate` again."
        )
    return lines
