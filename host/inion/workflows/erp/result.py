from inion.results.contrast import Contrast
from inion.results.model import Headline, MeasureRow, PooledResult, ResultModel
from inion.results.tables import Rows, with_interval_columns
from inion.results.trials import EpochTrial, KnownTiming, trial_rows

# For each channel, a value at each of `times_s`.
Waveforms = dict[str, list[float]]


class EvokedAverage(ResultModel):
    # The trials that were averaged, and those that were not.
    trial_count: int
    rejected_count: int
    # In a grand average, the people that it is the mean of, who are then the unit of its interval.
    people: int | None = None
    # Empty with no trial. The 95 % interval is the mean plus or minus the half-width, which needs two trials.
    mean_uv: Waveforms
    half_width_95_uv: Waveforms | None


class SignificantSpan(ResultModel):
    channel: str
    start_s: float
    end_s: float


class EvokedDifference(ResultModel):
    condition: str
    baseline: str
    mean_uv: Waveforms
    half_width_95_uv: Waveforms
    # Where the difference after the marker is largest beside its noise.
    peak_channel: str
    peak_time_s: float
    peak_uv: float
    # For the largest difference over all channels and times, from permutations.
    p_value: float
    significant: bool
    significant_spans: list[SignificantSpan]
    people: int | None = None


class Peak(ResultModel):
    """The largest turning point of an average, or of a difference, in the window of one measure."""

    wave: str
    channel: str
    measure: str
    latency_s: float
    amplitude_uv: float


class WindowAmplitude(ResultModel):
    condition: str
    channel: str
    measure: str
    mean_uv: float
    interval_95: tuple[float, float] | None


class AmplitudeContrast(Contrast):
    channel: str


class Evoked(ResultModel):
    times_s: list[float]
    # The baseline condition is the first.
    conditions: dict[str, EvokedAverage]
    differences: list[EvokedDifference]
    amplitudes: list[WindowAmplitude]
    peaks: list[Peak] = []
    # The seconds that each measure of amplitude is the mean of.
    windows_s: dict[str, tuple[float, float]] = {}
    sites: list[str]
    filter_hz: tuple[float, float]
    most_peak_to_peak_uv: float
    marker_timing: KnownTiming


class ErpResult(PooledResult):
    erp: Evoked
    contrasts: list[AmplitudeContrast]
    trials: list[EpochTrial]

    def headline(self) -> Headline:
        counts = {f"trial_count[{name}]": each.trial_count for name, each in self.erp.conditions.items()}
        p_values = {f"p_value[{each.condition}]": each.p_value for each in self.erp.differences}
        return super().headline() | counts | p_values | {"peak_to_peak_limit_uv": self.erp.most_peak_to_peak_uv}

    def trial_table(self) -> Rows:
        return trial_rows(self.trials, self.erp.sites)

    def wave_tables(self) -> dict[str, Rows]:
        averages = [
            {"condition": name, "channel": channel, "time_s": time_s, "mean_uv": value_uv}
            for name, average in self.erp.conditions.items()
            for channel, values_uv in average.mean_uv.items()
            for time_s, value_uv in zip(self.erp.times_s, values_uv, strict=True)
        ]
        return {"averages": averages}

    def tables(self) -> dict[str, Rows]:
        return {
            "trials": self.trial_table(),
            "amplitudes": [with_interval_columns(each.model_dump()) for each in self.erp.amplitudes],
            "contrasts": [with_interval_columns(each.model_dump()) for each in self.contrasts],
        }

    def measures(self) -> list[MeasureRow]:
        return [
            MeasureRow(
                each.measure,
                each.mean_uv,
                each.channel,
                each.condition,
                self.erp.conditions[each.condition].trial_count,
            )
            for each in self.erp.amplitudes
        ]
