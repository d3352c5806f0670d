from inion.results.model import Headline, MeasureRow, PooledResult, ResultModel
from inion.results.tables import Rows, scored_trial_rows


class CodeTrial(ResultModel):
    onset_s: float
    condition: str
    valid: bool
    training: bool
    # The code with the most evidence. Null for an invalid trial, and for one that was used to train.
    detected: str | None
    # The evidence for each code, as a log-likelihood ratio against no response.
    scores: dict[str, float] | None
    clean_s: float
    # The recording's name, which is empty where there is only one.
    recording: str
    columns: dict[str, str]


class CodeSummary(ResultModel):
    sites: list[str]
    code_count: int
    frames_per_s: float
    training_count: int
    valid_training_count: int
    # Of the trials that were not used to train. An invalid trial counts as wrong.
    trial_count: int
    valid_trial_count: int
    correct_count: int
    accuracy: float
    chance: float
    # The chance of this many right among the valid trials by guessing.
    p_value: float
    responds: bool
    # The usual length of a trial, and the accuracy if only the first seconds of each are used.
    trial_s: float
    after_s: list[float]
    accuracy_after: list[float]


class CvepResult(PooledResult):
    cvep: CodeSummary
    trials: list[CodeTrial]

    def headline(self) -> Headline:
        names = ("trial_count", "valid_trial_count", "correct_count", "accuracy")
        return super().headline() | {name: getattr(self.cvep, name) for name in names}

    def chance_levels(self) -> dict[str, float]:
        return {"accuracy": self.cvep.chance}

    def trial_table(self) -> Rows:
        return scored_trial_rows(self.trials)

    def tables(self) -> dict[str, Rows]:
        return {"trials": self.trial_table()}

    def measures(self) -> list[MeasureRow]:
        return [MeasureRow("accuracy", self.cvep.accuracy, weight=self.cvep.trial_count)]
