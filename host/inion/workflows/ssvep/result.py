from typing import Literal

from inion.results.model import Headline, MeasureRow, PooledResult, ResultModel
from inion.results.tables import Rows, scored_trial_rows


class FlickerTrial(ResultModel):
    onset_s: float
    condition: str
    valid: bool
    # The stimulus with the most evidence. Null for an invalid trial, or where a lone stimulus is not clear.
    detected: str | None
    # Whether that evidence is beyond chance, and not for the wrong stimulus. With no flicker it should not be.
    clear: bool | None
    # The evidence for each stimulus, as a z score.
    scores: dict[str, float] | None
    clean_s: float
    # The recording's name, which is empty where there is only one.
    recording: str
    # Its further columns in the table of events.
    columns: dict[str, str] = {}


class HarmonicSnr(ResultModel):
    harmonic: int
    frequency_hz: float
    # Over the mean of the frequencies beside it: in this stimulus's trials, and in all the others.
    snr_db: float | None
    snr_elsewhere_db: float | None
    snr_db_by_channel: dict[str, float] | None
    snr_elsewhere_db_by_channel: dict[str, float] | None = None


class StimulusResponse(ResultModel):
    name: str
    frequency_hz: float
    trial_count: int
    valid_trial_count: int
    correct_count: int
    harmonics: list[HarmonicSnr]


class FlickerSummary(ResultModel):
    sites: list[str]
    stimuli: list[StimulusResponse]
    # Of the trials with a flicker. An invalid trial counts as wrong.
    trial_count: int
    valid_trial_count: int
    correct_count: int
    accuracy: float
    chance: float
    # The chance of this many right among the valid trials by guessing.
    p_value: float
    # The share of valid trials in which their own stimulus is beyond chance, and what follows from it.
    clear_share: float
    response: Literal["clear", "weak", "none"]
    responds: bool
    # For each condition, the ratio to the frequencies beside it at each of `freqs_hz`.
    freqs_hz: list[float]
    snr_spectra_db: dict[str, list[float]]


class SsvepResult(PooledResult):
    ssvep: FlickerSummary
    trials: list[FlickerTrial]

    def headline(self) -> Headline:
        names = ("trial_count", "valid_trial_count", "correct_count", "accuracy", "response")
        return super().headline() | {name: getattr(self.ssvep, name) for name in names}

    def chance_levels(self) -> dict[str, float]:
        return {"accuracy": self.ssvep.chance}

    def trial_table(self) -> Rows:
        return scored_trial_rows(self.trials)

    def tables(self) -> dict[str, Rows]:
        snr = [
            {"stimulus": stimulus.name} | each.model_dump(exclude={"snr_db_by_channel", "snr_elsewhere_db_by_channel"})
            for stimulus in self.ssvep.stimuli
            for each in stimulus.harmonics
        ]
        return {"trials": self.trial_table(), "snr": snr}

    def measures(self) -> list[MeasureRow]:
        rows = [MeasureRow("accuracy", self.ssvep.accuracy, weight=self.ssvep.trial_count)]
        for stimulus in self.ssvep.stimuli:
            # Ratios at different frequencies are not comparable, so each is set against itself without the flicker.
            snr = stimulus.harmonics[0]
            name, weight = f"snr_db_at_{stimulus.frequency_hz:g}_hz", stimulus.valid_trial_count or 1
            for condition, by_channel in (
                ("other trials", snr.snr_elsewhere_db_by_channel),
                ("its own trials", snr.snr_db_by_channel),
            ):
                rows += [
                    MeasureRow(name, snr_db, channel, condition, weight)
                    for channel, snr_db in (by_channel or {}).items()
                ]
        return rows
