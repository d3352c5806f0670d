"""Drives the state machine along a stream: it cuts the windows, consults the decoder, and keeps the wearer's time.

It writes no log and runs no tool. The Gatekeeper adds those, and the audit runs recordings through it as it is.
"""

import math
import queue
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from inion.recording.model import Block
from inion.recording.posterior import posterior_sites
from inion.routing.command import CloseQuestion, Ruling, SoundCue, StartFlashing, ToolCommand, WearerQuestion
from inion.routing.decoders import BuiltInDecoder, FlickerDecoder, TimedDecoder, consult
from inion.routing.machine import PATIENCE_S, Machine
from inion.routing.presenters import Presenter
from inion.routing.windows import WINDOW_S, RecentSamples

# Samples that are older than this cannot be used to time a challenge.
STALE_S = 3.0
# How long a proposal waits for a stream's first samples.
_CONNECTING_S = 20.0
# The samples of an answer wait for the screen's report of their frames.
_KEPT_S = 2 * PATIENCE_S
# After a question: time to see its outcome, and for the eyes to open and the last response to end.
_PAUSE_S = 1.0


class Router:
    """Every decision goes to `commit`. `post`, `submit`, `shown` and `frames` may be called from any thread.

    The confirmation and a built-in decoder read the calibration's sites. The operator's own decoder gets `window_s` of
    every channel, so every channel must pass quality for its commands.
    """

    def __init__(
        self,
        machine: Machine,
        commit: Callable[[Ruling], object],
        presenter: Presenter,
        *,
        decoder: BuiltInDecoder | TimedDecoder | None = None,
        window_s: float = WINDOW_S,
        clock: Callable[[], float] | None = None,
    ) -> None:
        self.presenter = presenter
        # It gives the time on the clock of the blocks. Without one, the time is that of the last sample.
        self.clock = clock
        # The link refused a frame at about this sample.
        self.forged_until: float = -math.inf
        self._machine, self._commit, self._decoder = machine, commit, decoder
        self._window_s = decoder.window_s if isinstance(decoder, BuiltInDecoder) else window_s
        self._inbox: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        # Commands for a set time, with that time in seconds.
        self._planned: list[tuple[float, ToolCommand]] = []
        self._sites: tuple[str, ...] = ()
        self._at_sites: RecentSamples | None = None
        self._for_decoder: RecentSamples | None = None
        self._newest: Block | None = None
        self._idle_since_s: float | None = None
        self._ask_at = self._decode_at = 0

    @property
    def position(self) -> int:
        return self._at_sites.position if self._at_sites else 0

    @property
    def position_s(self) -> float:
        return self.position / self._machine.rate_hz

    def post(self, step: Callable[[], object]) -> None:
        """Have the thread that feeds the router call this, before it judges any more samples."""
        self._inbox.put(step)

    def submit(self, command: ToolCommand, at_s: float = 0.0) -> None:
        if at_s:
            self.post(lambda: self._planned.append((at_s, command)))
        else:
            self.post(lambda: self._machine.submit(command))

    def shown(self, nonce: str) -> None:
        self.post(lambda: self._machine.shown(nonce))

    def frames(self, nonce: str, times_s: Sequence[float]) -> None:
        self.post(lambda: self._machine.frames(nonce, (np.array(times_s) - self._origin_s) * self._machine.rate_hz))

    def feed(self, block: Block) -> None:
        if self._at_sites is not None and block.start_sample < self.position:
            return self.abort("replayed_confirmation")
        calibration = self._machine.calibration
        sites = calibration.sites if calibration else posterior_sites(block.channels) or block.channels
        if self._at_sites is None or block.start_sample > self.position or sites != self._sites:
            self.abort("gap")
            self._start_at(block, sites)
        assert self._at_sites and self._for_decoder
        self._newest, self._idle_since_s = block, None
        self._catch_up()
        while (start := self.position) < block.end_sample:
            # In pieces, so that what is decided does not depend on where blocks end.
            stop = min([block.end_sample, *(due for due in self._due_samples() if due > start)])
            span = slice(start - block.start_sample, stop - block.start_sample)
            piece = replace(block, start_sample=start, data_uv=block.data_uv[:, span], flags=block.flags[:, span])
            for recent in {self._at_sites, self._for_decoder}:
                recent.push(piece)
            self._check_stream(piece)
            self._catch_up()
            self._follow_answer(self._at_sites)
            self._decode(self._for_decoder, block)
            self._ask_next(self._at_sites)

    def idle(self) -> None:
        """No block has come for a moment."""
        self._catch_up()
        self._idle_since_s = self._idle_since_s or time.monotonic()
        if self._newest is None:
            has_stopped = time.monotonic() - self._idle_since_s > _CONNECTING_S
        else:
            has_stopped = self._is_stale(self._newest)
        if has_stopped:
            self.refuse_all("stale")

    def abort(self, reason: str) -> None:
        """End the open question."""
        self._machine.abort(reason)
        self._dispatch()

    def refuse_all(self, reason: str) -> None:
        """Refuse whatever is open or waits for its turn."""
        self._empty_inbox()
        self._machine.refuse_all(reason)
        self._dispatch()

    def finish(self) -> None:
        """Refuse whatever is open, waiting or planned."""
        self.refuse_all("ended")
        while self._planned:
            self._machine.submit(self._planned.pop(0)[1])
            self.refuse_all("ended")

    def _samples(self, seconds: float) -> int:
        return round(seconds * self._machine.rate_hz)

    @property
    def _origin_s(self) -> float:
        """When sample 0 was taken, by the newest fit of the headset's clock."""
        block = self._newest
        if block is None or block.host_time_s is None:
            return 0.0
        return block.host_time_s - block.start_sample / block.rate_hz

    def _now_s(self) -> float:
        return self.clock() if self.clock else self._origin_s + self.position_s

    def _is_stale(self, block: Block) -> bool:
        """Samples from the future are stale too: they are a fast replay, whose wearer cannot have seen anything."""
        if self.clock is None:
            return False
        end_s = self._origin_s + block.end_sample / block.rate_hz
        return block.host_time_s is None or not abs(self.clock() - end_s) <= STALE_S

    def _trouble(self, since: int) -> str | None:
        if self.forged_until >= since:
            return "forged_frames"
        return "stale" if self._newest is None or self._is_stale(self._newest) else None

    def _start_at(self, block: Block, sites: tuple[str, ...]) -> None:
        self._machine.rate_hz, self._sites = block.rate_hz, sites
        stimulus_hz = self._decoder.stimulus_hz if isinstance(self._decoder, BuiltInDecoder) else ()
        self._at_sites = self._for_decoder = RecentSamples(block, sites, _KEPT_S, stimulus_hz)
        if isinstance(self._decoder, TimedDecoder):
            self._for_decoder = RecentSamples(block, block.channels, self._window_s)
        self._ask_at = self._decode_at = block.start_sample + self._samples(self._window_s)

    def _due_samples(self) -> list[int]:
        due = [self._ask_at, self._decode_at, *(self._samples(at_s) for at_s, _ in self._planned)]
        # Never more than a second at once, so that a presenter is told of the time often enough.
        due.append(self.position + self._samples(1))
        if wanted := self._machine.wanted:
            due.append(wanted[1])
        if (next_tick := self._machine.next_tick) is not None:
            due.append(next_tick)
        return due

    def _empty_inbox(self) -> None:
        while not self._inbox.empty():
            self._inbox.get()()

    def _catch_up(self) -> None:
        """Tell the machine the time, and all that other threads have posted."""
        now = self.position
        if self._newest is None or self._is_stale(self._newest):
            self._machine.abort("stale")
        else:
            now = self._samples(self._now_s() - self._origin_s)
        self._machine.tick(now)
        self._dispatch()
        self.presenter.tick(self, self._now_s())
        self._empty_inbox()
        for planned in sorted(self._planned, key=lambda planned: planned[0]):
            if self._samples(planned[0]) <= self.position:
                self._planned.remove(planned)
                self._machine.submit(planned[1])
        self._dispatch()

    def _check_stream(self, block: Block) -> None:
        if (issued_at := self._machine.issued_at) is None:
            return
        if not np.isfinite(block.data_uv).all():
            self.abort("gap")
        elif not block.authenticated:
            self.abort("unauthenticated")
        elif self.forged_until >= issued_at:
            self.abort("forged_frames")

    def _follow_answer(self, recent: RecentSamples) -> None:
        while (wanted := self._machine.wanted) and wanted[1] <= recent.position:
            if wanted[0] < recent.position - self._samples(_KEPT_S):
                return self.abort("no_cue")
            self._machine.hear(recent.cut(*wanted))
            self._dispatch()

    def _decode(self, recent: RecentSamples, block: Block) -> None:
        decoder = self._decoder
        if decoder is None or self._machine.question or recent.position < self._decode_at:
            return
        self._decode_at = recent.position + self._samples(1)
        data_uv = recent.last_uv(self._window_s)
        if not np.isfinite(data_uv).all():
            return
        if isinstance(decoder, TimedDecoder):
            reading = decoder.consult(data_uv, block.signal)
        else:
            reading = consult(decoder, data_uv, block.signal)
        if reading:
            window = recent.last(self._window_s)
            if window.faults and isinstance(decoder, FlickerDecoder):
                decoder.retry()
            self._machine.submit(ToolCommand(reading.output, "headset", window, (reading,)))
            self._dispatch()

    def _ask_next(self, recent: RecentSamples) -> None:
        while self._machine.waiting_count and not self._machine.question and recent.position >= self._ask_at:
            latest = recent.last(min(self._window_s, WINDOW_S))
            self._machine.ask_next(latest, self.presenter.kind, self._trouble(latest.start))
            self._dispatch()
            self._empty_inbox()

    def _dispatch(self) -> None:
        """Carry out the machine's events. If the presenter fails, the decisions are still logged."""
        try:
            while self._machine.events:
                self._carry_out(self._machine.events.popleft())
        except BaseException:
            self._machine.abort("no_cue")
            while self._machine.events:
                if isinstance(event := self._machine.events.popleft(), Ruling):
                    self._commit(event)
            raise

    def _carry_out(self, event: object) -> None:
        match event:
            case WearerQuestion():
                self.presenter.ask(event, self)
            case StartFlashing():
                self.presenter.flash(event, self, self._now_s())
            case SoundCue(is_high):
                self.presenter.cue(is_high, self._now_s())
            case CloseQuestion(reason):
                # No sample of one answer may be part of the next command.
                self._ask_at = self.position + self._samples(_PAUSE_S)
                self._decode_at = self._ask_at + self._samples(self._window_s)
                self.presenter.close(reason, self._now_s())
            case Ruling():
                self._commit(event)
