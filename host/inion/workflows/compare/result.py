from collections.abc import Mapping
from typing import Any

from inion.measures.windows import Posterior, WindowRow
from inion.results.model import Headline, MeasureRow, RecordingPart, Result, ResultModel
from inion.results.tables import Rows


class MedianDifference(ResultModel):
    rest_median: float
    task_median: float
    task_minus_rest: float
    # No interval is given, since drift between two recordings would pass for an effect. A stored result may have one.
    interval_95: tuple[float, float] | None = None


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

    @classmethod
    def with_parts(cls, fields: Mapping[str, Any], parts: Mapping[str, RecordingPart]) -> dict[str, Any]:
        return {**fields, "rest": fields["rest"] | dict(parts["Rest"]), "task": fields["task"] | dict(parts["Task"])}

    def parts(self) -> dict[str, RecordingPart]:
        return {"Rest": self.rest, "Task": self.task}

    def tables(self) -> dict[str, Rows]:
        pair = {"Rest": self.rest, "Task": self.task}.items()
        return {"windows": [{"condition": name} | vars(window) for name, part in pair for window in part.windows]}

    def measures(self) -> list[MeasureRow]:
        return self.rest.posterior.measures("Rest") + self.task.posterior.measures("Task")

    def headline(self) -> Headline:
        ratio = self.contrast.posterior_log_alpha_power.task_to_rest_power_ratio
        return super().headline() | {"task_to_rest_power_ratio": ratio}
