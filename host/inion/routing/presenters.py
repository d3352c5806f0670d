"""How a question and its challenge reach the wearer: by tones, or straight to a virtual wearer."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from inion.measures.codes import FRAMES_PER_S
from inion.routing.challenges.challenge import NO, YES, ChallengeKind
from inion.routing.command import StartFlashing, WearerQuestion
from inion.sources.wearer.model import VirtualWearer

EYES_INSTRUCTION = "For yes, close your eyes at each high tone and open them at each low one. For no, do the opposite."


class ScreenReports(Protocol):
    """What a presenter tells the gate, from any thread. Times are on the clock of a block's `host_time_s`."""

    def shown(self, nonce: str) -> None: ...

    def frames(self, nonce: str, times_s: Sequence[float]) -> None: ...


class Presenter:
    """The base shows nothing. The gate calls every method from the thread that feeds it."""

    @property
    def kind(self) -> ChallengeKind | None:
        """The challenge that the wearer can be given now, if any."""
        return None

    def ask(self, question: WearerQuestion, reports: ScreenReports) -> None:
        """Show the question, and report it as shown."""

    def flash(self, flashing: StartFlashing, reports: ScreenReports, now_s: float) -> None:
        """Start flashing, and report the frames as they appear."""

    def cue(self, is_high: bool, now_s: float) -> None:
        """Sound a tone."""

    def tick(self, reports: ScreenReports, now_s: float) -> None:
        """Some time has passed."""

    def close(self, reason: str, now_s: float) -> None:
        """Take the question away."""


class TonePresenter(Presenter):
    """Calls `prompt(action, description)`, a function for each tone, and `done` when the tones are over."""

    def __init__(
        self,
        prompt: Callable[[str, str], object],
        high: Callable[[], object],
        low: Callable[[], object],
        done: Callable[[], object],
    ) -> None:
        self._prompt, self._high, self._low, self._done = prompt, high, low, done
        self._has_sounded = False

    @property
    def kind(self) -> ChallengeKind | None:
        return "eyes"

    def ask(self, question: WearerQuestion, reports: ScreenReports) -> None:
        self._prompt(question.action or "", "\n    ".join([question.description, *question.quoted[1:]]))
        reports.shown(question.nonce)

    def cue(self, is_high: bool, now_s: float) -> None:
        (self._high if is_high else self._low)()
        self._has_sounded = True

    def close(self, reason: str, now_s: float) -> None:
        # However it ended, the wearer must not be left waiting with closed eyes.
        has_sounded, self._has_sounded = self._has_sounded, False
        if has_sounded:
            self._done()


class VirtualEyes:
    """Tells a virtual wearer what is on the screen and which tone sounds, so that their signal answers it."""

    def __init__(self, wearer: VirtualWearer) -> None:
        self._wearer = wearer

    def read(self, question: WearerQuestion) -> None:
        if question.answers == (YES, NO):
            self._wearer.next_question()

    def see(self, flashing: StartFlashing, first: int, times_s: Sequence[float]) -> None:
        """The frames from number `first` on. Of a menu, or in a calibration, they look at the first patch."""
        is_question = tuple(flashing.codes) == (YES, NO)
        for number, (answer, code) in enumerate(flashing.codes.items()):
            lit = code[first : first + len(times_s)].tolist()
            if is_question:
                self._wearer.see_frames(times_s[: len(lit)], lit, "yes" if answer == YES else "no")
            elif number < 2:
                self._wearer.see_frames(times_s[: len(lit)], lit, "other" if number else None)

    def hear(self, is_high: bool, now_s: float) -> None:
        self._wearer.hear_eyes_cue(now_s, closed=is_high != (self._wearer.answer == NO))

    def set_eyes(self, closed: bool, now_s: float) -> None:
        self._wearer.hear_eyes_cue(now_s, closed)


class VirtualPresenter(Presenter):
    """Stands in for a screen of 60 frames a second and a speaker, before a virtual wearer."""

    # The wearer must be told of a frame before the samples that answer it are made.
    _AHEAD_S = 0.5

    def __init__(self, wearer: VirtualWearer, kind: ChallengeKind, prompt: Callable[[str, str], object]) -> None:
        self._eyes, self._prompt = VirtualEyes(wearer), prompt
        self._kind: ChallengeKind = kind
        self._flashing: StartFlashing | None = None
        self._started_s, self._shown_count = 0.0, 0

    @property
    def kind(self) -> ChallengeKind | None:
        return self._kind

    def ask(self, question: WearerQuestion, reports: ScreenReports) -> None:
        if question.action:
            self._prompt(question.action, "\n    ".join([question.description, *question.quoted[1:]]))
        self._eyes.read(question)
        reports.shown(question.nonce)

    def flash(self, flashing: StartFlashing, reports: ScreenReports, now_s: float) -> None:
        self._flashing, self._started_s, self._shown_count = flashing, now_s, 0
        self.tick(reports, now_s)

    def cue(self, is_high: bool, now_s: float) -> None:
        self._eyes.hear(is_high, now_s)

    def tick(self, reports: ScreenReports, now_s: float) -> None:
        if self._flashing is None:
            return
        count = int((now_s + self._AHEAD_S - self._started_s) * FRAMES_PER_S)
        if count > self._shown_count:
            times_s = (self._started_s + np.arange(self._shown_count, count) / FRAMES_PER_S).tolist()
            self._eyes.see(self._flashing, self._shown_count, times_s)
            reports.frames(self._flashing.nonce, times_s)
            self._shown_count = count

    def close(self, reason: str, now_s: float) -> None:
        self._flashing = None
        self._eyes.set_eyes(False, now_s)
