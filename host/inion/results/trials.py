"""The trials of a workflow on epochs, as data, as a table and in words."""

from collections import Counter
from collections.abc import Iterable, Sequence

from inion.quality.checks import title_of
from inion.results.description import RejectedEpoch, Table
from inion.results.model import ResultModel, Settings
from inion.results.tables import Rows, with_event_columns

_REASONS = {"edge": "past an end of the signal", "break": "across a break", "peak_to_peak": "too large a swing"}


class EpochTrial(ResultModel):
    onset_s: float
    condition: str
    valid: bool
    # "edge", "break", "peak_to_peak", a check's name, or what its protocol found wrong. Null for a valid trial.
    reason: str | None
    # The recording's name, which is empty where there is only one.
    recording: str
    # Where the epoch swung the most, and how far. Null if it was rejected before that was measured.
    site: str | None = None
    swing_uv: float | None = None
    # Its further columns in the table of events.
    columns: dict[str, str] = {}
    # For each measure, its value at each of the result's sites. A trial that touches a fault has none.
    amplitudes: dict[str, list[float]] = {}


class KnownTiming(ResultModel):
    """Null is not measured."""

    # What was added to each software marker's time, and the standard deviation that is left.
    delay_s: float | None
    jitter_s: float | None
    # Whether every marker came from the trigger input, on its own sample.
    from_trigger: bool

    def in_words(self) -> str:
        if self.from_trigger:
            return "The markers came from the trigger input, so each lies on its own sample."
        if self.delay_s is None:
            return (
                "The delay and jitter of the markers were not measured. A screen and a radio can delay them by tens of "
                "milliseconds, which shifts every latency here, and jitter flattens peaks."
            )
        jitter = "was not measured" if self.jitter_s is None else f"is {1000 * self.jitter_s:.1f} ms (SD)"
        return f"The markers were moved by their delay of {1000 * self.delay_s:.1f} ms. Their jitter {jitter}."


def trial_rows(trials: Iterable[EpochTrial], sites: Sequence[str]) -> Rows:
    """trials.csv. A measure has a column for its mean over the sites and, if there are several, one for each."""
    rows = []
    for trial in trials:
        row = trial.model_dump(exclude={"columns", "amplitudes"})
        for measure, values in trial.amplitudes.items():
            row[measure] = round(sum(values) / len(values), 4)
            if len(sites) > 1:
                row |= {f"{measure}[{site}]": value for site, value in zip(sites, values, strict=True)}
        rows.append(with_event_columns(row, trial.columns))
    return rows


def reason_in_words(reason: str) -> str:
    return _REASONS.get(reason) or title_of(reason)


def reasons_in_words(trials: Iterable[EpochTrial]) -> str:
    reasons = Counter(trial.reason for trial in trials if trial.reason)
    return ", ".join(f"{count:,} {reason_in_words(reason)}" for reason, count in reasons.most_common())


def rejection_rule(limit_uv: float, settings: Settings) -> list[str]:
    """The sentences for Methods."""
    rule = "An epoch was rejected if it touched a fault, a gap, a break or a span marked as bad, or if any site swung"
    if getattr(settings, "peak_to_peak_uv", None):
        return [f"{rule} by over {limit_uv:g} µV."]
    return [
        f"{rule} by more than a limit. That was chosen from the person's own epochs, blind to their conditions, so as "
        "to make their mean the least noisy.",
        f"It was {limit_uv:g} µV.",
    ]


def counts_table(trials: Sequence[EpochTrial], conditions: Iterable[str]) -> Table:
    rows = []
    for name in conditions:
        own = [trial for trial in trials if trial.condition == name]
        kept_count = sum(trial.valid for trial in own)
        rows.append((name, f"{kept_count:,}", f"{len(own) - kept_count:,}", reasons_in_words(own)))
    return Table(("Condition", "Trials kept", "Rejected", "Why"), rows)


def rejected_epochs(trials: Iterable[EpochTrial], span_s: tuple[float, float]) -> list[RejectedEpoch]:
    return [
        RejectedEpoch(
            recording=trial.recording,
            onset_s=trial.onset_s,
            start_s=trial.onset_s + span_s[0],
            end_s=trial.onset_s + span_s[1],
            condition=trial.condition,
            why=reason_in_words(trial.reason),
            site=trial.site,
            swing_uv=trial.swing_uv,
            can_be_kept=trial.reason in ("peak_to_peak", trial.columns.get("bad")),
        )
        for trial in trials
        if trial.reason
    ]
