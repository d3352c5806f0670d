"""What every run of a protocol shares: its state, its cue's number, and the marker of a pause. No clock and no thread.

A pause's marker lasts until measuring goes on, so it also covers the time that the participant needs to settle again.
"""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from inion.live.contract import ApiCue

# MNE leaves out what a marker with this prefix covers.
PAUSE_MARKER = "BAD_pause"
RunState = Literal["running", "paused", "done", "aborted"]
# A marker that is still running, as its number and its onset.
OpenMarker = tuple[int, float]
_TEXTS = {"paused": "Paused.", "done": "Done. Thank you.", "aborted": "Stopped."}
_END_TONE_HZ = 330.0


@dataclass(frozen=True)
class MarkerPen:
    """`mark(text, at_s, duration_s, columns)` gives a number for `resize(number, duration_s)`."""

    mark: Callable[[str, float, float, Mapping[str, str]], int]
    resize: Callable[[int, float], None]


class ProtocolRun(ABC):
    """One participant's way through a protocol. Times are on the host's clock."""

    def __init__(self, pen: MarkerPen, due_s: float) -> None:
        self.id = secrets.token_hex(8)
        self.state: RunState = "running"
        # When `advance` next has something to do.
        self.due_s = due_s
        self._pen = pen
        self._cue_number = 0
        self._pause_marker: OpenMarker | None = None
        self._why_paused: str | None = None

    @property
    def is_over(self) -> bool:
        return self.state in ("done", "aborted")

    @abstractmethod
    def advance(self, now_s: float) -> bool:
        """Do what is due. Returns whether there is a new cue."""

    @abstractmethod
    def resume(self, now_s: float) -> None:
        """Go on, if it is paused."""

    def pause(self, now_s: float, why: str | None = None) -> None:
        """`why` tells the operator the cause of a pause that they did not ask for."""
        if self.state != "running":
            return
        if self._pause_marker is None:
            self._pause_marker = (self._pen.mark(PAUSE_MARKER, now_s, 0.0, {"kind": "pause"}), now_s)
        self._why_paused = why
        self._become("paused")

    def abort(self, now_s: float) -> None:
        if not self.is_over:
            self._end_pause(now_s)
            self._become("aborted")

    def cue(self, now_s: float) -> ApiCue:
        cue = self._running_cue(now_s)
        if self.state == "running":
            return cue
        why = self._why_paused if self.state == "paused" else None
        return cue.model_copy(update={"text": _TEXTS[self.state], "tone_hz": _END_TONE_HZ, "why_paused": why})

    @abstractmethod
    def _running_cue(self, now_s: float) -> ApiCue:
        """The cue, with the words and the tone that it has while the protocol runs."""

    def _become(self, state: RunState) -> None:
        self.state = state
        self._cue_number += 1

    def _end_pause(self, end_s: float) -> None:
        self._end_at(self._pause_marker, end_s)
        self._pause_marker = None

    def _end_at(self, marker: OpenMarker | None, end_s: float) -> None:
        if marker is not None:
            number, onset_s = marker
            self._pen.resize(number, end_s - onset_s)
