from typing import Literal

from inion.measures.windows import WindowedResult, WindowRow
from inion.results.model import ResultModel
from inion.results.tables import Rows


class LoadWindowRow(WindowRow):
    composite_score: float | None
    percentile: float | None
    label: Literal["low", "medium", "high"] | None


class Normalization(ResultModel):
    median: float
    robust_scale: float


class Load(ResultModel):
    class_counts: dict[str, int]
    low_max_score: float
    medium_max_score: float
    normalization: dict[str, Normalization | None]


class LoadResult(WindowedResult):
    load: Load
    windows: list[LoadWindowRow]

    def tables(self) -> dict[str, Rows]:
        return {"windows": [dict(vars(window)) for window in self.windows]}
