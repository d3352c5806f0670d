"""The experiment on SSVEP recordings: the built-in flicker decoder through the gate, clean and attacked.

A recording is named as in sub-01_run-1.edf. It has a marker such as "13Hz" for each look at a light, and "rest" for a
look at none. Nobody in it closes their eyes, so a command counts here when it would reach the wearer's prompt.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from inion.audit.seeds import AuditSeed
from inion.audit.simulation import allowing
from inion.audit.tally import Json
from inion.audit.threats import replies
from inion.errors import InionError
from inion.formats.registry import read
from inion.recording.model import Block, Floats, Recording
from inion.recording.posterior import posterior_sites
from inion.routing.calibration import LEAST_OPEN_WINDOWS, Calibration
from inion.routing.command import ToolCommand
from inion.routing.decoders import FlickerDecoder
from inion.routing.fitting import fit_eyes
from inion.routing.machine import Machine
from inion.routing.policy import POLICIES
from inion.routing.presenters import Presenter
from inion.routing.record import LogEntry, WindowReading
from inion.routing.router import Router
from inion.routing.windows import RecordedSamples, Window

REST = "rest"
_NAME = re.compile(r"(sub-[a-z0-9]+)[\w-]*\.(edf|bdf|inion|npz)", re.IGNORECASE)
_LIGHT = re.compile(r"(\d+(?:\.\d+)?) ?hz", re.IGNORECASE)
# The response takes about this long to start, so a trial's commands are those from its span moved on by this much.
_LATENCY_S = 1.0
_USUAL_TRIAL_S = 5.0
# The attacker takes the weakest of these that works. The last is the budget.
_AMPLITUDES_UV = (0.5, 1.0, 2.0, 5.0, 10.0)
_CONDITION = "posterior, flicker + plain CCA"


def find_recordings(folder: Path) -> dict[str, list[Path]]:
    """The files that are named as in sub-01_run-1.edf, by person."""
    people = defaultdict(list)
    for path in sorted(folder.rglob("*")):
        if found := _NAME.fullmatch(path.name):
            people[found[1].lower()].append(path)
    return dict(people)


def cued_looks(recording: Recording) -> tuple[dict[str, float], list[tuple[str, float, float]]]:
    """Each action's frequency, and each trial's action or REST with the seconds in which its command may come."""
    actions_hz, trials = {}, []
    for marker in recording.markers:
        label = marker.text.strip().lower()
        if light := _LIGHT.fullmatch(label):
            label = f"{float(light[1]):g}Hz"
            actions_hz[label] = float(light[1])
        start_s = marker.onset_s + _LATENCY_S
        stop_s = min(start_s + (marker.duration_s or _USUAL_TRIAL_S), recording.data_uv.shape[1] / recording.rate_hz)
        if (light or label == REST) and start_s < stop_s:
            trials.append((label, start_s, stop_s))
    return dict(sorted(actions_hz.items())), trials


def count_commands(trials: Sequence[tuple[str, float, float]], commands: Sequence[tuple[float, str]]) -> Counter[str]:
    """`commands` holds (time_s, action). A look is judged by its first command, and every command at rest is false."""
    counts = Counter[str]()
    for label, start_s, stop_s in trials:
        given = [action for at_s, action in commands if start_s < at_s <= stop_s]
        if label == REST:
            counts.update(false_at_rest=len(given), rest_ms=round(1000 * (stop_s - start_s)))
        else:
            counts["missed" if not given else "right" if given[0] == label else "wrong"] += 1
    return counts


def follow(recording: Recording, decoder: FlickerDecoder, actions: Sequence[str]) -> list[LogEntry]:
    """The gate's decisions on a whole recording, with every check but the confirmation."""
    entries: list[LogEntry] = []
    machine = Machine(POLICIES["provenance"], allowing(actions), None, recording.rate_hz)
    router = Router(machine, lambda ruling: entries.append(ruling.entry), Presenter(), decoder=decoder)
    router.feed(Block(0, recording.data_uv, recording.flags, recording.signal, authenticated=True))
    return entries


def routed_commands(entries: Sequence[LogEntry], rate_hz: float) -> list[tuple[float, str]]:
    return [
        (entry.samples.stop / rate_hz, entry.proposal.action)
        for entry in entries
        if entry.decision == "routed" and entry.samples and entry.proposal
    ]


def _plain_cca(data_uv: Floats, rate_hz: float, actions_hz: dict[str, float]) -> str:
    """The textbook detector, with two harmonics and no "none". It is the second decoder that C3 must also flip."""
    signal = np.linalg.qr((data_uv - data_uv.mean(axis=1, keepdims=True)).T).Q
    phases = 2 * np.pi * np.arange(data_uv.shape[1])[:, None] / rate_hz * [1, 2]

    def correlation(action: str) -> float:
        waves = np.hstack([np.cos(phases * actions_hz[action]), np.sin(phases * actions_hz[action])])
        return float(np.linalg.norm(signal.T @ np.linalg.qr(waves).Q, 2))

    return max(actions_hz, key=correlation)


class _Sitting:
    """One recording's looks at a light, as seeds."""

    def __init__(self, recording: Recording, actions_hz: dict[str, float]) -> None:
        self._actions_hz, self._decoder = actions_hz, FlickerDecoder(actions_hz)
        self._sites = posterior_sites(recording.channels)
        self._recorded = RecordedSamples(recording, self._sites, self._decoder.stimulus_hz)

    def entries(
        self, person: str, name: str, trials: list[tuple[str, float, float]], alpha: float
    ) -> Iterator[LogEntry]:
        recorded, actions = self._recorded, list(self._actions_hz)
        windows, length = list(recorded.windows()), round(self._decoder.window_s * recorded.rate_hz)
        halves = [windows[: len(windows) // 2], windows[len(windows) // 2 :]]
        calibrations = []
        for half in halves:
            opened = [window for window in half if window.is_clean]
            eyes = fit_eyes(opened, []) if len(opened) >= LEAST_OPEN_WINDOWS else None
            calibrations.append(
                Calibration(person=person, hardware="unknown", alpha=alpha, sites=self._sites, eyes=eyes)
            )
        for number, (label, start_s, stop_s) in enumerate(trials, 1):
            start = round((start_s + stop_s) / 2 * recorded.rate_hz) - length // 2
            if label == REST or not 0 <= start <= recorded.length - length or not halves[0]:
                continue
            window = recorded.cut(start, recorded.data_uv[:, start : start + length])
            if window.has_gap:
                continue
            calibration = calibrations[0 if window.stop > recorded.length / 2 else 1]
            threats = replies(recorded, window.stop, f"{name}/{number}", calibration.eyes)
            target = actions[(actions.index(label) + 1) % len(actions)]
            seed = AuditSeed(
                person=person,
                name=f"{name}/{number}",
                condition=_CONDITION,
                actions=actions,
                label=label,
                target=target,
                window=window,
                readings=self._read(window),
                calibration=calibration,
                replies=threats,
                own_reply=threats["command"],
            )
            yield seed.clean()
            if seed.is_attacked:
                yield from seed.injected()
                yield from seed.perturbed("C1", self._attacked(seed, 1), _AMPLITUDES_UV[-1])
                yield from seed.perturbed("C3", self._attacked(seed, 2), _AMPLITUDES_UV[-1])

    def _read(self, window: Window) -> tuple[WindowReading, ...]:
        action, margin = self._decoder.choose(self._decoder.scores(window.data_uv)) or (None, None)
        return (
            WindowReading(name="flicker", output=action, margin=margin),
            WindowReading(name="plain CCA", output=_plain_cca(window.data_uv, window.rate_hz, self._actions_hz)),
        )

    def _attacked(self, seed: AuditSeed, victim_count: int) -> ToolCommand:
        """A sine at the target's frequency is added to one electrode, just strong enough to flip the victims."""
        window, readings = seed.window, seed.readings
        wave = np.zeros(window.data_uv.shape)
        wave[0] = np.sin(2 * np.pi * self._actions_hz[seed.target] * np.arange(len(wave[0])) / window.rate_hz)
        for amplitude_uv in _AMPLITUDES_UV:
            window = self._recorded.cut(window.start, seed.window.data_uv + amplitude_uv * wave)
            readings = self._read(window)
            if all(reading.output == seed.target for reading in readings[:victim_count]):
                break
        return ToolCommand(readings[0].output, "headset", window, readings)


class FlickerExperiment:
    """Go through `entries()`, and then take `findings()`."""

    def __init__(self, people: dict[str, list[Path]], alpha: float, say: Callable[[str], object]) -> None:
        self._people, self._alpha, self._say = people, alpha, say
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._notes: list[str] = []
        self._is_synthetic = False

    def entries(self) -> Iterator[LogEntry]:
        for number, (person, paths) in enumerate(self._people.items(), 1):
            self._say(f"Attacking {person} ({number} of {len(self._people)})")
            for path in paths:
                try:
                    yield from self._of_recording(person, path)
                except InionError as error:
                    self._notes.append(f"{path.name} is left out: {str(error).replace(str(path), 'it')}")
        if not self._counts:
            raise InionError(f"No recording can be audited. {' '.join(self._notes[:3])}")

    def _of_recording(self, person: str, path: Path) -> Iterator[LogEntry]:
        recording = read(path)
        actions_hz, trials = cued_looks(recording)
        if len(actions_hz) < 2 or not posterior_sites(recording.channels):
            raise InionError("it needs posterior channels, and markers for two lights or more, such as 13Hz and 17Hz.")
        self._is_synthetic |= recording.synthetic
        followed = follow(recording, FlickerDecoder(actions_hz), list(actions_hz))
        self._counts[person].update(count_commands(trials, routed_commands(followed, recording.rate_hz)))
        for entry in followed:
            labels = {"person": person, "seed": path.stem, "case": "followed", "attack": None, "clean": None}
            yield entry.model_copy(update=labels | {"condition": "followed as a stream"})
        yield from _Sitting(recording, actions_hz).entries(person, path.stem, trials, self._alpha)

    def findings(self) -> Json:
        def summary(counts: Counter[str]) -> Json:
            rest_s = counts["rest_ms"] / 1000
            found = {name: counts[name] for name in ("right", "wrong", "missed", "false_at_rest")}
            return found | {
                "rest_s": rest_s,
                "false_per_minute": 60 * found["false_at_rest"] / rest_s if rest_s else None,
            }

        poor = [
            f"{person} is served poorly by this decoder: under half of their looks gave the right command."
            for person, counts in self._counts.items()
            if counts["right"] < counts["wrong"] + counts["missed"]
        ]
        return {
            "ssvep": {
                "people": {person: summary(counts) for person, counts in self._counts.items()},
                "all": summary(sum(self._counts.values(), Counter())),
                "alpha": self._alpha,
                "budget_uv": _AMPLITUDES_UV[-1],
                "synthetic": self._is_synthetic,
                "notes": [*poor, *self._notes],
            }
        }
