from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from inion.analysis.clean_signal import CleanSignal
from inion.analysis.conditions import (
    ConditionEvent,
    Labeller,
    MarkerOptions,
    design_markers,
    event_spans,
    no_markers_error,
)
from inion.analysis.option_values import number_between
from inion.analysis.options import option
from inion.errors import InionError
from inion.measures.code_table import CodeTable, StatedCodes, is_own_trial, read_code_table, standard_table, table_of
from inion.measures.codes import LEAST_RATE_HZ
from inion.notice import Notice
from inion.plural import listed
from inion.quality.grade import by_count
from inion.recording.model import Marker
from inion.recording.posterior import occipital_sites
from inion.results.description import Chart, Description
from inion.results.measured import Measured
from inion.workflows.cvep import compute
from inion.workflows.cvep.result import CodeSummary, CvepResult
from inion.workflows.cvep.wording import describe
from inion.workflows.workflow import Workflow


def _codes(given: Any) -> StatedCodes:
    """The codes themselves, and not their file's name, so that a plan or a study notices when they change."""
    if isinstance(given, str | PathLike):
        return read_code_table(Path(given)).stated()
    try:
        frames_per_s, pairs = given
        return table_of(frames_per_s, dict(pairs)).stated()
    except (TypeError, ValueError) as error:
        raise InionError("The codes are the name of a file such as codes.toml.") from error


def _trial_count(given: Any) -> int:
    count = number_between(compute.LEAST_TRAINING_TRIALS, 1000, "The number of trials that train", "trials")(given)
    if not count.is_integer():
        raise InionError(f"The number of trials that train is a whole number, not {given}.")
    return int(count)


@dataclass(frozen=True)
class CvepOptions(MarkerOptions):
    codes: StatedCodes | None = option(
        None, "The table of the codes that flashed. Not needed after the protocol `codes`.", _codes, "codes.toml"
    )
    train_trials: int = option(14, "How many of the first trials train the decoder. Default: 14.", _trial_count, "N")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.baseline:
            raise InionError("The cvep workflow contrasts no conditions, so leave out --baseline.")


class CvepWorkflow(Workflow[CvepOptions, CvepResult]):
    name = "cvep"
    title = "Code-modulated visual evoked response"
    summary = "Which of several flashing codes was looked at in each trial, after a minute of training."
    options = CvepOptions
    result = CvepResult
    pools = True
    main_measure = "accuracy"

    def sites(self, channels: Sequence[str]) -> tuple[str, ...]:
        return occipital_sites(channels) or tuple(channels)

    def measure(self, signals: Sequence[CleanSignal], options: CvepOptions) -> Measured:
        table, trials, used_markers = _table(signals, options), [], []
        if (rate_hz := min(signal.rate_hz for signal in signals)) < LEAST_RATE_HZ:
            raise InionError(f"Flashing codes need {LEAST_RATE_HZ:g} samples a second or more, not {rate_hz:g}.")
        if unknown := [name for name, _ in options.condition if table.index(name) is None]:
            raise InionError(f"The condition {unknown[0]!r} is not a code. The codes are {listed(table.names[:20])}.")
        for signal in signals:
            markers = design_markers(signal.markers, "trial", options)
            events = Labeller(options).events(markers) if options.condition else _naming_codes(markers, table)
            for span in event_spans(events, options.span, signal.rate_hz, signal.duration_s):
                code, is_training = table.index(span.event.condition), len(trials) < options.train_trials
                assert code is not None
                trials.append(compute.cut_trial(signal, span, table, code, is_training=is_training))
                used_markers.append(span.event.marker)
        if not trials:
            raise no_markers_error(marker for signal in signals for marker in signal.markers)
        if len(trials) <= options.train_trials:
            raise InionError(
                f"All {len(trials)} trials would train the decoder, and none would test it. Lower --train-trials.",
                "too_short",
            )
        summary, rows = compute.decode(trials, table, list(signals[0].channels))
        count = summary.trial_count
        return Measured(
            {"cvep": summary, "trials": rows},
            _notices(summary),
            [by_count(summary.valid_trial_count, count, "tested trials", (0.5 * count, 0.8 * count))],
            needed={
                signal.name: [trial.needed for trial in trials if trial.row.recording == signal.name]
                for signal in signals
            },
            used_markers=used_markers,
        )

    def describe(self, result: CvepResult) -> Description:
        return describe(result)

    def figures(self, result: CvepResult, signals: Sequence[CleanSignal]) -> Iterable[Chart]:
        from inion.workflows.cvep.figure import accuracy_figure, trials_figure

        caption = "Accuracy when only the first seconds of each trial are used. The dotted line is chance."
        yield Chart("cvep", caption, lambda: accuracy_figure(result))
        caption = "The evidence for the code that was looked at, and for the best of the others."
        yield Chart("trials", caption, lambda: trials_figure(result))


def _naming_codes(markers: Iterable[Marker], table: CodeTable) -> list[ConditionEvent]:
    """The markers that name a code. A speller may have more codes than other workflows allow conditions."""
    return [ConditionEvent(marker, marker.text, {}) for marker in markers if table.index(marker.text) is not None]


def _table(signals: Sequence[CleanSignal], options: CvepOptions) -> CodeTable:
    if options.codes:
        return table_of(options.codes[0], dict(options.codes[1]))
    if all(any(map(is_own_trial, signal.markers)) for signal in signals):
        return standard_table()
    raise InionError("Give the table of the codes that flashed, as --codes codes.toml.", "no_codes")


def _notices(summary: CodeSummary) -> list[Notice]:
    notices = []
    if invalid := summary.trial_count - summary.valid_trial_count:
        finding = f"{invalid} of {summary.trial_count} tested trials had too little clean signal, and count as wrong."
        notices.append(Notice("trials_excluded", finding, in_doubt=False))
    if invalid := summary.training_count - summary.valid_training_count:
        finding = f"{invalid} of {summary.training_count} trials had too little clean signal to train on."
        notices.append(Notice("training_excluded", finding, remedy="train on more with --train-trials"))
    if not summary.responds:
        notices.append(
            Notice(
                "weak_response",
                "The codes were not told apart better than by chance.",
                cause="the table is of other codes, the markers are not at each code's first frame, or the person "
                "responds little",
                remedy="check --codes and the markers' timing",
            )
        )
    return notices


WORKFLOW = CvepWorkflow()
