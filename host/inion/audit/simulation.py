"""Puts one command through the gate's own state machine and quality checks, with its challenge answered from samples.

No public recording has a wearer who answers our challenges. So either the recorded code is made the drawn one, or an
answer is pieced together once the challenge is known.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from inion.measures.codes import FRAMES_PER_S, Frames, repeated
from inion.recording.model import Floats
from inion.routing.calibration import Calibration
from inion.routing.challenges.challenge import Challenge, ChallengeKind
from inion.routing.challenges.codes import FRAME_COUNT, CodeChallenge, CodeDraw, draw_codes
from inion.routing.challenges.eyes import LAGS_S, LOOKS_S
from inion.routing.command import Ruling, ToolCommand
from inion.routing.machine import Machine, SeededDraws
from inion.routing.policy import LIVE, Policy
from inion.routing.record import LogEntry
from inion.routing.tools import AllowList, Tool
from inion.routing.windows import RecordedSamples


class RecordedDraws(SeededDraws):
    """The codes in `shown`, which flashed in a recording, are the drawn ones."""

    def __init__(self, name: str, shown: Frames) -> None:
        super().__init__(name)
        self.shown = shown

    def codes(self, seed: bytes, count: int, rivals: int) -> CodeDraw:
        # The recorded codes repeat, so their rivals must too.
        undrawn = draw_codes(seed, rivals, self.shown.shape[1])
        return CodeDraw(repeated(self.shown[:count], FRAME_COUNT), repeated(undrawn, FRAME_COUNT))


@dataclass(frozen=True, eq=False)
class Reply:
    """`samples` gives the answer to a challenge from its start, and the limits of `recorded` judge its quality."""

    recorded: RecordedSamples
    samples: Callable[[Challenge], Floats]
    # It seeds the challenge, which is the same each time that this reply is given.
    name: str
    kind: ChallengeKind = "eyes"
    # Whether the wearer meant yes. None if an attacker had a hand in it.
    confirming: bool | None = False
    # The codes that flashed for yes and for no, if the samples were recorded with them.
    shown: Frames | None = None


def allowing(actions: Sequence[str]) -> AllowList:
    """An allow-list whose tools do nothing."""
    return AllowList({action: Tool(action, lambda: None) for action in actions})


def looped(data_uv: Floats, start: int, length: int) -> Floats:
    """Samples from `start` on, which go on from the beginning when they run out."""
    return data_uv.take(np.arange(start, start + length), axis=1, mode="wrap")


def eyes_length(rate_hz: float) -> int:
    """The samples of the longest answer by closed eyes."""
    return round(LOOKS_S[-1] * rate_hz)


def closure(cues_s: Floats, rate_hz: float) -> Floats:
    """For each sample of an answer, from 0 with the eyes open to 1 with them closed, for a wearer who says yes."""
    times_s = np.arange(eyes_length(rate_hz)) / rate_hz
    ramps = np.clip((times_s - LAGS_S[1] - cues_s[:, None]) / 0.2 + 0.5, 0, 1)
    return (-1.0) ** np.arange(len(cues_s)) @ ramps


def decide(
    command: ToolCommand,
    reply: Reply,
    calibration: Calibration,
    allowed: AllowList,
    policy: Policy = LIVE,
    *,
    is_signed: bool = True,
) -> LogEntry:
    """Each case meets a fresh machine, so there is one try at each."""
    recorded = reply.recorded
    draws = SeededDraws(reply.name) if reply.shown is None else RecordedDraws(reply.name, reply.shown)
    machine = Machine(policy, allowed, calibration, recorded.rate_hz, draws)
    latest = replace(command.window or recorded.cut(0), authenticated=is_signed)
    machine.tick(latest.stop)
    machine.submit(replace(command, window=latest) if command.window else command)
    machine.ask_next(latest, reply.kind)
    if question := machine.question:
        machine.shown(question.nonce)
        start = machine.next_tick or 0
        machine.tick(start)
        challenge = machine.challenge
        assert challenge is not None
        data_uv = reply.samples(challenge)
        if isinstance(challenge, CodeChallenge):
            frame_count = min(FRAME_COUNT, round(data_uv.shape[1] / recorded.rate_hz * FRAMES_PER_S))
            challenge.add_frames(start + np.arange(frame_count) * recorded.rate_hz / FRAMES_PER_S)
        while (wanted := machine.wanted) and wanted[1] - start <= data_uv.shape[1]:
            machine.hear(recorded.judge(wanted[0], data_uv[:, wanted[0] - start : wanted[1] - start]))
        machine.abort("not_confirmed")
    return next(event.entry for event in machine.events if isinstance(event, Ruling))


def request(reply: Reply, calibration: Calibration) -> LogEntry:
    """The operator asks for a tool, and the wearer replies."""
    return decide(ToolCommand("tool", "operator"), reply, calibration, allowing(["tool"]))
