"""One participant's way through a protocol of trials. The window keeps their time, and reports each as it ends.

    instructions for lead_in_s -> the window shows the trials that are left -> a last second of signal -> done
              ^                                   |
              +------------- resume ---------- paused

A trial that a pause cuts short is marked bad, and is not shown again.
"""

import math
from collections import Counter

from inion.errors import InionError
from inion.live.contract import ApiCue, ApiTrialProgress
from inion.live.experiment.contract import ApiSeenFrames, ApiShownTrial, ApiTrial, ApiTrials
from inion.live.experiment.protocol import PlannedTrial, TrialProtocol
from inion.live.experiment.run import MarkerPen, ProtocolRun
from inion.sources.wearer.model import VirtualWearer

# The recording goes on this long after the last trial, so that its epoch is whole.
_TAIL_S = 1.0
# To a virtual wearer, a condition is a target if it has at most this share of the trials.
_RARE_SHARE = 0.3


class TrialRun(ProtocolRun):
    """`screen_hz` is the measured rate of the participant's screen, which chooses each flicker's frequency."""

    def __init__(
        self, protocol: TrialProtocol, order_number: int, now_s: float, pen: MarkerPen, screen_hz: float
    ) -> None:
        super().__init__(pen, now_s + protocol.lead_in_s)
        self.screen_hz = screen_hz
        self._protocol = protocol
        self._trials = protocol.trials_for(order_number)
        self._counts = Counter(protocol.trials[trial.kind].name for trial in self._trials)
        self._is_showing = False
        self._next_number = self._bad_count = 0
        self._clock_error_s = 0.0
        self._left_s = sum(map(self._length_s, self._trials))

    @property
    def is_showing(self) -> bool:
        """Whether the window is to show trials now."""
        return self._is_showing and self.state == "running"

    def advance(self, now_s: float) -> bool:
        if self.state != "running" or now_s < self.due_s:
            return False
        self._end_pause(now_s)
        self._is_showing, self.due_s = self._next_number < len(self._trials), math.inf
        self._become("running" if self._is_showing else "done")
        return True

    def resume(self, now_s: float) -> None:
        if self.state == "paused":
            self._is_showing, self.due_s = False, now_s + self._protocol.lead_in_s
            self._become("running")

    def remaining(self) -> ApiTrials:
        trials = []
        for number in range(self._next_number, len(self._trials)):
            trial = self._trials[number]
            flicker = self._protocol.trials[trial.kind].flicker_on(self.screen_hz)
            trials.append(ApiTrial(number=number, **trial._asdict(), frames_per_cycle=flicker and flicker[1]))
        return ApiTrials(run=self.id, trials=trials)

    def take(self, shown: ApiShownTrial, now_s: float) -> None:
        """Mark a trial that the window has shown. A report that comes twice counts once."""
        trial = self._trial(shown.number)
        if shown.number < self._next_number:
            return
        kind = self._protocol.trials[trial.kind]
        columns = {"kind": "trial"}
        if shown.response is not None and shown.response_time_s is not None:
            columns |= {"response": shown.response, "response_time": f"{shown.response_time_s:.4f}"}
        if any(each.key for each in self._protocol.trials):
            columns["correct"] = "1" if shown.response == kind.key else "0"
        if shown.bad:
            columns["bad"] = shown.bad
        self._pen.mark(trial.code or kind.condition_on(self.screen_hz), shown.onset_s, shown.duration_s, columns)
        self._left_s -= sum(map(self._length_s, self._trials[self._next_number : shown.number + 1]))
        self._next_number = shown.number + 1
        self._bad_count += bool(shown.bad)
        self._clock_error_s = max(self._clock_error_s, shown.clock_error_s)
        if self._next_number == len(self._trials):
            self.due_s = now_s + _TAIL_S

    def show_to(self, wearer: VirtualWearer, seen: ApiSeenFrames) -> None:
        """Tell a virtual wearer what the window has just shown."""
        kind = self._protocol.trials[self._trial(seen.number).kind]
        times_s, lit = zip(*seen.frames, strict=True)
        has_onset = seen.first <= 0 < seen.first + len(times_s)
        if kind.shape == "codes":
            wearer.see_frames(times_s, lit)
        elif kind.flicker_hz:
            wearer.see_flicker(times_s, lit)
        elif has_onset and kind.shape == "checkerboard":
            wearer.see_reversal(times_s[-seen.first])
        elif has_onset:
            is_rare = self._counts[kind.name] <= _RARE_SHARE * len(self._trials)
            wearer.see_stimulus(times_s[-seen.first], is_target=is_rare)
        if self.is_showing:
            wearer.told_until_s = times_s[-1]

    def timing_note(self) -> str:
        """How good the timing was, for the recording's notes."""
        return (
            f"The participant's window showed {self._next_number:,} of {len(self._trials):,} trials at "
            f"{self.screen_hz:.4g} frames a second, and marked {self._bad_count:,} as bad. Its clock was known to "
            f"within {1000 * self._clock_error_s:.1f} ms. The screen's own delay is not included."
        )

    def _trial(self, number: int) -> PlannedTrial:
        if number >= len(self._trials):
            raise InionError(f"The protocol has only {len(self._trials)} trials.")
        return self._trials[number]

    def _length_s(self, trial: PlannedTrial) -> float:
        return self._protocol.trials[trial.kind].duration_s + trial.gap_s

    def _running_cue(self, now_s: float) -> ApiCue:
        progress = ApiTrialProgress(
            showing=self.is_showing,
            shown_count=self._next_number,
            bad_count=self._bad_count,
            count=len(self._trials),
        )
        return ApiCue(
            run=self.id,
            number=self._cue_number,
            text=self._protocol.cue,
            left_s=0.0 if self.is_over else max(0.0, self._left_s),
            state=self.state,
            trials=progress,
        )
