"""One person's EEGMMI runs, and the paper's conformal frontier. No run is tested by a calibration that holds it."""

import math
from collections.abc import Iterable, Mapping, Sequence

from inion.audit.eegmmi import CLOSED_RUN, REST_RUN
from inion.recording.model import Floats, Recording
from inion.routing.calibration import LEAST_OPEN_WINDOWS, Calibration
from inion.routing.challenges.rule import conformal_threshold
from inion.routing.fitting import fit_eyes
from inion.routing.windows import RecordedSamples, Window

ALPHAS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
FRONTIERS = {
    "frontier": "steady closure",
    "frontier_forward": "steady closure, later runs",
    "frontier_rest": "steady closure, idle rest",
}
# (accepted, asked)
Count = tuple[int, int]
# An open and a closed stretch, each as its windows.
Held = tuple[Sequence[Window], Sequence[Window]]


def steady_counts(splits: Iterable[tuple[Sequence[Window], Held]], alpha: float) -> tuple[Count, Count]:
    """The open and the closed windows that pass a conformal threshold, over splits of (calibration, held out).

    A closed window of poor quality counts as a failure. An open one is left out, or it would flatter the rate.
    """
    opened, closed = [], []
    for calibration, (open_windows, closed_windows) in splits:
        threshold = conformal_threshold([window.score for window in calibration if window.is_clean], alpha)
        limit = math.inf if threshold is None else threshold
        opened += [window.score > limit for window in open_windows if window.is_clean]
        closed += [window.is_clean and window.score > limit for window in closed_windows]
    return (sum(opened), len(opened)), (sum(closed), len(closed))


class Wearer:
    """Only the channels that the confirmation reads are kept."""

    def __init__(self, person: str, recordings: Mapping[int, Recording]) -> None:
        self.person = person
        self.recordings = {run: RecordedSamples(recording) for run, recording in recordings.items()}
        self.task_runs = [run for run in recordings if run > CLOSED_RUN]
        self.windows = {run: list(recorded.windows()) for run, recorded in self.recordings.items()}

    def _of_runs(self, runs: Iterable[int]) -> list[Window]:
        return [window for run in runs for window in self.windows.get(run, ())]

    def calibration_without(self, run: int, alpha: float) -> Calibration:
        """From the other task runs and the first third of the eyes-closed run. With too few windows it has no eyes."""
        opened = [window for window in self._of_runs(set(self.task_runs) - {run}) if window.is_clean]
        closed = self._of_runs([CLOSED_RUN])
        closed = [window for window in closed[: len(closed) // 3] if window.is_clean]
        eyes = fit_eyes(opened, closed) if len(opened) >= LEAST_OPEN_WINDOWS else None
        return Calibration(person=self.person, hardware="unknown", alpha=alpha, eyes=eyes)

    @property
    def closed_uv(self) -> Floats | None:
        """The part of the eyes-closed run that no calibration has seen."""
        recorded = self.recordings.get(CLOSED_RUN)
        return recorded.data_uv[:, recorded.length // 3 : recorded.length] if recorded else None

    def frontiers(self, alpha: float) -> dict[str, tuple[Count, Count]]:
        """For each form of the frontier, the false accepts and the closures that pass."""
        runs, closed = self.task_runs, self._of_runs([CLOSED_RUN])
        others = {run: self._of_runs(set(runs) - {run}) for run in runs}
        earlier = runs[: round(2 * len(runs) / 3)]
        splits = {
            "frontier": [(others[run], (self.windows[run], closed)) for run in runs],
            "frontier_forward": [(self._of_runs(earlier), (self._of_runs(runs[len(earlier) :]), closed))],
            "frontier_rest": [(others[run], (self._of_runs([REST_RUN]), closed)) for run in runs],
        }
        return {name: steady_counts(split, alpha) for name, split in splits.items()}
