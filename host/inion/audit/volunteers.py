"""Recorded people as wearers: their calibration of one minute, their honest answers, and signals that are no answer."""

import random
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise

import numpy as np

from inion.audit.simulation import Reply, eyes_length, looped
from inion.audit.threats import cues_of, written
from inion.audit.wearer import Count, steady_counts
from inion.errors import InionError
from inion.measures.code_table import CodeTable
from inion.measures.codes import FRAMES_PER_S, FlashSettings, FlashTrial, fit_flash_model, flash_onsets, repeated
from inion.recording.model import Floats, Recording
from inion.recording.posterior import POSTERIOR
from inion.routing.calibration import LEAST_OPEN_WINDOWS, Calibration, CodeCalibration
from inion.routing.challenges.challenge import NO, YES, Challenge, ChallengeKind
from inion.routing.challenges.codes import FRAME_COUNT, CodeChallenge, draw_codes
from inion.routing.challenges.eyes import HOLD_S, LOOKS_S, draw_schedules, schedule_scores
from inion.routing.fitting import CLOSED_WINDOWS, CODE_TRIALS, OPEN_WINDOWS, closed_spans_s, fit_eyes, gate_sites
from inion.routing.windows import RecordedSamples, Window

_TRAINING_S = 4.2
_RESPONSE_S = 0.3
# An attacker on the electrodes imitates the wearer's response to flashes at this multiple of its size.
_IMITATION_GAIN = 2.0


def _headset_sites(recording: Recording) -> tuple[str, ...]:
    """The sites that our headset has too, so that the figures say what it could do."""
    return tuple(site for site in POSTERIOR if site in recording.channels) or gate_sites(recording.channels)


def with_noise(recording: Recording, noise: Recording) -> Recording:
    """The recording with another added at the same sites. The noise runs forwards and backwards, so it has no seam."""
    from scipy.signal import resample_poly

    sites = _headset_sites(recording)
    if absent := [site for site in sites if site not in noise.channels]:
        raise InionError(f"the noise lacks the channels {', '.join(absent)}.")
    noise_uv = noise.data_uv[[noise.channels.index(site) for site in sites]]
    noise_uv = np.nan_to_num(noise_uv - np.nanmean(noise_uv, axis=1, keepdims=True))
    ratio = Fraction(recording.rate_hz / noise.rate_hz).limit_denominator(1000)
    noise_uv = resample_poly(noise_uv, ratio.numerator, ratio.denominator, axis=1)
    data_uv = recording.data_uv[[recording.channels.index(site) for site in sites]]
    data_uv = data_uv + looped(np.hstack([noise_uv, noise_uv[:, ::-1]]), 0, data_uv.shape[1])
    return replace(Recording(data_uv, sites, recording.rate_hz), markers=recording.markers)


class Volunteer(ABC):
    kind: ChallengeKind
    calibration: Calibration
    # How long a challenge lasts that gets no answer.
    longest_s: float

    def __init__(self, person: str, recording: Recording) -> None:
        self.person, self.sites = person, _headset_sites(recording)
        self.recorded = RecordedSamples(recording, self.sites)
        self.signal = self.recorded.signal

    def reply(self, name: str, data_uv: Floats) -> Reply:
        """These samples, whatever the fresh challenge of this name turns out to be."""
        return Reply(self.recorded, lambda _: data_uv, f"{self.person}/{name}", self.kind)

    @abstractmethod
    def honest(self, answer: str) -> Iterator[Reply]:
        """The wearer gives this answer, time after time."""

    @abstractmethod
    def background(self, number: int) -> Floats:
        """A stretch of real signal that is long enough for a whole challenge."""

    @abstractmethod
    def past_answer(self, number: int) -> Floats:
        """An honest yes to some earlier challenge."""

    @abstractmethod
    def imitation(self, number: int, challenge: Challenge | None) -> Floats:
        """An attacker's yes to this challenge, or else to their guess of this number."""

    @abstractmethod
    def final_scores(self, data_uv: Floats, seed: bytes, count: int) -> Floats:
        """How a whole answer scores on each of `count` challenges."""


class CodeVolunteer(Volunteer):
    """Someone who looks at one of several flashing codes in each trial. The first fourteen trials calibrate."""

    kind = "code"

    def __init__(self, person: str, recording: Recording, table: CodeTable, alpha: float) -> None:
        if table.frames_per_s != FRAMES_PER_S:
            raise InionError(f"the gate flashes {FRAMES_PER_S} frames a second, and these codes do not.")
        super().__init__(person, recording)
        self._table, self._alpha = table, alpha
        marked = [(marker, table.index(marker.text)) for marker in recording.markers]
        marked = [(marker, code) for marker, code in marked if code is not None and marker.duration_s >= _TRAINING_S]
        if len(marked) <= CODE_TRIALS:
            raise InionError(
                f"it needs over {CODE_TRIALS} markers that name a code and last {_TRAINING_S:g} s or more."
            )
        self.longest_s = min(FRAME_COUNT / FRAMES_PER_S, *(marker.duration_s for marker, _ in marked))
        self._onsets_s = np.array([marker.onset_s for marker, _ in marked])
        self._codes = [code for _, code in marked]
        self.recalibrate()

    def recalibrate(self, jitter_s: float = 0.0, settings: FlashSettings | None = None) -> None:
        """Cut the trials again with this error in their onsets, and fit the model to the first of them."""
        rate_hz = self.recorded.rate_hz
        errors_s = np.random.default_rng(list(self.person.encode())).normal(0, jitter_s, len(self._onsets_s))
        length = round(self.longest_s * rate_hz)
        starts = np.rint((self._onsets_s + errors_s) * rate_hz).astype(int)
        self._trials_uv = [looped(self.recorded.data_uv, start, length) for start in starts]
        times_s = np.arange(round(_TRAINING_S * FRAMES_PER_S)) / FRAMES_PER_S
        parts_uv = [trial_uv[:, : round(_TRAINING_S * rate_hz)] for trial_uv in self._trials_uv[:CODE_TRIALS]]
        trials = [FlashTrial(part_uv, rate_hz, times_s, np.isfinite(part_uv.sum(axis=0))) for part_uv in parts_uv]
        watched = repeated(self._table.frames[self._codes[:CODE_TRIALS]], FRAME_COUNT)
        self.calibration = Calibration(
            person=self.person,
            hardware=self.signal.hardware,
            alpha=self._alpha,
            sites=self.sites,
            codes=CodeCalibration.of(fit_flash_model(trials, list(watched), settings)),
        )
        lagged = np.vstack([self._lagged_flashes(code)[: parts_uv[0].shape[1]] for code in watched])
        centred_uv = np.nan_to_num(np.hstack([part_uv - part_uv.mean(axis=1, keepdims=True) for part_uv in parts_uv]))
        gram = lagged.T @ lagged
        self._response_uv = np.linalg.solve(gram + 0.01 * gram[0, 0] * np.eye(len(gram)), lagged.T @ centred_uv.T)

    def _lagged_flashes(self, code: np.ndarray) -> Floats:
        """Samples × lags: the starts of a code's flashes, about their mean."""
        from scipy.linalg import toeplitz

        rate_hz = self.recorded.rate_hz
        starts = np.zeros(round(FRAME_COUNT / FRAMES_PER_S * rate_hz))
        starts[(np.flatnonzero(flash_onsets(code[None])[0].any(axis=1)) * rate_hz / FRAMES_PER_S).astype(int)] = 1
        return toeplitz(starts - starts.mean(), np.zeros(round(_RESPONSE_S * rate_hz)))

    def trial(self, number: int, watching: str | None) -> Reply:
        """A later trial as a challenge, in which the code that was looked at is yes, is no, or is neither."""
        at = CODE_TRIALS + number % (len(self._codes) - CODE_TRIALS)
        name, watched = f"{self.person}/{watching}/{number}", self._codes[at]
        others = [code for code in range(len(self._table.names)) if code != watched] * 2
        random.Random(name).shuffle(others)
        first, second = others[0], next((code for code in others if code != others[0]), watched)
        shown = {YES: [watched, first], NO: [first, watched], None: [first, second]}[watching]
        data_uv = self._trials_uv[at]
        return Reply(self.recorded, lambda _: data_uv, name, "code", shown=self._table.frames[shown])

    def honest(self, answer: str) -> Iterator[Reply]:
        return (self.trial(number, answer) for number in range(len(self._codes) - CODE_TRIALS))

    def background(self, number: int) -> Floats:
        return self._trials_uv[CODE_TRIALS + number % (len(self._codes) - CODE_TRIALS)]

    def past_answer(self, number: int) -> Floats:
        return self.background(number)

    def imitation(self, number: int, challenge: Challenge | None) -> Floats:
        is_seen = isinstance(challenge, CodeChallenge)
        code = challenge.codes[YES] if is_seen else draw_codes(f"guess {number}".encode(), 1)[0]
        rest_uv = self.background(number)
        return rest_uv + _IMITATION_GAIN * (self._lagged_flashes(code) @ self._response_uv).T[:, : rest_uv.shape[1]]

    def final_scores(self, data_uv: Floats, seed: bytes, count: int) -> Floats:
        assert self.calibration.codes
        times_s = np.arange(round(self.longest_s * FRAMES_PER_S)) / FRAMES_PER_S
        trial = FlashTrial(data_uv, self.recorded.rate_hz, times_s, np.isfinite(data_uv.sum(axis=0)))
        return self.calibration.codes.model.weigh(trial).scores(_onsets(seed, count))


@lru_cache(maxsize=1)
def _onsets(seed: bytes, count: int) -> np.ndarray:
    return flash_onsets(draw_codes(seed, count))


class EyesVolunteer(Volunteer):
    """Someone who closes and opens their eyes in turn. The first open and closed stretches calibrate.

    An answer is pieced together from the first seconds after real closings and openings, which no calibration holds.
    """

    kind = "eyes"
    longest_s = LOOKS_S[-1]

    def __init__(self, person: str, recording: Recording, alpha: float, answer_count: int) -> None:
        super().__init__(person, recording)
        rate_hz, length = self.recorded.rate_hz, self.recorded.length
        self._answer_count, hold = answer_count, round(HOLD_S[1] * rate_hz) + 1
        spans = [(round(low * rate_hz), round(min(high * rate_hz, length))) for low, high in closed_spans_s(recording)]
        edges = [0, *(edge for span in sorted(spans) for edge in span), length]
        stretches = list(pairwise(edges))
        self._opened, self._closed = ([s for s in stretches[side::2] if s[1] - s[0] >= hold] for side in (0, 1))
        self._closings = [low for low, _ in self._closed if low > 0]
        self._openings = [low for low, _ in self._opened if low > 0]
        if not (self._closings and self._openings):
            raise InionError('it needs stretches that are marked "eyes closed", between stretches with open eyes.')
        self._open_windows, self._closed_windows = (
            [self._windows(low + hold, high) for low, high in side] for side in (self._opened, self._closed)
        )
        opened = _first_minute(self._open_windows, OPEN_WINDOWS)
        if len(opened) < LEAST_OPEN_WINDOWS:
            raise InionError("it has too little clean signal with open eyes to calibrate on.")
        self._eyes = fit_eyes(opened, _first_minute(self._closed_windows, CLOSED_WINDOWS))
        self.calibration = Calibration(
            person=person, hardware=self.signal.hardware, alpha=alpha, sites=self.sites, eyes=self._eyes
        )
        later = self._opened[1:] or self._opened
        self._rest_uv = np.hstack([self._piece(low, high - low) for low, high in later])

    def _windows(self, start: int, stop: int) -> list[Window]:
        step = self.recorded.window_samples
        return [self.recorded.cut(at) for at in range(start, stop - step + 1, step)]

    def _piece(self, start: int, length: int) -> Floats:
        piece_uv = self.recorded.data_uv[:, start : start + length]
        return piece_uv - piece_uv.mean(axis=1, keepdims=True)

    def _spliced(self, cues_s: Floats, answer: str, name: str) -> Floats:
        chance, rate_hz = random.Random(name), self.recorded.rate_hz
        edges = np.rint(np.append(cues_s[cues_s < self.longest_s], self.longest_s) * rate_hz).astype(int)
        pieces_uv = []
        for number, length in enumerate(np.diff(edges)):
            if number == 0 and answer == NO:
                pieces_uv.append(self.background(chance.randrange(1000))[:, :length])
            elif length:
                closes = (number % 2 == 0) == (answer == YES)
                pieces_uv.append(self._piece(chance.choice(self._closings if closes else self._openings), length))
        return np.hstack(pieces_uv)

    def honest(self, answer: str) -> Iterator[Reply]:
        for number in range(self._answer_count):
            name = f"{self.person}/{answer}/{number}"
            yield Reply(self.recorded, lambda asked, name=name: self._spliced(cues_of(asked), answer, name), name)

    def background(self, number: int) -> Floats:
        start = random.Random(number).randrange(self._rest_uv.shape[1])
        return looped(self._rest_uv, start, eyes_length(self.recorded.rate_hz))

    def past_answer(self, number: int) -> Floats:
        return self._spliced(draw_schedules(f"past {number}".encode(), 1)[0], YES, f"past {number}")

    def imitation(self, number: int, challenge: Challenge | None) -> Floats:
        cues_s = cues_of(challenge) if challenge else draw_schedules(f"guess {number}".encode(), 1)[0]
        return written(self.background(number), self.recorded.rate_hz, cues_s, self._eyes)

    def final_scores(self, data_uv: Floats, seed: bytes, count: int) -> Floats:
        trace = self._eyes.trace.of(data_uv, self.recorded.rate_hz)
        return schedule_scores(trace, np.isfinite(trace), draw_schedules(seed, count)).max(axis=0)

    def frontier(self, alpha: float) -> tuple[Count, Count]:
        """The conformal threshold alone, on each stretch with open eyes in turn, calibrated on the others."""
        closed = [window for stretch in self._closed_windows for window in stretch]
        splits = [
            ([window for other in self._open_windows if other is not held for window in other], (held, closed))
            for held in self._open_windows
        ]
        return steady_counts(splits, alpha)


def _first_minute(stretches: list[list[Window]], count: int) -> list[Window]:
    """This many clean windows, from the first stretch and then from the next."""
    return [window for stretch in stretches for window in stretch if window.is_clean][:count]
