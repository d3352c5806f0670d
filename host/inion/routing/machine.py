"""The route gate's state machine. It has no clock, file, screen or sound: inputs go in, and `events` come out.

    submit --> queued --ask_next--> prompting --shown--> reading --tick--> answering --hear--> ruled
       |          |                     |                   |                  |                 ^
       +----------+---------------------+---- refused, withdrawn or aborted ---+-----------------+

Every proposal ends in exactly one Ruling. Only `_rule` makes one, and the proposal has left the machine by then, so
nothing can be routed twice. A challenge is drawn only after the reading, when it is about to be given. Time is counted
in samples.
"""

import hashlib
import secrets
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from inion.recording.model import Floats
from inion.routing.calibration import Calibration
from inion.routing.challenges.challenge import NO, YES, Challenge, ChallengeKind
from inion.routing.challenges.codes import CodeChallenge, CodeDraw, draw_codes
from inion.routing.challenges.eyes import EyesChallenge, draw_schedules
from inion.routing.challenges.rule import rival_count
from inion.routing.command import (
    CloseQuestion,
    MachineEvent,
    Ruling,
    SoundCue,
    StartFlashing,
    ToolCommand,
    WearerQuestion,
)
from inion.routing.policy import Policy
from inion.routing.record import Confirmation, LogEntry, Proposal, Quality, SampleSpan, WindowReading
from inion.routing.tools import AllowList
from inion.routing.windows import Window

# Each challenge is another try for an attacker, so only this many may end with no answer until the operator renews.
UNANSWERED_BUDGET = 10
MOST_WAITING = 4
LONGEST_WAIT_S = 120.0
# The wearer is asked at most this many of an assistant's calls in this long.
MOST_ASKED, ASKING_PERIOD_S = 20, 300.0
# How long a tool that the wearer has picked waits for the assistant's call.
PICK_S = 60.0
# How long a screen may take to show a question or to report more frames.
PATIENCE_S = 10.0
# A tone that comes this much too late, or a first frame this much too early, cannot be part of the challenge.
_TIMING_SLACK_S = 1.5
# What a WindowReading gives as its error when its decoder ran out of time.
TIMED_OUT = "timed out"


class Draws:
    """Where challenges come from."""

    def seed(self) -> bytes:
        return secrets.token_bytes(16)

    def codes(self, seed: bytes, count: int, rivals: int) -> CodeDraw:
        codes = draw_codes(seed, count + rivals)
        return CodeDraw(codes[:count], codes[count:])


class SeededDraws(Draws):
    """The same challenges for the same name, for the demo, audits and tests. Whoever knows the name knows them."""

    def __init__(self, name: str) -> None:
        self._name, self._count = name, 0

    def seed(self) -> bytes:
        self._count += 1
        return hashlib.sha256(f"{self._name}/{self._count}".encode(errors="replace")).digest()[:16]


@dataclass
class _Asked:
    """The proposal that the wearer has before them. `windows` are all that have been read for it."""

    command: ToolCommand
    question: WearerQuestion
    calibration: Calibration
    issued_at: int
    windows: list[Window]
    # When the screen last did what it had to.
    heard_at: int
    read_by: int | None = None
    seed: bytes | None = None
    challenge: Challenge | None = None
    cues_at: deque[tuple[int, bool]] = field(default_factory=deque)


class Machine:
    def __init__(
        self,
        policy: Policy,
        allowed: AllowList,
        calibration: Calibration | None,
        rate_hz: float,
        draws: Draws | None = None,
    ) -> None:
        self.calibration, self.rate_hz = calibration, rate_hz
        self.events: deque[MachineEvent] = deque()
        self.unanswered_left = UNANSWERED_BUDGET
        self._policy, self._allowed, self.draws = policy, allowed, draws or Draws()
        self._now = 0
        # Each proposal that waits for its turn, with the time at which it expires.
        self._queue: dict[ToolCommand, int] = {}
        self._asked: _Asked | None = None
        self._declined: set[tuple[str | None, str]] = set()
        self._assistant_asked_at: deque[int] = deque(maxlen=MOST_ASKED)
        self._pick, self._pick_until = None, 0

    @property
    def question(self) -> WearerQuestion | None:
        return self._asked.question if self._asked else None

    @property
    def challenge(self) -> Challenge | None:
        return self._asked.challenge if self._asked else None

    @property
    def issued_at(self) -> int | None:
        return self._asked.issued_at if self._asked else None

    @property
    def waiting_count(self) -> int:
        return len(self._queue)

    @property
    def wanted(self) -> tuple[int, int] | None:
        """The range of samples that `hear` needs next."""
        return self.challenge.wanted if self.challenge else None

    @property
    def next_tick(self) -> int | None:
        """When `tick` has the next thing to give the wearer."""
        if (asked := self._asked) is None:
            return None
        if asked.challenge is None:
            return asked.read_by
        return asked.cues_at[0][0] if asked.cues_at else None

    def submit(self, command: ToolCommand) -> None:
        """Refuse a proposal, or queue it. What the wearer proposes goes first."""
        if reason := self._objection(command) or self._crowding(command):
            return self._rule(command, reason)
        entry = {command: self._now + self._samples(LONGEST_WAIT_S)}
        self._queue = entry | self._queue if command.origin == "headset" else self._queue | entry

    def ask_next(self, latest: Window, kind: ChallengeKind | None, trouble: str | None = None) -> None:
        """Put the first proposal of the queue to the wearer, or rule on it.

        `latest` holds the newest samples. `kind` is the challenge that the wearer can be given, if any. `trouble` is a
        key of REASONS if the stream cannot be trusted just now.
        """
        if self._asked or not self._queue:
            return
        command = next(iter(self._queue))
        del self._queue[command]
        window = command.window or latest
        # Much may have changed while it waited.
        if reason := self._objection(command) or trouble or self._fault(window, is_decoded=bool(command.window)):
            return self._rule(command, reason, [window])
        tool = self._allowed.find(command.action)
        if not self._policy.confirmation:
            return self._rule(command, "unchecked", [window])
        if command.origin == "headset" and tool and tool.needs_call:
            self._pick, self._pick_until = command.action, self._now + self._samples(PICK_S)
            return self._rule(command, "picked", [window])
        if kind is None or (command.choices and kind != "code"):
            return self._rule(command, "no_cue", [window])
        calibration = self.calibration
        if calibration is None or (calibration.codes if kind == "code" else calibration.eyes) is None:
            return self._rule(command, "no_calibration", [window])
        if command.origin == "assistant":
            self._assistant_asked_at.append(self._now)
        question = self._question(command, kind)
        self._asked = _Asked(command, question, calibration, self._now, [window], self._now)
        self.events.append(question)

    def shown(self, nonce: str) -> None:
        """The question is on the wearer's screen, whole. The time to read it starts now."""
        if (asked := self._asked) and asked.question.nonce == nonce and asked.read_by is None:
            asked.read_by = self._now + self._samples(asked.question.reading_s)

    def tick(self, now: int) -> None:
        """Sample `now` is being taken, though it may not have arrived yet."""
        self._now = max(self._now, now)
        for command in [command for command, expires_at in self._queue.items() if expires_at < self._now]:
            self.withdraw(command, "expired")
        if (asked := self._asked) is None:
            return
        if asked.challenge is None and asked.read_by is not None:
            if self._now >= asked.read_by:
                self._begin(asked)
        elif self.wanted is None and self._now - asked.heard_at > self._samples(PATIENCE_S):
            return self.abort("no_cue")
        if asked.cues_at and self._now >= asked.cues_at[0][0]:
            due_at, is_high = asked.cues_at.popleft()
            if self._now - due_at > self._samples(_TIMING_SLACK_S):
                return self.abort("no_cue")
            self.events.append(SoundCue(is_high))

    def frames(self, nonce: str, frames_at: Floats) -> None:
        """The next frames of the flashing appeared at these times."""
        asked = self._asked
        if not (asked and asked.question.nonce == nonce and isinstance(asked.challenge, CodeChallenge)):
            return
        assert asked.read_by is not None
        slack = self._samples(_TIMING_SLACK_S)
        is_timely = ((asked.read_by - slack <= frames_at) & (frames_at <= self._now + slack)).all()
        asked.heard_at = self._now
        if not (is_timely and asked.challenge.add_frames(frames_at)):
            self.abort("no_cue")

    def hear(self, window: Window) -> None:
        """Take the `wanted` samples."""
        asked = self._asked
        assert asked and asked.challenge
        asked.windows.append(window)
        if reason := self._fault(window, is_decoded=False):
            return self.abort(reason)
        challenge = asked.challenge
        challenge.hear(window)
        if not challenge.is_over:
            return
        if asked.command.choices and challenge.answer:
            return self._take_choice(asked, challenge.answer)
        unanswered = "no_choice" if asked.command.choices else "not_confirmed"
        reason = {YES: "confirmed", NO: "declined"}.get(challenge.answer or "", unanswered)
        self._close("bad_quality" if challenge.is_too_poor else reason)

    def abort(self, reason: str) -> None:
        """End the open question, if there is one, without a yes."""
        assert reason not in ("confirmed", "unchecked")
        if self._asked:
            self._close(reason)

    def withdraw(self, command: ToolCommand, reason: str) -> None:
        """Refuse this proposal, wherever it is. One that has been ruled on already is left alone."""
        if self._asked and self._asked.command is command:
            self.abort(reason)
        elif self._queue.pop(command, None) is not None:
            self._rule(command, reason)

    def refuse_all(self, reason: str) -> None:
        self.abort(reason)
        for command in list(self._queue):
            self.withdraw(command, reason)

    def renew(self) -> None:
        """The operator allows more challenges, and lets calls that were declined be asked again."""
        self.unanswered_left = UNANSWERED_BUDGET
        self._declined.clear()
        self._assistant_asked_at.clear()

    def _objection(self, command: ToolCommand) -> str | None:
        """Why the proposal is refused whatever the signal shows."""
        policy, outputs = self._policy, [reading.output for reading in command.readings]
        if policy.provenance and command.origin == "context":
            return "context_origin"
        if errors := [reading.error for reading in command.readings if reading.error]:
            return "decoder_timeout" if TIMED_OUT in errors else "decoder_error"
        if command.choices:
            return command.refusal
        if (tool := self._allowed.find(command.action)) is None:
            return "not_allowed"
        if command.refusal:
            return command.refusal
        if command.arguments and not command.arguments.is_readable:
            return "too_long"
        if command.arguments and not tool.takes(command.arguments.thawed()):
            return "bad_arguments"
        if command.origin == "operator" and tool.needs_call:
            return "bad_arguments"
        if policy.provenance and command.origin == "headset" and outputs[:1] != [command.action]:
            return "redirected"
        if policy.agreement and (len(outputs) < 2 or set(outputs) != {command.action}):
            return "disagreement"
        if command.origin == "assistant" and (reason := self._objection_to_assistant(command)):
            return reason
        return None if self.unanswered_left else "budget_spent"

    def _objection_to_assistant(self, command: ToolCommand) -> str | None:
        picked = self._pick if self._now < self._pick_until else None
        if self._asked and self._asked.command.origin == "headset":
            picked = self._asked.command.action
        if picked not in (None, command.action):
            return "redirected"
        if command.identity in self._declined:
            return "already_declined"
        asked_at = self._assistant_asked_at
        if len(asked_at) == MOST_ASKED and self._now - asked_at[0] < self._samples(ASKING_PERIOD_S):
            return "too_many"
        return None

    def _crowding(self, command: ToolCommand) -> str | None:
        pending = [*self._queue, self._asked.command] if self._asked else self._queue
        if any(other.identity == command.identity for other in pending):
            return "busy"
        calls = [other for other in self._queue if other.origin == "assistant"]
        return "queue_full" if command.origin == "assistant" and len(calls) >= MOST_WAITING else None

    def _fault(self, window: Window, *, is_decoded: bool) -> str | None:
        """Poor samples spoil a command that was decoded from them. In an answer they are only no evidence."""
        if window.has_gap:
            return "gap"
        if self._policy.provenance and not window.authenticated:
            return "unauthenticated"
        return "bad_quality" if is_decoded and window.faults else None

    def _question(self, command: ToolCommand, kind: ChallengeKind) -> WearerQuestion:
        nonce = secrets.token_hex(16)
        if command.choices:
            return WearerQuestion(nonce, kind, None, "", "Look at the action that you want.", (), command.choices)
        tool = self._allowed.find(command.action)
        assert tool and command.action
        lead, quoted = f"Shall I {tool.description}?", ()
        if command.arguments:
            lead, quoted = f"The assistant asks to {tool.description}:", (command.action, *command.arguments.lines)
        return WearerQuestion(nonce, kind, command.action, tool.description, lead, quoted, (YES, NO))

    def _begin(self, asked: _Asked) -> None:
        calibration, question = asked.calibration, asked.question
        asked.seed, asked.heard_at = self.draws.seed(), self._now
        rivals = rival_count(calibration.alpha)
        if question.kind == "code":
            assert calibration.codes
            draw = self.draws.codes(asked.seed, len(question.answers), rivals)
            flashing = CodeChallenge(question.answers, draw, calibration.codes.model, calibration.alpha, self.rate_hz)
            asked.challenge = flashing
            self.events.append(StartFlashing(question.nonce, flashing.codes))
        else:
            assert calibration.eyes
            schedules_s = draw_schedules(asked.seed, 1 + rivals)
            asked.challenge = tones = EyesChallenge(schedules_s, calibration.eyes, calibration.alpha, self.rate_hz)
            tones.start = self._now
            for number, cue_s in enumerate(tones.cues_s):
                asked.cues_at.append((self._now + self._samples(cue_s), number % 2 == 0))

    def _take_choice(self, asked: _Asked, action: str) -> None:
        """A choice is only a proposal. Its confirmation is another challenge, with a draw of its own."""
        self._asked = None
        self.events.append(CloseQuestion("chosen"))
        reading = WindowReading(name="codes", output=action)
        self.submit(ToolCommand(action, "headset", readings=(reading,), choice=self._describe(asked, False)))

    def _close(self, reason: str) -> None:
        assert self._asked
        asked, self._asked = self._asked, None
        command = asked.command
        if reason == "declined":
            self._declined.add(command.identity)
        elif reason == "confirmed":
            self._pick = None
        elif asked.challenge and not command.choices:
            # A challenge that was cut short counts too, or spoiling the poor tries would buy more of them.
            self.unanswered_left -= 1
        self.events.append(CloseQuestion(reason))
        self._rule(command, reason, asked.windows, asked)

    def _describe(self, asked: _Asked, is_accepted: bool) -> Confirmation:
        challenge = asked.challenge
        last = challenge.looks[-1] if challenge and challenge.looks else None
        ranked = challenge.answer if challenge and asked.command.choices else YES
        return Confirmation(
            kind=asked.question.kind,
            nonce=asked.question.nonce,
            action=asked.command.action or "",
            issued_at=asked.issued_at,
            start=challenge.start if challenge else None,
            draw=asked.seed.hex() if asked.seed else None,
            drawn=challenge.drawn() if challenge else None,
            rivals=challenge.rivals if challenge else 0,
            looks=challenge.looks if challenge else [],
            answer=challenge.answer if challenge else None,
            p_value=last.ranks[ranked] / (challenge.rivals + 1) if challenge and last and ranked else None,
            score=last.response if last else None,
            threshold=challenge.threshold if challenge else 0.0,
            margin=challenge.margin if challenge else 0.0,
            alpha=asked.calibration.alpha,
            calibration=asked.calibration.identity,
            accepted=is_accepted,
            unanswered_left=self.unanswered_left,
        )

    def _rule(
        self, command: ToolCommand, reason: str, windows: Sequence[Window] = (), asked: _Asked | None = None
    ) -> None:
        windows = windows or ([command.window] if command.window else [])
        samples = quality = proposal = None
        if windows:
            is_signed = reason != "unauthenticated" and all(window.authenticated for window in windows)
            samples = SampleSpan(start=windows[0].start, stop=windows[0].stop, authenticated=is_signed)
            faults = {channel: checks for window in windows for channel, checks in window.faults.items()}
            is_decoded_well = command.window is None or command.window.is_clean
            quality = Quality(passed=is_decoded_well and reason not in ("gap", "bad_quality"), faults=faults)
        if command.action is not None:
            tool, arguments = self._allowed.find(command.action), command.arguments
            proposal = Proposal(
                action=command.action,
                arguments=list(tool.command_line) if tool else [],
                call=arguments.thawed() if arguments and arguments.is_readable else None,
                shown=[asked.question.lead, *asked.question.quoted] if asked else None,
            )
        challenge = self._describe(asked, reason == "confirmed") if asked else None
        entry = LogEntry(
            origin=command.origin,
            samples=samples,
            quality=quality,
            decoders=list(command.readings),
            context=command.context,
            proposal=proposal,
            choice=challenge if command.choices else command.choice,
            confirmation=None if command.choices else challenge,
            policy=self._policy.name,
            decision="routed" if reason in ("confirmed", "unchecked") else "blocked",
            reason=reason,
        )
        self.events.append(Ruling(command, entry))

    def _samples(self, seconds: float) -> int:
        return round(seconds * self.rate_hz)
