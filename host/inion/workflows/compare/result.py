from inion.measures.windows import Posterior, WindowRow
from inion.results.model import Headline, MeasureRow, RecordingPart, Result, ResultModel
from inion.results.tables import Rows


class MedianDifference(ResultModel):
    rest_median: float
    task_median: float
    task_minus_rest: float
    # Null when there are too few windows to estimate it.
    interval_95: tuple[float, float] | None


class PowerDifference(MedianDifference):
    task_to_rest_power_ratio: float


class TaskContrast(ResultModel):
    posterior_log_alpha_power: PowerDifference
    alpha_peak_hz: MedianDifference | None
    alpha_asymmetry_magnitude: MedianDifference | None


class ComparedRecording(RecordingPart):
    posterior: Posterior
    windows: list[WindowRow]


class CompareResult(Result):
    contrast: TaskContrast
    rest: ComparedRecording
    task: ComparedRecording

    def parts(self) -> dict[str, RecordingPart]:
        return {"Rest": self.rest, "Task": self.task}

    def tables(self) -> dict[str, Rows]:
        pair = {"Rest": self.rest, "Task": self.task}.items()
        return {"windows": [{"condition": name} | vars(window) for name, its in pair for window in its.windows]}

    def measures(self) -> list[MeasureRow]:
        return self.rest.posterior.measures("Rest") + self.task.posterior.measures("Task")

    def headline(self) -> Headline:
        ratio = self.contrast.posterior_log_alpha_power.task_to_rest_power_ratio
        return super().headline() | {"task_to_rest_power_ratio": ratio}
