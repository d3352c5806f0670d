"""Guides a wearer through a minute's calibration on a running stream, for closed eyes or for flashing codes."""

import secrets
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime

import numpy as np

from inion.errors import InionError
from inion.measures.codes import LEAST_RATE_HZ, FlashTrial, Frames
from inion.recording.model import Block
from inion.routing.calibration import Calibration, CodeCalibration, EyesCalibration
from inion.routing.challenges.challenge import PIECE_S
from inion.routing.challenges.codes import draw_codes
from inion.routing.fitting import (
    CLOSED_WINDOWS,
    CODE_TRIAL_FRAMES,
    CODE_TRIALS,
    OPEN_WINDOWS,
    REACTION_S,
    gate_sites,
    tried_codes,
    tried_eyes,
)
from inion.routing.machine import PATIENCE_S
from inion.routing.windows import WINDOW_S, RecentSamples, Window

_CLOSURES = 2
_PAUSE_S = 0.5
# How many windows or trials in a row may fail the quality checks before the sitting is given up.
_MOST_POOR_WINDOWS, _MOST_POOR_TRIALS = 30, 5


class WearerSitting:
    """Reads the stream itself. `say` tells the wearer and the operator what is going on."""

    def __init__(self, blocks: Iterable[Block], alpha: float, say: Callable[[str], object]) -> None:
        self._blocks, self._alpha, self._say = iter(blocks), alpha, say
        self._newest = self._next()
        try:
            self._sites = gate_sites(self._newest.channels)
        except InionError as error:
            raise InionError(f"This stream cannot be calibrated: {error}") from error
        self._recent = RecentSamples(self._newest, self._sites, 2 * PATIENCE_S)
        self._recent.push(self._newest)

    def calibration(
        self, person: str, headset: str | None, eyes: EyesCalibration | None, codes: CodeCalibration | None
    ) -> Calibration:
        """A calibration of this stream with these parts."""
        return Calibration(
            person=person,
            hardware=self._newest.hardware,
            alpha=self._alpha,
            sites=self._sites,
            headset=headset,
            made_at=datetime.now(UTC),
            eyes=eyes,
            codes=codes,
        )

    def eyes(self, cue: Callable[[bool], object]) -> EyesCalibration:
        """`cue(True)` sounds the high tone, to close the eyes, and `cue(False)` the low one."""
        self._say("Keep your eyes open for 40 seconds, and look at the screen as you will in use.")
        opened: list[Window] = []
        poor_count = 0
        while len(opened) < OPEN_WINDOWS:
            window = self._wait(WINDOW_S)
            poor_count = 0 if window.is_clean else poor_count + 1
            if window.is_clean:
                opened.append(window)
            elif poor_count == _MOST_POOR_WINDOWS:
                raise InionError(f"The signal is too poor to calibrate ({_faults([window])}).", "bad_quality")
            elif poor_count % 5 == 0:
                self._say(f"Waiting for clean signal ({_faults([window])}).")
        self._say("Now twice: close your eyes at the high tone, and open them at the low one.")
        closed: list[Window] = []
        for _ in range(_CLOSURES):
            self._wait(1.5 * WINDOW_S)
            cue(True)
            self._wait(REACTION_S)
            closed += [self._wait(WINDOW_S) for _ in range(CLOSED_WINDOWS // _CLOSURES)]
            cue(False)
        return tried_eyes(opened, [window for window in closed if window.is_clean], self._alpha)

    def codes(self, mark: Callable[[int], object], flash: Callable[[Frames], Sequence[float]]) -> CodeCalibration:
        """`mark(number)` shows which patch to watch in that trial, and `flash(codes)` flashes it with the first code.

        `flash` returns at once, with a list that fills with the time of each frame on the clock of the blocks.
        """
        if self._recent.rate_hz < LEAST_RATE_HZ:
            raise InionError(f"Flashing codes need at least {LEAST_RATE_HZ:g} samples a second.")
        trials: list[FlashTrial] = []
        watched: list[Frames] = []
        poor_count = 0
        self._say("Look at the marked patch while it flashes, and blink in the pauses. This takes about a minute.")
        self._wait(2 * WINDOW_S)
        while len(trials) < CODE_TRIALS:
            codes = draw_codes(secrets.token_bytes(16), 2, CODE_TRIAL_FRAMES)
            mark(len(trials))
            # The wearer needs longer to find the patch at the start and half way, when it changes sides.
            self._wait(_PAUSE_S if len(trials) % (CODE_TRIALS // 2) else WINDOW_S)
            trial, pieces = self._trial(flash(codes))
            is_good = np.isfinite(trial.data_uv).all() and trial.kept.mean() >= 0.5
            poor_count = 0 if is_good else poor_count + 1
            if is_good:
                trials.append(trial)
                watched.append(codes[0])
            elif poor_count == _MOST_POOR_TRIALS:
                raise InionError(f"The signal is too poor to calibrate ({_faults(pieces)}).", "bad_quality")
        return tried_codes(trials, watched, self._alpha)

    def _trial(self, times_s: Sequence[float]) -> tuple[FlashTrial, list[Window]]:
        """The samples of one flashing once it is over, and the pieces in which they were judged."""
        recent = self._recent
        latest = recent.position + round(1.5 * PATIENCE_S * recent.rate_hz)
        while len(times_s) < CODE_TRIAL_FRAMES and recent.position < latest:
            self._read()
        block = self._newest
        frames_at = (
            block.start_sample + (np.array(times_s[:CODE_TRIAL_FRAMES]) - (block.host_time_s or 0)) * block.rate_hz
        )
        earliest = latest - round(1.6 * PATIENCE_S * recent.rate_hz)
        is_whole = len(frames_at) == CODE_TRIAL_FRAMES and (np.diff(frames_at) > 0).all()
        if not (is_whole and earliest < frames_at[0] and frames_at[-1] < latest):
            raise InionError("The wearer's window did not show the flashing. Keep it in view.", "no_cue")
        start, piece = int(frames_at[0]), round(PIECE_S * recent.rate_hz)
        stop = int(frames_at[-1]) + piece // 10
        while recent.position < stop:
            self._read()
        kept, pieces = np.ones(stop - start, bool), []
        for at in range(start, stop, piece):
            end = min(at + piece, stop)
            pieces.append(recent.cut(end - piece, end))
            kept[at - start : end - start] = pieces[-1].is_clean
        times_in_trial_s = (frames_at - start) / recent.rate_hz
        return FlashTrial(recent.cut(start, stop).data_uv, recent.rate_hz, times_in_trial_s, kept), pieces

    def _next(self) -> Block:
        if (block := next(self._blocks, None)) is None:
            raise InionError("The stream ended before the calibration did.", "ended")
        return block

    def _read(self) -> None:
        self._newest = self._next()
        self._recent.push(self._newest)

    def _wait(self, seconds: float) -> Window:
        """The window that ends when the time is up."""
        until = self._recent.position + round(seconds * self._recent.rate_hz)
        while self._recent.position < until:
            self._read()
        return self._recent.last(WINDOW_S)


def _faults(windows: Sequence[Window]) -> str:
    faults = {channel: checks for window in windows for channel, checks in window.faults.items()}
    return "; ".join(f"{channel}: {', '.join(checks).replace('_', ' ')}" for channel, checks in faults.items())
