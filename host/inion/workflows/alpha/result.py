from typing import Literal

from inion.measures.windows import WindowedResult, WindowRow
from inion.results.model import ResultModel
from inion.results.tables import Rows


class AlphaWindowRow(WindowRow):
    alpha_state: Literal["weak_alpha", "baseline_alpha", "strong_alpha"] | None
    alpha_suppression_from_baseline: float | None
    envelope_uv: float | None


class StateRun(ResultModel):
    alpha_state: str
    trial: int | None
    start_sec: float
    end_sec: float
    window_count: int


class AlphaDynamics(ResultModel):
    state_counts: dict[str, int]
    weak_alpha_max_log_power: float
    strong_alpha_min_log_power: float
    max_alpha_suppression_from_baseline: float
    median_alpha_peak_hz: float | None
    strongest_window: AlphaWindowRow
    weakest_window: AlphaWindowRow
    runs: list[StateRun]


class AlphaResult(WindowedResult):
    alpha_dynamics: AlphaDynamics
    windows: list[AlphaWindowRow]

    def tables(self) -> dict[str, Rows]:
        return {"windows": [dict(vars(window)) for window in self.windows]}
