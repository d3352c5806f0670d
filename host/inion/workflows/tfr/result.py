from inion.measures.statistics import Interval
from inion.results.contrast import Contrast
from inion.results.model import Headline, MeasureRow, PooledResult, ResultModel
from inion.results.tables import Rows, with_interval_columns
from inion.results.trials import EpochTrial, KnownTiming, trial_rows

# For each site, frequencies × times, in dB.
Maps = dict[str, list[list[float]]]


class PowerChange(ResultModel):
    """The trials' mean power, in dB from its own mean over the baseline. A group's is the mean of its people's."""

    trial_count: int
    rejected_count: int
    people: int | None = None
    # Empty with no trial.
    change_db: Maps


class PowerDifferenceMap(ResultModel):
    condition: str
    baseline: str
    change_db: Maps


class BandChange(ResultModel):
    """The mean of a condition's change over one band and one window."""

    condition: str
    channel: str
    measure: str
    change_db: float
    interval_95: Interval | None


class TimeFrequency(ResultModel):
    # The centres of the maps' columns.
    times_s: list[float]
    freqs_hz: list[float]
    sites: list[str]
    baseline_span_s: tuple[float, float]
    # For each measure, the band and the window that it is the mean of.
    bands_hz: dict[str, tuple[float, float]]
    windows_s: dict[str, tuple[float, float]]
    # The baseline condition is the first.
    conditions: dict[str, PowerChange]
    differences: list[PowerDifferenceMap]
    # At each site, and under no channel the mean over the sites.
    changes: list[BandChange]
    most_peak_to_peak_uv: float
    marker_timing: KnownTiming


class TfrResult(PooledResult):
    tfr: TimeFrequency
    # Of the mean over the sites.
    contrasts: list[Contrast]
    trials: list[EpochTrial]

    def headline(self) -> Headline:
        counts = {f"trial_count[{name}]": each.trial_count for name, each in self.tfr.conditions.items()}
        changes = {f"{each.measure}[{each.condition}]": each.change_db for each in self.tfr.changes if not each.channel}
        return super().headline() | counts | changes | {"peak_to_peak_limit_uv": self.tfr.most_peak_to_peak_uv}

    def trial_table(self) -> Rows:
        return trial_rows(self.trials, self.tfr.sites)

    def tables(self) -> dict[str, Rows]:
        return {
            "changes": [with_interval_columns(each.model_dump()) for each in self.tfr.changes],
            "trials": self.trial_table(),
            "contrasts": [with_interval_columns(each.model_dump()) for each in self.contrasts],
        }

    def measures(self) -> list[MeasureRow]:
        return [
            MeasureRow(
                each.measure,
                each.change_db,
                each.channel,
                each.condition,
                self.tfr.conditions[each.condition].trial_count,
            )
            for each in self.tfr.changes
            if each.channel
        ]
