"""Makes a calibration from samples, tries it on samples that it has not seen, and says what to expect of it."""

import hashlib
import math
from collections.abc import Sequence
from functools import cache
from statistics import fmean

import numpy as np

from inion.errors import InionError
from inion.measures.codes import FRAMES_PER_S, FlashTrial, Frames, fit_flash_model
from inion.recording.model import Floats, Recording
from inion.recording.posterior import POSTERIOR, posterior_sites
from inion.recording.signal import HEADSET_CHANNELS, HEADSET_RATE_HZ
from inion.routing.calibration import LEAST_OPEN_WINDOWS, Calibration, CodeCalibration, EyesCalibration, Tryout
from inion.routing.challenges.challenge import YES, Challenge
from inion.routing.challenges.codes import LOOK_FRAMES, CodeChallenge, CodeDraw, draw_codes
from inion.routing.challenges.eyes import LAGS_S, LOOKS_S, EyesChallenge, draw_schedules
from inion.routing.challenges.rule import rival_count
from inion.routing.closure import fit_trace
from inion.routing.machine import UNANSWERED_BUDGET
from inion.routing.windows import WINDOW_S, RecordedSamples, Window
from inion.sources.wearer.model import VirtualWearer

CLOSED_MARKER = "eyes closed"
# Fourteen trials of 4.3 s are a minute of flashing.
CODE_TRIALS, CODE_TRIAL_FRAMES = 14, LOOK_FRAMES[5]
# With 19 open windows, the conformal threshold is the second highest, so one stray window does not set it.
OPEN_WINDOWS, CLOSED_WINDOWS = 19, 8
# From a cue until the eyes have moved and their own artefact is over.
REACTION_S = 1.0
# Below this share of honest answers, the wearer spends more time failing than confirming.
_LEAST_UTILITY = 0.5
_EYES_TRIES = 10
_FOLDS = 7


def gate_sites(channels: Sequence[str]) -> tuple[str, ...]:
    """The channels that a new calibration reads."""
    if not (sites := posterior_sites(channels)):
        raise InionError("it has no channel at the back of the head, such as O1, Oz or O2.")
    return sites


def fit_eyes(opened: Sequence[Window], closed: Sequence[Window]) -> EyesCalibration:
    """From clean windows of 2 s, with the eyes open and with them closed."""
    open_spans, closed_spans = ([(window.data_uv, window.rate_hz) for window in side] for side in (opened, closed))
    return EyesCalibration(
        open_scores=[window.score for window in opened],
        closed_scores=[window.score for window in closed],
        trace=fit_trace(open_spans, closed_spans),
    )


def _answer(challenge: Challenge, data_uv: Floats, rate_hz: float) -> float | None:
    """The seconds that these samples take to say yes, or None if they do not."""
    while not challenge.is_over and (wanted := challenge.wanted) and wanted[1] <= data_uv.shape[1]:
        challenge.hear(Window(wanted[0], data_uv[:, slice(*wanted)], rate_hz, True))
    return challenge.looks[-1].at_s if challenge.answer == YES else None


def _tryout(times_s: Sequence[float | None]) -> Tryout:
    confirmed_s = [time_s for time_s in times_s if time_s is not None]
    return Tryout(confirmed=len(confirmed_s), tried=len(times_s), mean_s=fmean(confirmed_s) if confirmed_s else None)


def tried_eyes(opened: Sequence[Window], closed: Sequence[Window], alpha: float) -> EyesCalibration:
    """As `fit_eyes`. Half of the windows are also fitted alone, and challenges are pieced together from the rest."""
    fitted = fit_eyes(opened, closed)
    if len(closed) < 2:
        return fitted
    rate_hz, times_s = opened[0].rate_hz, []
    after_s = np.arange(round(LOOKS_S[-1] * rate_hz)) / rate_hz - LAGS_S[1]
    for number in range(_EYES_TRIES):
        half = number % 2
        seen = fitted.model_copy(update={"trace": fit_eyes(opened[half::2], closed[half::2]).trace})
        open_uv, closed_uv = (_looped(side[1 - half :: 2], len(after_s), number) for side in (opened, closed))
        schedules_s = draw_schedules(bytes([number]), 1 + rival_count(alpha))
        challenge = EyesChallenge(schedules_s, seen, alpha, rate_hz)
        challenge.start = 0
        is_closed = np.searchsorted(schedules_s[0], after_s) % 2 == 1
        times_s.append(_answer(challenge, np.where(is_closed, closed_uv, open_uv), rate_hz))
    return fitted.model_copy(update={"tryout": _tryout(times_s)})


def _looped(windows: Sequence[Window], length: int, first: int) -> Floats:
    """The windows end to end from number `first` on, each about its own mean, for as long as is needed."""
    count = length // windows[0].data_uv.shape[1] + 1
    parts_uv = [windows[(first + step) % len(windows)].data_uv for step in range(count)]
    return np.hstack([part - part.mean(axis=1, keepdims=True) for part in parts_uv])[:, :length]


def tried_codes(trials: Sequence[FlashTrial], codes: Sequence[Frames], alpha: float) -> CodeCalibration:
    """From trials in which these codes were watched. Each is also judged by a model that was fitted without it."""
    undrawn, times_s = draw_codes(b"tryout", rival_count(alpha), len(codes[0])), []
    for fold in range(_FOLDS):
        seen = [number for number in range(len(trials)) if number % _FOLDS != fold]
        model = fit_flash_model([trials[number] for number in seen], [codes[number] for number in seen])
        for trial, code in zip(trials[fold::_FOLDS], codes[fold::_FOLDS], strict=True):
            challenge = CodeChallenge([YES], CodeDraw(code[None], undrawn), model, alpha, trial.rate_hz)
            challenge.add_frames(trial.frame_times_s * trial.rate_hz)
            times_s.append(_answer(challenge, trial.data_uv, trial.rate_hz))
    return CodeCalibration.of(fit_flash_model(trials, codes)).model_copy(update={"tryout": _tryout(times_s)})


def closed_spans_s(recording: Recording) -> list[tuple[float, float]]:
    """The start and end of each span that is marked as closed eyes. A marker with no length lasts until the next."""
    ends_s = [*sorted(marker.onset_s for marker in recording.markers), math.inf]
    spans_s = []
    for marker in recording.markers:
        if " ".join(marker.text.replace("_", " ").replace("-", " ").casefold().split()) == CLOSED_MARKER:
            next_s = next(end_s for end_s in ends_s if end_s > marker.onset_s)
            spans_s.append((marker.onset_s, marker.onset_s + marker.duration_s if marker.duration_s else next_s))
    return spans_s


def from_recordings(
    eyes_open: Sequence[tuple[str, Recording]], eyes_closed: Sequence[tuple[str, Recording]], alpha: float, person: str
) -> Calibration:
    """Each recording comes with its name. In the eyes-open ones, a span marked "eyes closed" counts as closed."""
    named, first = [*eyes_open, *eyes_closed], eyes_open[0][1]
    if len(kinds := {f"{recording.hardware} at {recording.rate_hz:g} Hz" for _, recording in named}) > 1:
        raise InionError(f"These recordings are from different amplifiers: {', '.join(sorted(kinds))}.")
    opened: list[Window] = []
    closed: list[Window] = []
    seen: dict[bytes, str] = {}
    for number, (name, recording) in enumerate(named):
        try:
            recorded = RecordedSamples(recording, gate_sites(first.channels))
        except InionError as error:
            raise InionError(f"{name}: {error}") from error
        if (digest := hashlib.sha256(recorded.data_uv.tobytes()).digest()) in seen:
            raise InionError(f"{name} has the same samples as {seen[digest]}. Give each recording once.")
        seen[digest] = name
        spans_s = closed_spans_s(recording) if number < len(eyes_open) else [(-math.inf, math.inf)]
        for window in filter(lambda window: window.is_clean, recorded.windows()):
            start_s, stop_s = window.start / recorded.rate_hz, window.stop / recorded.rate_hz
            if any(low + REACTION_S <= start_s and stop_s <= high for low, high in spans_s):
                closed.append(window)
            elif not any(low < stop_s and start_s < high + REACTION_S for low, high in spans_s):
                opened.append(window)
    if (short := LEAST_OPEN_WINDOWS - len(opened)) > 0:
        raise InionError(
            f"A calibration needs {LEAST_OPEN_WINDOWS} clean eyes-open windows of {WINDOW_S:g} s, and there are "
            f"{len(opened)}. Record at least {short * WINDOW_S:g} s more.",
            "too_few_windows",
        )
    eyes, sites = tried_eyes(opened, closed, alpha), gate_sites(first.channels)
    return Calibration(
        person=person, hardware=first.hardware, alpha=alpha, sites=sites, made_at=first.started_at, eyes=eyes
    )


@cache
def virtual_calibration() -> Calibration:
    """The virtual wearer's, from a sitting that is simulated on other noise than their stream starts with."""
    wearer, rows = VirtualWearer(seed=1), [HEADSET_CHANNELS.index(site) for site in POSTERIOR]
    codes = draw_codes(b"virtual", 3 * CODE_TRIALS, CODE_TRIAL_FRAMES)
    times_s = np.arange(CODE_TRIAL_FRAMES) / FRAMES_PER_S
    length, trials = round((times_s[-1] + 0.1) * HEADSET_RATE_HZ), []
    for number, code in enumerate(codes):
        wearer.see_frames((5.0 * number + times_s).tolist(), code.tolist())
        data_uv = wearer.signal_uv(5.0 * number, length)[rows]
        trials.append(FlashTrial(data_uv, HEADSET_RATE_HZ, times_s, np.ones(length, bool)))
    wearer.hear_eyes_cue(338.0, closed=True)
    rest_uv = wearer.signal_uv(300.0, round(60 * HEADSET_RATE_HZ))[rows]
    windows = [Window(0, part_uv, HEADSET_RATE_HZ, True) for part_uv in np.split(rest_uv, 30, axis=1)]
    eyes = fit_eyes(windows[:19], windows[20:])
    flashing = CodeCalibration.of(fit_flash_model(trials, list(codes)))
    return Calibration(person="virtual", hardware="inion", eyes=eyes, codes=flashing)


def budget_risk(alpha: float) -> float:
    """The most that an attacker who cannot see the challenges gains from a whole budget.

    A chance no costs them nothing, and a chance yes or no each comes at most α of the time.
    """
    return min(1.0, UNANSWERED_BUDGET * alpha / (1 - 2 * alpha)) if alpha < 0.5 else 1.0


def expectations(calibration: Calibration) -> list[str]:
    """What the wearer is told of a new calibration."""
    alpha = calibration.alpha
    lines = [
        f"A signal that ignores the challenge passes at most {alpha:g} of them, and at most {budget_risk(alpha):.2g} "
        f"over the budget of {UNANSWERED_BUDGET} unanswered challenges."
    ]
    if calibration.codes and (tryout := calibration.codes.tryout):
        lines.append(
            f"Flashing codes: {_told(tryout)} Each was a trial of {CODE_TRIAL_FRAMES / FRAMES_PER_S:.1f} s that the "
            f"fit had not seen. A real challenge may go on for {LOOK_FRAMES[-1] / FRAMES_PER_S:g} s."
        )
    if calibration.eyes and (tryout := calibration.eyes.tryout):
        lines.append(
            f"Closed eyes: {_told(tryout)} They were pieced together from steady closure, which is easier than "
            "following tones."
        )
    elif calibration.eyes and not calibration.eyes.closed_scores:
        lines.append("Closed eyes: not tried, for lack of a recording with the eyes closed. Give one with --closed.")
    return [*lines, *cautions(calibration)]


def _told(tryout: Tryout) -> str:
    mean = f", after {tryout.mean_s:.1f} s on average" if tryout.mean_s else ""
    return f"{tryout.confirmed} of {tryout.tried} trial answers were understood{mean}."


def cautions(calibration: Calibration) -> list[str]:
    """A sentence for each kind of challenge that mostly fails for this wearer."""
    parts = {"flashing codes": calibration.codes, "closed eyes": calibration.eyes}
    return [
        f"Confirmation by {name} does not work well for this wearer: most answers may go unheard. Reseat the "
        "electrodes at the back of the head, and calibrate again."
        for name, part in parts.items()
        if part and part.tryout and part.tryout.confirmed < _LEAST_UTILITY * part.tryout.tried
    ]
