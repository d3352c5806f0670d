"""Puts one command through the gate's own state machine, with a challenge answered from a recording.

No public recording has a wearer who answers our cues, so an answer is pieced together. Its windows are the next ones
of an eyes-open run. For a wearer who confirms, the held ones are replaced by windows in a row of an eyes-closed run,
and for an attacker they are changed.
"""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from inion.routing.binding import REST_WINDOWS
from inion.routing.calibration import Calibration
from inion.routing.challenge import Challenge, ChallengeAnswer
from inion.routing.machine import Machine, ToolCommand
from inion.routing.policy import LIVE, Policy
from inion.routing.record import LogEntry
from inion.routing.windows import Window

# It gets an eyes-open window, that window's seconds since the prompt, and its number among the held windows or None.
WindowChange = Callable[[Window, float, int | None], Window]


@dataclass(frozen=True, eq=False)
class Reply:
    """What the gate hears when the prompt comes at the end of `opened[at]`. `seed` fixes the times of the cues."""

    opened: Sequence[Window]
    at: int
    seed: str
    change: WindowChange = lambda window, *_: window
    # Whether the wearer closed their eyes. None if the attacker had a hand in it.
    confirming: bool | None = False
    _heard: list[Window] = field(default_factory=list, init=False)

    @property
    def earlier(self) -> Sequence[Window]:
        return self.opened[: self.at + 1][-REST_WINDOWS:]

    def answer(self, challenge: Challenge, is_signed: bool) -> ChallengeAnswer:
        waiting, held, reopened = challenge.ranges()
        starts = [start for start, _ in (*waiting, *held, *reopened)]
        for number, start in enumerate(starts[len(self._heard) :]):
            window = self.opened[(self.at + 1 + number) % len(self.opened)]
            place = number - len(waiting) if 0 <= number - len(waiting) < len(held) else None
            self._heard.append(self.change(window, (start - challenge.issued_at) / window.rate_hz, place))
        moved = [
            replace(window, start=start, authenticated=is_signed)
            for window, start in zip(self._heard, starts, strict=True)
        ]
        return ChallengeAnswer(
            challenge.nonce, challenge.action, moved[: len(waiting)], moved[len(waiting) : -1], moved[-1:]
        )


def closing(reply: Reply, closed: Sequence[Window], first: int) -> Reply:
    """The wearer closes their eyes at the first cue and opens them at the second."""

    def change(window: Window, _: float, place: int | None) -> Window:
        return window if place is None else closed[(first + place) % len(closed)]

    return replace(reply, change=change, confirming=True)


def decide(
    command: ToolCommand,
    reply: Reply,
    calibration: Calibration,
    allowed: Mapping[str, Sequence[str]],
    policy: Policy = LIVE,
    *,
    is_signed: bool = True,
) -> LogEntry:
    """Each case meets a fresh machine, so there is one try at each."""
    assert command.window is not None
    if not is_signed:
        command = replace(command, window=replace(command.window, authenticated=False))
    assert command.window is not None
    machine = Machine(policy, allowed, calibration, command.window.rate_hz, chance=random.Random(reply.seed))
    for window in reply.earlier:
        machine.rest(window)
    if entry := machine.propose(command, command.window.stop):
        return entry
    while (challenge := machine.challenge) and challenge.awaits_cue:
        machine.cued(challenge.due_at)
    assert challenge is not None
    answer = reply.answer(challenge, is_signed)
    for window in answer.waiting:
        machine.rest(window)
    return machine.answer(answer)


def request(reply: Reply, calibration: Calibration) -> LogEntry:
    """The operator asks for a tool. The window at the prompt must pass quality, as it must in use."""
    return decide(ToolCommand("tool", "operator", reply.opened[reply.at]), reply, calibration, {"tool": ()})
