"""The gate of one live session, on a thread of its own, so that a slow tool holds up neither page nor recording."""

import queue
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from inion.audit.logs import describe
from inion.audit.review import decision_cells
from inion.audit.tally import Json
from inion.errors import InionError
from inion.link import host_clock
from inion.live.gating.screen import PageScreen
from inion.live.session import LiveSession
from inion.measures.codes import Frames
from inion.output import unused
from inion.recording.model import Block
from inion.routing.assistant.line import GateLine, claim_line
from inion.routing.calibration import DEFAULT_ALPHA, Calibration, load_calibration, usual_calibration
from inion.routing.challenges.challenge import ChallengeKind
from inion.routing.command import StartFlashing
from inion.routing.decoders import DECODER_TIMEOUT_S, TimedDecoder, load_decoder
from inion.routing.fitting import CODE_TRIALS, expectations, virtual_calibration
from inion.routing.gate import check_headset
from inion.routing.guided import WearerSitting
from inion.routing.keeper import Gatekeeper
from inion.routing.log import free_log_name
from inion.routing.machine import PATIENCE_S, UNANSWERED_BUDGET
from inion.routing.record import LogEntry
from inion.routing.tools import load_tools

_MOST_ROWS = 50
_PUBLISH_EVERY_S = 0.25
_WATCHED = "Look here"
_KIND_NAMES = {"code": "flashing codes", "eyes": "closed eyes"}


@dataclass(frozen=True)
class GateFlags:
    """What `inion live` was told about the gate."""

    tools: Path
    log: Path | None
    calibration: Path | None
    decoder: str | None
    run_tools: bool
    headset: str | None


class GateRow(BaseModel):
    time: str
    proposed: str
    outcome: str
    is_routed: bool


class GatePanel(BaseModel):
    """What the operator sees. `rows` are the latest decisions, the newest first."""

    state: str
    is_ready: bool
    is_asking: bool
    is_calibrating: bool
    can_choose: bool
    notes: list[str]
    unanswered_left: int
    budget: int = UNANSWERED_BUDGET
    tools: list[str]
    rows: list[GateRow]


class LiveGate:
    def __init__(self, session: LiveSession, flags: GateFlags) -> None:
        self._session, self._flags = session, flags
        self._blocks: queue.SimpleQueue[Block] = queue.SimpleQueue()
        self._decisions: dict[int, Json] = {}
        self._notes: list[str] = []
        self._patches: list[str] = []
        self._participant = session.control.study.participant if session.control.study else None
        self._progress: str | None = None
        self._failure: str | None = None
        self._wanted: ChallengeKind | None = None
        # The kinds whose last calibration was begun and not finished.
        self._unfinished: frozenset[ChallengeKind] = frozenset()
        self._published, self._published_s = None, 0.0
        self._stopping, self._interrupted = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="inion-live-gate", daemon=True)
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        session, flags = self._session, self._flags
        allowed, calibration = load_tools(flags.tools), self._first_calibration()
        decoder = TimedDecoder(load_decoder(flags.decoder), DECODER_TIMEOUT_S) if flags.decoder else None
        # This takes a second, which the first challenge could not spare.
        import_module("scipy.signal")
        with ExitStack() as stack:
            address_file = stack.enter_context(claim_line(flags.tools))
            self.screen = PageScreen(session, lambda: bool(self._calibration and self._calibration.codes))
            self.keeper = Gatekeeper(
                calibration,
                flags.log or free_log_name(),
                allowed,
                self.screen,
                clock=host_clock.now_s,
                decoder=decoder,
                run_tools=flags.run_tools,
                headset=flags.headset,
            )
            stack.enter_context(self.keeper)
            self.keeper.record_sinks.append(self._list)
            self._thread.start()
            stack.callback(self._thread.join)
            stack.callback(self._stopping.set)
            stack.enter_context(GateLine(self.keeper)).leave_address(address_file)
            self._stack = stack.pop_all()
        session.block_sinks.append(self._take)
        session.control.participant_sinks.append(self._forget_wearer)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def _calibration(self) -> Calibration | None:
        return self.keeper.machine.calibration

    def _first_calibration(self) -> Calibration | None:
        path = self._flags.calibration
        if path is None and self._session.wearer:
            return virtual_calibration()
        if path is None and not usual_calibration().exists():
            return None
        try:
            calibration = load_calibration(path or usual_calibration())
            check_headset(calibration, self._flags.headset)
        except InionError as error:
            if path:
                raise
            self._notes = [str(error)]
            return None
        self._notes = [f"The calibration is {path or usual_calibration()}.", *expectations(calibration)]
        return calibration

    def panel(self) -> GatePanel:
        machine = self.keeper.machine
        rows = []
        for decision in reversed(list(self._decisions.values())):
            proposed, outcome = decision_cells(decision)
            is_routed = decision["decision"] == "routed"
            rows.append(GateRow(time=decision["time"], proposed=proposed, outcome=outcome, is_routed=is_routed))
        obstacle, question = self._obstacle(), machine.question
        state = self._readiness()
        if question:
            state = f"Asking: {question.lead} {'; '.join(question.quoted)} ({machine.waiting_count} more waiting)"
        notes = [*self._notes, f"The log is {self.keeper.log.path}."]
        if not self.keeper.runs_tools:
            notes.append("This is not a live wearer's signal, so no tool runs unless you give --run-tools.")
        return GatePanel(
            state=obstacle or state,
            is_ready=obstacle is None,
            is_asking=question is not None,
            is_calibrating=self._wanted is not None,
            can_choose=bool(self.keeper.allowed.choices) and self.screen.kind == "code",
            notes=notes,
            unanswered_left=machine.unanswered_left,
            tools=list(self.keeper.allowed.tools),
            rows=rows,
        )

    def _readiness(self) -> str:
        """How the wearer would be asked. It is "Ready" only if no calibration has been left unfinished."""
        if (calibration := self._calibration) is None:
            return ""
        how = f"by {_KIND_NAMES[self.screen.kind or 'eyes']}, at α = {calibration.alpha:g}"
        if unfinished := " and ".join(_KIND_NAMES[kind] for kind in sorted(self._unfinished)):
            return f"Calibrate {unfinished} again: it did not finish. Until then, an earlier calibration asks {how}."
        return f"Ready to ask {how}."

    def _obstacle(self) -> str | None:
        """Why nothing can be confirmed just now."""
        calibration = self._calibration
        if self._failure or self._wanted:
            return self._failure or self._progress or "Calibrating."
        if not self.screen.is_free:
            return "Open the participant's window, and keep it in view. It must not be showing a protocol."
        if calibration is None:
            return "Calibrate first. It takes about a minute."
        if self.screen.kind == "eyes" and calibration.eyes is None:
            return "Confirm the warning about flashing, or calibrate closed eyes."
        return None if self.keeper.machine.unanswered_left else "The budget is spent. Renew it to go on."

    def calibrate(self, kind: ChallengeKind) -> None:
        """Start a calibration in the participant's window."""
        if self._failure or self._wanted:
            raise InionError(self._failure or "A calibration is already running.", "busy")
        if not self.screen.is_free:
            raise InionError("Open the participant's window first, and keep it in view.", "no_window")
        if kind == "code" and not self._session.control.flashing_agreed:
            raise InionError("Confirm the warning about flashing for this wearer first.", "not_agreed")
        self._interrupted.clear()
        self._wanted = kind

    def stop(self, nonce: str | None, reason: str) -> None:
        """The window, or with no nonce the operator, has ended what was on the screen."""
        if nonce not in (None, self.screen.nonce):
            return
        if nonce and reason == "stopped" and self.screen.is_flashing:
            # A wearer who stops the flashing must not get more of it with the next call.
            self._session.control.agree_to_flashing(False)
        self._interrupted.set()
        machine, question = self.keeper.machine, self.keeper.machine.question
        self.keeper.router.post(lambda: machine.question is question and machine.abort(reason))

    def _forget_wearer(self) -> None:
        def forget() -> None:
            self.keeper.machine.refuse_all("no_calibration")
            self.keeper.machine.calibration = virtual_calibration() if self._session.wearer else None
            self._notes, self._decisions, self._unfinished = [], {}, frozenset()

        # The first participant of the day is the one who has been wearing the headset.
        study = self._session.control.study
        earlier, self._participant = self._participant, study.participant if study else None
        if earlier is not None:
            self._interrupted.set()
            self.keeper.router.post(forget)

    def _take(self, block: Block) -> None:
        if self._thread.is_alive():
            self._blocks.put(block)

    def _list(self, number: int, entry: LogEntry) -> None:
        # An ordinary marker names no tool. It is logged, but is not news.
        if entry.is_decision and (entry.proposal or entry.origin != "context"):
            kept = list(self._decisions.items())[1 - _MOST_ROWS :]
            self._decisions = dict([*kept, (number, describe(entry, number, "", True))])
        elif entry.outcome and (decision := self._decisions.get(entry.outcome.of)):
            decision["outcome"] = entry.outcome.model_dump()

    def _run(self) -> None:
        try:
            while not self._stopping.is_set():
                self._step()
                if self._wanted:
                    self._sit(self._wanted)
        except Exception as error:  # The page shows it, nothing more runs, and the command raises it at the end.
            self._failure = f"The gate has stopped, so nothing runs. {error}"
            self._session.control.failure = InionError(self._failure, "gate_stopped")
            self.screen.clear("The gate has stopped.")
            self._session.page_hub.publish("gate", self.panel())
            with suppress(InionError):
                self.keeper.close()

    def _step(self) -> Block | None:
        """Give the gate the next block, if one comes soon."""
        try:
            block = self._blocks.get(timeout=0.1)
        except queue.Empty:
            block = None
        if block and self._calibration and (problem := self._calibration.mismatch(block.signal)):
            self.keeper.machine.calibration, self._notes = None, [problem]
        if self.screen.is_flashing and not self._session.control.flashing_agreed:
            self.stop(None, "stopped")
        self.keeper.step(self._session.stream, block)
        if time.monotonic() - self._published_s > _PUBLISH_EVERY_S:
            self._published_s, panel = time.monotonic(), self.panel()
            if panel != self._published:
                self._published = panel
                self._session.page_hub.publish("gate", panel)
        return block

    def _sitting_blocks(self) -> Iterator[Block]:
        heard_s = time.monotonic()
        while not (self._interrupted.is_set() or self._stopping.is_set()):
            if block := self._step():
                heard_s = time.monotonic()
                yield block
            elif time.monotonic() - heard_s > PATIENCE_S:
                raise InionError("The samples have stopped.", "stale")
        raise InionError("It was stopped.", "stopped")

    def _sit(self, kind: ChallengeKind) -> None:
        """Calibrate. The earlier calibration is kept if this fails, and so is its other kind if this succeeds."""
        machine, participant = self.keeper.machine, self._participant
        self.keeper.router.refuse_all("no_calibration")
        earlier, machine.calibration = machine.calibration, None
        self._unfinished |= frozenset[ChallengeKind]([kind])
        try:
            sitting = WearerSitting(self._sitting_blocks(), earlier.alpha if earlier else DEFAULT_ALPHA, self._say)
            eyes = sitting.eyes(self._sound) if kind == "eyes" else None
            codes = sitting.codes(self._mark_patch, self._flash) if kind == "code" else None
        except InionError as error:
            if error.reason == "cannot_write":
                raise
            is_same_wearer = participant in (None, self._participant)
            machine.calibration = earlier if is_same_wearer else machine.calibration
            self._notes = [f"The calibration did not finish. {error}"]
            self.screen.clear("The calibration did not finish.")
        else:
            made = sitting.calibration(participant or "wearer", self._flags.headset, eyes, codes)
            if earlier and earlier.sites == made.sites:
                made = made.model_copy(update={"eyes": eyes or earlier.eyes, "codes": codes or earlier.codes})
            machine.calibration = made
            self._unfinished -= {kind}
            self._notes = [*expectations(made), self._save(made)]
            self.screen.clear("Thank you. The calibration is done.")
        finally:
            self._wanted = self._progress = None

    def _save(self, calibration: Calibration) -> str:
        path = unused(self.keeper.log.path.parent, "calibration", ".json")
        try:
            calibration.save(path)
        except (InionError, OSError) as error:
            return f"The calibration is in use, but could not be saved: {error}"
        return f"The calibration is saved as {path}, which --calibration takes."

    def _say(self, text: str) -> None:
        self._progress = f"Calibrating. {text}"
        self.screen.show(secrets.token_hex(16), text)

    def _sound(self, is_high: bool) -> None:
        self.screen.tone(is_high)
        if self.screen.eyes:
            self.screen.eyes.set_eyes(is_high, host_clock.now_s())

    def _mark_patch(self, number: int) -> None:
        """The first half of the trials is watched on the left, and the second on the right."""
        self._patches = [_WATCHED, ""] if number < CODE_TRIALS / 2 else ["", _WATCHED]
        self._progress = f"Calibrating: trial {number + 1} of {CODE_TRIALS}."
        lead = f"{number + 1} of {CODE_TRIALS}"
        self.screen.show(secrets.token_hex(16), lead, instruction="Any key stops this.", patches=self._patches)

    def _flash(self, codes: Frames) -> list[float]:
        """Both patches flash, as they will in use."""
        flashing = StartFlashing(self.screen.nonce or "", {_WATCHED: codes[0], "": codes[1]})
        return self.screen.start_flashing(flashing, self._patches)
