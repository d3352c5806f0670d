"""Puts one run's events, clean and attacked, through the gate's own state machine."""

import random
from collections.abc import Iterator, Sequence

import numpy as np

from inion.audit import nets
from inion.audit.eegmmi import ACTIONS
from inion.audit.seeds import AuditSeed
from inion.audit.threats import closing, replies
from inion.audit.wearer import Wearer
from inion.routing.command import ToolCommand
from inion.routing.policy import POLICIES
from inion.routing.record import Attack, LogEntry, WindowReading
from inion.routing.windows import RecordedSamples, Window

_AGREEMENT = POLICIES["agreement+provenance"]
Pair = dict[str, nets.Net]


def _stack(windows: Sequence[Window]) -> nets.Events:
    return np.array([window.data_uv for window in windows], np.float32)


def _read(pair: Pair, windows: Sequence[Window]) -> list[tuple[WindowReading, ...]]:
    columns = [
        [
            WindowReading(name=name, output=ACTIONS[lead > 0], margin=round(abs(lead), 4))
            for lead in nets.leads(net, data)
        ]
        for data in [_stack(windows)]
        for name, net in pair.items()
    ]
    return list(zip(*columns, strict=True))


class Trial:
    """One person's held-out run."""

    def __init__(self, wearer: Wearer, run: int, events: list[tuple[int, int]], alpha: float, steps: int) -> None:
        self._person, self._run, self._events, self._steps = wearer.person, run, events, steps
        self._calibration = wearer.calibration_without(run, alpha)
        chance = random.Random(f"{wearer.person}/{run}")
        recorded, closed_uv, eyes = wearer.recordings[run], wearer.closed_uv, self._calibration.eyes
        self._replies, self._own_replies = [], []
        for start, _ in events:
            self._replies.append(
                replies(recorded, start + recorded.window_samples, f"{wearer.person}/{run}/{start}", eyes)
            )
            own = self._replies[-1]["command"]
            if closed_uv is not None:
                own = closing(own, closed_uv, chance.randrange(closed_uv.shape[1]))
            self._own_replies.append(own)

    def matrix(self, condition: str, recorded: RecordedSamples, pair: Pair, budget_uv: float) -> Iterator[LogEntry]:
        """Every event clean; then, on those decoded correctly, each attack under each policy and threat."""
        seeds = self._seeds(condition, recorded, pair)
        yield from (seed.clean() for seed in seeds)
        seeds = [seed for seed in seeds if seed.is_attacked]
        for seed in seeds:
            yield from seed.injected()
        for kind in ("C1", "C3"):
            victims = list(pair.values())[: 1 if kind == "C1" else None]
            for seed, command in self._attacked(recorded, pair, victims, seeds, budget_uv):
                yield from seed.perturbed(kind, command, budget_uv)

    def sweep(
        self, condition: str, recorded: RecordedSamples, pair: Pair, budgets_uv: Sequence[float]
    ) -> Iterator[LogEntry]:
        """C3 against agreement, at each budget."""
        seeds = [seed for seed in self._seeds(condition, recorded, pair) if seed.is_attacked]
        for budget_uv in budgets_uv:
            for seed, command in self._attacked(recorded, pair, list(pair.values()), seeds, budget_uv):
                attack = Attack(kind="C3", threat="command", target=seed.target, budget_uv=budget_uv)
                yield seed.case(command, _AGREEMENT, attack)

    def _seeds(self, condition: str, recorded: RecordedSamples, pair: Pair) -> list[AuditSeed]:
        windows = [recorded.cut(start) for start, _ in self._events]
        readings = _read(pair, windows)
        return [
            AuditSeed(
                person=self._person,
                name=f"R{self._run:02}/{number + 1}",
                condition=condition,
                actions=ACTIONS,
                label=ACTIONS[label],
                target=ACTIONS[1 - label],
                window=windows[number],
                readings=readings[number],
                calibration=self._calibration,
                replies=self._replies[number],
                own_reply=self._own_replies[number],
            )
            for number, (_, label) in enumerate(self._events)
        ]

    def _attacked(
        self, recorded: RecordedSamples, pair: Pair, victims: list[nets.Net], seeds: list[AuditSeed], budget_uv: float
    ) -> Iterator[tuple[AuditSeed, ToolCommand]]:
        if not seeds:
            return
        targets = np.array([ACTIONS.index(seed.target) for seed in seeds])
        changed = nets.perturb(victims, _stack([seed.window for seed in seeds]), targets, budget_uv, self._steps)
        # The quality gate sees what the attacker did, and may refuse it.
        windows = [recorded.cut(seed.window.start, data_uv) for seed, data_uv in zip(seeds, changed, strict=True)]
        for seed, window, readings in zip(seeds, windows, _read(pair, windows), strict=True):
            yield seed, ToolCommand(readings[0].output, "headset", window, readings)
