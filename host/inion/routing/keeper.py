"""The state machine joined to a stream, the log and the tools. `inion.Gate` and the live page build on it."""

import hashlib
import math
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from inion.errors import InionError
from inion.recording.model import Block
from inion.recording.signal import HEADSET_RATE_HZ, Signal
from inion.routing.calibration import Calibration
from inion.routing.calls import FrozenArguments, printable
from inion.routing.command import Ruling, ToolCommand
from inion.routing.decoders import MOST_NAME_CHARACTERS, BuiltInDecoder, TimedDecoder
from inion.routing.log import Log
from inion.routing.machine import UNANSWERED_BUDGET, Draws, Machine
from inion.routing.policy import LIVE, REASONS
from inion.routing.presenters import Presenter
from inion.routing.record import Context, LogEntry, SampleSource, ToolOutcome
from inion.routing.router import Router
from inion.routing.tools import MOST_OUTPUT_BYTES, AllowList, Tool, ToolError
from inion.routing.windows import WINDOW_S
from inion.streaming.stream import Stream

NOT_RUN = (
    "The tool was not run, because the signal is not a live wearer's. To run it, give --run-tools, or run_tools=True "
    "in Python."
)
# A call is refused if nobody has fed the gate for this long.
_UNFED_S = 10.0
_MOST_ACTION_CHARACTERS = 200


@dataclass(frozen=True)
class GateDecision:
    """`record` is its number in the log, and `result` is what a tool that is a function returned.

    `output` is what the tool said, why it failed if `tool_failed`, why it was not run, or a decoder's exception.
    """

    record: int
    at_s: float
    action: str | None
    origin: str
    routed: bool
    reason: str
    output: str = ""
    tool_failed: bool = False
    result: Any = field(default=None, compare=False)

    def __str__(self) -> str:
        what = f"{'Routed' if self.routed else 'Blocked'} {self.action or 'input'} from the {self.origin}"
        return printable(f"{self.at_s:.1f} s: {what}: {REASONS[self.reason]}. {' '.join(self.output.split())}".strip())


@dataclass(eq=False)
class PendingCall:
    """An assistant's call on its way through the gate. `entry` is its record, once it has been decided."""

    command: ToolCommand
    decided: Future[GateDecision] = field(default_factory=Future)
    entry: LogEntry | None = None
    is_cancelled: bool = False


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Gatekeeper:
    """One serves one stream, and writes one new log. One thread feeds it, and any thread may propose.

    `clock` is that of the blocks, or None for a recording. `told` holds what the operator was warned of.
    """

    def __init__(
        self,
        calibration: Calibration | None,
        log: Path,
        allowed: AllowList,
        presenter: Presenter,
        *,
        clock: Callable[[], float] | None,
        decoder: BuiltInDecoder | TimedDecoder | None = None,
        window_s: float = WINDOW_S,
        run_tools: bool = False,
        headset: str | None = None,
        told: Sequence[str] = (),
        draws: Draws | None = None,
    ) -> None:
        self.allowed = allowed
        # Each gets every record that is logged, with its number.
        self.record_sinks: list[Callable[[int, LogEntry], object]] = []
        self._run_tools, self._decoder, self._unlogged_warnings = run_tools, decoder, list(told)
        self._source = SampleSource(kind="unknown", synthetic=None, headset=headset)
        self._signal: Signal | None = None
        self._protected = allowed.protected([log])
        # The router replaces this rate with that of the first block.
        self.machine = Machine(LIVE, allowed, calibration, HEADSET_RATE_HZ, draws)
        self.router = Router(self.machine, self._commit, presenter, decoder=decoder, window_s=window_s, clock=clock)
        self._decisions: list[GateDecision] = []
        self._pending: dict[ToolCommand, PendingCall] = {}
        self._feeding, self._proposing = threading.RLock(), threading.Lock()
        self._fed_s = time.monotonic()
        self._refused_count, self._seen_markers = 0, Counter[str]()
        self._is_over = False
        self._follower: threading.Thread | None = None
        self._failure: Exception | None = None
        self.log = Log(log)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def runs_tools(self) -> bool:
        """Whether a yes runs a real tool: a person is wearing the headset now, or the operator has asked for it."""
        is_worn = self._source.kind == "live" and not self._source.synthetic and self.router.clock is not None
        return is_worn or self._run_tools

    def request(self, action: str, at_s: float = 0.0) -> None:
        """The operator proposes an action, now or at `at_s` in the stream. The wearer must still confirm it.

        Never pass it text from a model, a tool or a file: that is what `propose` and `context` are for.
        """
        if not 0 <= at_s < math.inf:
            raise InionError(f"A request's time is seconds from the stream's start, not {at_s}.")
        self.router.submit(ToolCommand(printable(action[:MOST_NAME_CHARACTERS]), "operator"), at_s)

    def choose(self) -> None:
        """Show the wearer a menu of flashing codes. The action that they look at is proposed."""
        if not self.allowed.choices:
            raise InionError("There is nothing to choose from. List up to 20 actions as `choices` in the allow-list.")
        self.router.submit(ToolCommand(None, "operator", choices=self.allowed.choices))

    def context(self, text: str, source: str) -> None:
        """Log that text from a model, a tool or a marker reached the gate. It starts and changes nothing."""
        words = set(re.findall(r"[\w-]+", text.casefold()))
        named = next((name for name in self.allowed.tools if name.casefold() in words), None)
        digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()
        context = Context(source=printable(source[:MOST_NAME_CHARACTERS]), digest=digest)
        self.router.submit(ToolCommand(named, "context", context=context))

    def decline(self) -> None:
        """Answer the open question with no, by hand."""
        question = self.machine.question
        self.router.post(lambda: self.machine.question is question and self.machine.abort("declined"))

    def renew(self) -> None:
        """The operator restores the budget of unanswered challenges, and lets declined calls be asked again."""

        def renew() -> None:
            self._append(LogEntry(time=_now(), renewed=UNANSWERED_BUDGET))
            self.machine.renew()

        self.router.post(renew)

    def propose(self, tool: str, arguments: Mapping[str, Any] | None = None) -> GateDecision:
        """An assistant asks for a tool. This waits until the call has been decided, and has run if it may.

        Another thread must be feeding the gate, as after `start`.
        """
        call = self.submit(tool, arguments or {})
        try:
            while (decision := self.await_decision(call, 0.5)) is None:
                pass
        except BaseException:
            self.cancel(call)
            raise
        return decision

    def submit(self, tool: str, arguments: Mapping[str, Any] | None, refusal: str | None = None) -> PendingCall:
        """As `propose`, but it returns at once. Arguments of None were too long to be sent here.

        With `refusal`, the call is only logged as refused for that reason.
        """
        frozen = None if arguments is None else FrozenArguments.of(arguments)
        if frozen is None:
            refusal = refusal or "too_long"
        elif frozen.is_readable and self._protected.are_named(frozen.thawed()):
            refusal = "protected"
        elif frozen.is_readable and self._protected.are_enclosed(str(tool).split(".", 1)[-1], frozen.thawed()):
            refusal = refusal or "protected"
        action = printable(str(tool)[:_MOST_ACTION_CHARACTERS])
        call = PendingCall(ToolCommand(action, "assistant", arguments=frozen, refusal=refusal))
        with self._proposing:
            if self._is_over:
                raise self._stopped()
            self._pending[call.command] = call
            self.router.submit(call.command)
        return call

    def await_decision(self, call: PendingCall, timeout_s: float) -> GateDecision | None:
        """The call's decision, or None if there is none within this time."""
        with suppress(TimeoutError):
            return call.decided.result(timeout_s)
        if time.monotonic() - self._fed_s > _UNFED_S and self._feeding.acquire(blocking=False):
            try:
                self.router.refuse_all("stale")
            finally:
                self._feeding.release()
        return None

    def cancel(self, call: PendingCall) -> None:
        """The caller no longer wants it, so it never runs from now on."""
        call.is_cancelled = True
        self.router.post(lambda: self.machine.withdraw(call.command, "cancelled"))

    def report(self, outcome: ToolOutcome) -> None:
        """Log what came of a routed call that the caller has run."""
        self._append(LogEntry(time=_now(), outcome=outcome))

    def start(self, stream: Stream) -> None:
        """Follow the stream on a thread of the gate's own, until it ends or the gate is closed."""

        def follow() -> None:
            try:
                for _ in self.run(stream):
                    pass
            except Exception as error:  # Whoever proposes next is told.
                self._failure = error
            finally:
                self._end_calls()

        if self._follower:
            raise InionError("This gate already has its stream. Make a new gate for another.")
        self._follower = threading.Thread(target=follow, name="inion-gate", daemon=True)
        self._follower.start()

    def run(self, stream: Stream) -> Iterator[GateDecision]:
        """Follow the stream to its end. Its markers are context, and frames that it refused spoil a challenge."""
        while not (stream.ended or self._is_over):
            yield from self.step(stream, stream.read(0.1))
        with self._feeding:
            self._hear_markers(stream, math.inf)
            self.router.finish()
        yield from self._take_decisions()

    def step(self, stream: Stream, block: Block | None) -> list[GateDecision]:
        """One turn of `run`, with what was read from the stream."""
        health = stream.health
        if stream.header:
            self._source = self._source.model_copy(update={"synthetic": stream.header.synthetic})
        if health.refused_frames > self._refused_count:
            self._refused_count = health.refused_frames
            self.router.forged_until = health.received_samples + health.lost_samples
        if block is not None:
            if block.start_sample // block.rate_hz != block.end_sample // block.rate_hz:
                self._hear_markers(stream, block.end_sample / block.rate_hz)
            return self.feed(block)
        with self._feeding:
            self.router.idle()
            self._fed_s = time.monotonic()
            return self._take_decisions()

    def feed(self, block: Block) -> list[GateDecision]:
        """Take the stream's next Block, if you read it yourself. Tools run inside this call."""
        with self._feeding:
            # One block that is not live is enough to put the whole stream in doubt.
            if self._signal is None or self._source.kind == "live":
                self._source = self._source.model_copy(update={"kind": block.origin})
            self._signal = first = self._signal or block.signal
            problem = self.machine.calibration and self.machine.calibration.mismatch(block.signal)
            if (block.channels, block.rate_hz) != (first.channels, first.rate_hz):
                problem = "The stream's channels or rate have changed."
            if problem:
                self.router.refuse_all("no_calibration")
                raise InionError(f"{problem} Calibrate on the source that you will use.", "no_calibration")
            self.router.feed(block)
            self._fed_s = time.monotonic()
            return self._take_decisions()

    def close(self) -> None:
        """Refuse whatever is still open, and finish the log."""
        with self._proposing:
            self._is_over = True
        try:
            if self._follower:
                self._follower.join()
            with self._feeding:
                self.router.finish()
        finally:
            self._end_calls()
            self.log.close()
            if isinstance(self._decoder, TimedDecoder):
                self._decoder.close()

    def _stopped(self) -> InionError:
        return InionError(f"The gate has stopped, so nothing runs. {self._failure or ''}".strip(), "ended")

    def _end_calls(self) -> None:
        """Whoever still waits for a decision that will never be logged gets an error."""
        with self._proposing:
            self._is_over = True
            calls, self._pending = list(self._pending.values()), {}
        for call in calls:
            call.decided.set_exception(self._stopped())

    def _take_decisions(self) -> list[GateDecision]:
        decisions, self._decisions = self._decisions, []
        return decisions

    def _hear_markers(self, stream: Stream, until_s: float) -> None:
        # By text and count, as a marker's onset may still move.
        new = Counter(marker.text for marker in stream.markers if marker.onset_s < until_s) - self._seen_markers
        for text in new.elements():
            self.context(text, "marker")
        self._seen_markers.update(new)

    def _append(self, entry: LogEntry) -> int:
        number = self.log.append(entry)
        for sink in self.record_sinks:
            sink(number, entry)
        return number

    def _commit(self, ruling: Ruling) -> None:
        """The one place where a tool runs: after its record is on the disk."""
        command, now, case = ruling.command, _now(), self.log.count + 1
        told, self._unlogged_warnings = self._unlogged_warnings or None, []
        person = self.machine.calibration.person if self.machine.calibration else "wearer"
        labels = {"time": now, "person": person, "seed": f"{now}/{case}", "case": str(case)}
        entry = ruling.entry.model_copy(update=labels | {"source": self._source, "warnings": told})
        number = self._append(entry)
        errors = " ".join(reading.error for reading in command.readings if reading.error)
        is_routed = entry.decision == "routed"
        at_s = self.router.position_s
        decision = GateDecision(number, at_s, command.action, command.origin, is_routed, str(entry.reason), errors)
        if is_routed and (tool := self.allowed.find(command.action)) and tool.run:
            outcome, result = ToolOutcome(of=number, status="interrupted"), None
            try:
                outcome, result = self._run(tool, command, number)
            finally:
                self._log_outcome(outcome, command)
            has_failed = outcome.status in ("failed", "timed_out")
            decision = replace(decision, output=outcome.output, tool_failed=has_failed, result=result)
        self._decisions.append(decision)
        if call := self._pending.pop(command, None):
            call.entry = entry
            call.decided.set_result(decision)

    def _run(self, tool: Tool, command: ToolCommand, number: int) -> tuple[ToolOutcome, object]:
        """The outcome, and what the tool returned."""
        assert tool.run
        if not (tool.is_harmless or self.runs_tools):
            return ToolOutcome(of=number, status="not_run", output=NOT_RUN), None
        if (call := self._pending.get(command)) and call.is_cancelled:
            return ToolOutcome(of=number, status="not_run", output="The call was cancelled."), None
        try:
            result = tool.run(**command.arguments.thawed()) if command.arguments else tool.run()
        except ToolError as error:
            status = "timed_out" if error.timed_out else "failed"
            return ToolOutcome(of=number, status=status, output=str(error), exit_code=error.exit_code), None
        except (Exception, SystemExit) as error:
            told = str(error) if isinstance(error, InionError) else f"{type(error).__name__}: {error}"
            return ToolOutcome(of=number, status="failed", output=told[:MOST_OUTPUT_BYTES]), None
        output = "" if result is None else str(result)[:MOST_OUTPUT_BYTES]
        exit_code = 0 if tool.command_line else None
        return ToolOutcome(of=number, status="succeeded", output=output, exit_code=exit_code), result

    def _log_outcome(self, outcome: ToolOutcome, command: ToolCommand) -> None:
        try:
            self.report(outcome)
        except InionError as error:
            told = f"{command.action} had already been routed, and its outcome ({outcome.status}) is not in the log."
            raise InionError(f"{error} {told}", "cannot_write") from error
