"""One person's recordings, and the confirmation's frontier on them. No run is tested by a calibration that holds it."""

import math
from collections.abc import Mapping, Sequence

from inion.audit.eegmmi import CLOSED_RUN, REST_RUN
from inion.audit.simulation import Reply, closing, request
from inion.recording.model import Recording
from inion.routing.calibration import Calibration
from inion.routing.fitting import from_windows
from inion.routing.windows import ALPHA_BAND_HZ, FrequencyRange, RecordedSamples, Window

ALPHAS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
# (accepted, asked)
Count = tuple[int, int]


class Wearer:
    """Only the channels that the confirmation reads are kept."""

    def __init__(self, person: str, recordings: Mapping[int, Recording]) -> None:
        self.person = person
        self.recordings = {run: RecordedSamples(recording) for run, recording in recordings.items()}
        self.task_runs = [run for run in recordings if run > CLOSED_RUN]
        self.windows = {run: list(recorded.windows()) for run, recorded in self.recordings.items()}
        self._closed: dict[int, list[Window]] = {}

    def calibration(self, runs: list[int], alpha: float, band_hz: FrequencyRange = ALPHA_BAND_HZ) -> Calibration:
        clean = [[window for window in self.windows[run] if window.is_clean] for run in runs]
        return from_windows(clean, band_hz, person=self.person, hardware="unknown", alpha=alpha)

    def calibration_without(self, run: int, alpha: float, band_hz: FrequencyRange = ALPHA_BAND_HZ) -> Calibration:
        return self.calibration([other for other in self.task_runs if other != run], alpha, band_hz)

    def closed_windows(self, run: int) -> list[Window]:
        """The eyes-closed run's windows, judged by the quality limits of the run that they are spliced into."""
        if run not in self._closed:
            own = self.windows.get(CLOSED_RUN, [])
            self._closed[run] = [self.recordings[run].cut(window.start, window.data_uv) for window in own]
        return self._closed[run]

    def ignoring(self, run: int) -> list[Reply]:
        """A prompt after every window of the run, with the eyes kept open. These challenges overlap."""
        return [Reply(self.windows[run], at, f"{self.person}/{run}/{at}") for at in range(len(self.windows[run]))]

    def confirming(self, run: int) -> list[Reply]:
        """The same prompts, each answered from another place in the eyes-closed run."""
        closed = self.closed_windows(run)
        return [closing(reply, closed, reply.at + run) for reply in self.ignoring(run)] if closed else []

    def counts(self, *, forward: bool = False, alphas: Sequence[float] = ALPHAS) -> dict[float, dict[str, Count]]:
        """For each α, leaving each task run out in turn; or, `forward`, testing the last third on the runs before.

        Any refusal of a closure counts as a failure. With the eyes open, what was refused before it could be judged is
        left out, or it would flatter the false-accept rate.
        """
        runs = self.task_runs
        earlier = runs[: round(2 * len(runs) / 3)]
        names = ("steady_open", "steady_closed", "cued_open", "cued_closed", "rest_open")
        totals: dict[float, dict[str, Count]] = {alpha: dict.fromkeys(names, (0, 0)) for alpha in alphas}
        for run in runs[len(earlier) :] if forward else runs:
            for alpha in alphas:
                calibration = self.calibration(earlier, alpha) if forward else self.calibration_without(run, alpha)
                for name, outcomes in self._outcomes(run, calibration).items():
                    accepted, asked = totals[alpha][name]
                    totals[alpha][name] = accepted + sum(outcomes), asked + len(outcomes)
        return totals

    def _outcomes(self, run: int, calibration: Calibration) -> dict[str, list[bool]]:
        limit = math.inf if calibration.threshold is None else calibration.threshold
        ignored = [request(reply, calibration) for reply in self.ignoring(run)]
        return {
            "steady_open": [each.score() > limit for each in self.windows[run] if each.is_clean],
            "rest_open": [each.score() > limit for each in self.windows.get(REST_RUN, []) if each.is_clean],
            "steady_closed": [each.is_clean and each.score() > limit for each in self.windows.get(CLOSED_RUN, [])],
            "cued_open": [
                each.decision == "routed" for each in ignored if each.reason not in ("bad_quality", "misfit")
            ],
            "cued_closed": [request(reply, calibration).decision == "routed" for reply in self.confirming(run)],
        }
