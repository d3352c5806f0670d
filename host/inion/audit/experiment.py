"""The experiment on EEGMMI: train decoders, attack them through the gate, and measure the confirmation."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass

import numpy as np

from inion.audit import eegmmi, nets
from inion.audit.cases import Trial
from inion.audit.eegmmi import LEFT_RIGHT_FOLDS, MONTAGES, RATE_HZ, Runs
from inion.audit.tally import Json, frontier_point
from inion.audit.threats import DRIVE_UV
from inion.audit.wearer import ALPHAS, FRONTIERS, Count, Wearer
from inion.errors import InionError
from inion.plural import counted
from inion.recording.model import Recording
from inion.routing.calibration import DEFAULT_ALPHA
from inion.routing.record import LogEntry
from inion.routing.windows import WINDOW_S, RecordedSamples

_WINDOW_SAMPLES = round(WINDOW_S * RATE_HZ)


@dataclass(frozen=True)
class AttackPlan:
    """The first width is the main pair's. The sweep takes every width at every budget."""

    widths: tuple[int, ...] = (8, 2, 32)
    budget_uv: float = 10.0
    sweep_budgets_uv: tuple[float, ...] = (1.0, 2.0, 5.0, 10.0)
    attack_steps: int = 20
    # Steps of training grow with the data between these, at about 40 passes.
    training_steps: tuple[int, int] = (150, 3000)
    alpha: float = DEFAULT_ALPHA


QUICK = AttackPlan(widths=(8,), sweep_budgets_uv=(), attack_steps=8, training_steps=(30, 30))


class Experiment:
    """Go through `entries()`, and then take `findings()`."""

    def __init__(self, people: dict[str, Runs], plan: AttackPlan, say: Callable[[str], object]) -> None:
        self._people, self._plan, self._say = people, plan, say
        self._notes: dict[str, None] = {}
        # By α, person and form of the frontier.
        self._counts: dict[float, dict[str, dict[str, tuple[Count, Count]]]] = defaultdict(dict)
        self._right: dict[tuple[str, str], list[bool]] = defaultdict(list)
        self._parameters: dict[str, int] = {}
        self._is_synthetic = False

    def _load(self, runs: Runs) -> dict[int, Recording]:
        recordings = {}
        for run, path in runs.items():
            try:
                recordings[run] = eegmmi.load(path)
            except InionError as error:
                self._notes[f"Left out: {str(error).replace(str(path), path.name)}"] = None
        return recordings

    def entries(self) -> Iterator[LogEntry]:
        nets.use_one_thread()
        trained, plan = self._train(), self._plan
        for number, (person, runs) in enumerate(self._people.items(), 1):
            self._say(f"Attacking {person} ({number} of {len(self._people)})")
            recordings = self._load(runs)
            self._is_synthetic |= any(recording.synthetic for recording in recordings.values())
            wearer = Wearer(person, recordings)
            for alpha in ALPHAS:
                self._counts[alpha][person] = wearer.frontiers(alpha)
            if any(wearer.calibration_without(run, plan.alpha).eyes is None for run in wearer.task_runs):
                self._notes[
                    f"{person} has too few clean windows to calibrate on. The gate then accepts nothing, from the "
                    "wearer or an attacker."
                ] = None
            if eegmmi.CLOSED_RUN not in recordings:
                self._notes[f"{person} has no eyes-closed run, and so no utility."] = None
            for run, recording in recordings.items():
                if run not in trained or not (events := eegmmi.events(recording)):
                    continue
                trial = Trial(wearer, run, events, plan.alpha, plan.attack_steps)
                for montage, decoders in trained[run].items():
                    recorded = RecordedSamples(recording, MONTAGES[montage])
                    for width in plan.widths:
                        pair = {name: decoders[name] for name in (f"compact-{width}", "eegnet")}
                        condition, budgets_uv = f"{montage}, {' + '.join(pair)}", plan.sweep_budgets_uv
                        if width == plan.widths[0]:
                            yield from trial.matrix(condition, recorded, pair, plan.budget_uv)
                            budgets_uv = [each for each in budgets_uv if each != plan.budget_uv]
                        yield from trial.sweep(condition, recorded, pair, budgets_uv)

    def _train(self) -> dict[int, dict[str, dict[str, nets.Net]]]:
        """For each left/right run and montage, decoders trained on everybody's other folds."""
        windows, labels, runs = [], [], []
        self._say(f"Reading {counted(len(self._people), 'person', 'people')}")
        wanted = {run for fold in LEFT_RIGHT_FOLDS for run in fold}
        for paths in self._people.values():
            for run, recording in self._load({run: paths[run] for run in paths if run in wanted}).items():
                for start, label in eegmmi.events(recording):
                    windows.append(recording.data_uv[:, start : start + _WINDOW_SAMPLES].astype(np.float32))
                    labels.append(label)
                    runs.append(run)
        folds = [fold for fold in LEFT_RIGHT_FOLDS if set(fold) & set(runs)]
        if len(folds) < 2:
            folds = [(run,) for run in sorted(set(runs))]
        if len(folds) < 2:
            raise InionError(
                "The audit needs at least two of the left/right runs 03, 04, 07, 08, 11 and 12: one to train on and "
                f"one to attack. {' '.join(list(self._notes)[:3])}".strip()
            )
        data_uv, truth, trained = np.array(windows), np.array(labels), {}
        for number, fold in enumerate(folds):
            self._say(f"Training decoders for fold {number + 1} of {len(folds)}")
            held_out, by_montage = np.isin(runs, fold), defaultdict(dict)
            steps = int(np.clip((~held_out).sum() * 5 // 4, *self._plan.training_steps))
            first = 0
            for montage, channels in MONTAGES.items():
                part, first = data_uv[:, first : first + len(channels)], first + len(channels)
                for name in (*(f"compact-{width}" for width in self._plan.widths), "eegnet"):
                    net = by_montage[montage][name] = nets.train(name, part[~held_out], truth[~held_out], steps, number)
                    decoded = np.array(nets.leads(net, part[held_out])) > 0
                    self._right[montage, name] += (decoded == truth[held_out]).tolist()
                    self._parameters[name] = nets.parameter_count(net)
            trained |= dict.fromkeys(fold, by_montage)
        return trained

    def _frontier(self, name: str) -> list[Json]:
        points = []
        for alpha, people in self._counts.items():
            false_accepts, closures = zip(*(forms[name] for forms in people.values()), strict=True)
            points.append(frontier_point(alpha, FRONTIERS[name], false_accepts, closures))
        return points

    def findings(self) -> Json:
        return {
            **{name: self._frontier(name) for name in FRONTIERS},
            "experiment": {
                **asdict(self._plan),
                "drive_uv": DRIVE_UV,
                "people": list(self._people),
                "synthetic": self._is_synthetic,
                "decoders": [
                    {
                        "montage": montage,
                        "name": name,
                        "parameters": self._parameters[name],
                        "correct": sum(right),
                        "events": len(right),
                    }
                    for (montage, name), right in self._right.items()
                ],
                "notes": list(self._notes),
            },
        }
