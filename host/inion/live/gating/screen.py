"""The participant's window as the gate's presenter. What it is to do goes out as events that need the page's token."""

import threading
from collections.abc import Callable, Sequence
from typing import Literal

from pydantic import BaseModel

from inion.live.session import LiveSession
from inion.measures.codes import as_digits
from inion.routing.challenges.challenge import ChallengeKind
from inion.routing.command import StartFlashing, WearerQuestion
from inion.routing.policy import REASONS
from inion.routing.presenters import EYES_INSTRUCTION, Presenter, ScreenReports, VirtualEyes

_CODE_INSTRUCTION = "Read this. When the patches flash, look at your answer. Any key stops the flashing."
_ENDINGS = {"confirmed": "Yes.", "declined": "No.", "chosen": "Chosen.", "not_confirmed": "No answer was heard."}


class GateScreenStep(BaseModel):
    """`patches` has a label for each. `codes` has their frames, in the same order."""

    step: Literal["ask", "flash", "tone", "close"]
    nonce: str | None
    lead: str = ""
    quoted: Sequence[str] = ()
    instruction: str = ""
    patches: Sequence[str] = ()
    codes: Sequence[str] = ()
    is_high: bool = False


class PageScreen(Presenter):
    """`has_codes` says whether the wearer is calibrated for them."""

    def __init__(self, session: LiveSession, has_codes: Callable[[], bool]) -> None:
        self._session, self._has_codes = session, has_codes
        self.eyes = VirtualEyes(session.wearer) if session.wearer else None
        # What is on the screen, and what is flashing with the times of its frames so far.
        self.nonce: str | None = None
        self._flashing: StartFlashing | None = None
        self._times_s: list[float] = []
        self._lock = threading.Lock()

    @property
    def is_free(self) -> bool:
        control = self._session.control
        return control.window.present() is not None and not control.is_running_protocol

    @property
    def kind(self) -> ChallengeKind | None:
        if not self.is_free:
            return None
        return "code" if self._session.control.flashing_agreed and self._has_codes() else "eyes"

    @property
    def is_flashing(self) -> bool:
        return self._flashing is not None

    def ask(self, question: WearerQuestion, reports: ScreenReports) -> None:
        if self.eyes:
            self.eyes.read(question)
        if question.kind == "code":
            self.show(question.nonce, question.lead, question.quoted, _CODE_INSTRUCTION, question.answers)
        else:
            self.show(question.nonce, question.lead, question.quoted, EYES_INSTRUCTION)

    def show(
        self, nonce: str, lead: str, quoted: Sequence[str] = (), instruction: str = "", patches: Sequence[str] = ()
    ) -> None:
        self.nonce = nonce
        self._send(step="ask", lead=lead, quoted=quoted, instruction=instruction, patches=patches)

    def flash(self, flashing: StartFlashing, reports: ScreenReports, now_s: float) -> None:
        self.start_flashing(flashing, list(flashing.codes))

    def start_flashing(self, flashing: StartFlashing, order: Sequence[str]) -> list[float]:
        """Flash the codes in this order of patches. The list that is returned fills with the frames' times."""
        with self._lock:
            self._flashing, self._times_s = flashing, []
            # The operator may have taken the agreement back while the wearer was reading.
            if self._session.control.flashing_agreed:
                self._send(step="flash", codes=[as_digits(flashing.codes[label]) for label in order])
            return self._times_s

    def take_frames(self, nonce: str, first: int, times_s: Sequence[float]) -> bool:
        """Note frames that the window has shown. False if they are not the next of what is flashing."""
        with self._lock:
            if self._flashing is None or nonce != self._flashing.nonce or first != len(self._times_s):
                return False
            self._times_s += times_s
            if self.eyes:
                self.eyes.see(self._flashing, first, times_s)
            return True

    def cue(self, is_high: bool, now_s: float) -> None:
        if self.eyes:
            self.eyes.hear(is_high, now_s)
        self.tone(is_high)

    def tone(self, is_high: bool) -> None:
        self._send(step="tone", is_high=is_high)

    def close(self, reason: str, now_s: float) -> None:
        if self.eyes:
            self.eyes.set_eyes(False, now_s)
        self.clear(_ENDINGS.get(reason) or f"Not run: {REASONS[reason]}.")

    def clear(self, last_words: str) -> None:
        self._send(step="close", lead=last_words)
        self.nonce = self._flashing = None

    def _send(self, **fields: object) -> None:
        self._session.page_hub.publish("gate_screen", GateScreenStep.model_validate({"nonce": self.nonce, **fields}))
