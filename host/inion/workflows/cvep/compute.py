"""Cuts each trial, fits the model to the first of them, and names the likeliest code in each of the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from inion.analysis.clean_signal import CleanSignal
from inion.analysis.conditions import EventSpan
from inion.measures.code_table import CodeTable
from inion.measures.codes import FlashModel, FlashTrial, fit_flash_model, flash_onsets, repeated
from inion.quality.grade import NothingToMeasure
from inion.recording.model import Floats
from inion.workflows.cvep.result import CodeSummary, CodeTrial

# A trial is judged on its clean samples, if there are this many seconds of them, or all of a shorter trial.
LEAST_CLEAN_S = 1.0
SHORTEST_S = 0.5
# A trial that trains is used for at least this long, if its code flashed for that long, however short the span is.
TRAINING_S = 4.2
LEAST_TRAINING_TRIALS = 3
_SIGNIFICANCE = 0.05
_SHARES_OF_A_TRIAL = (0.125, 0.25, 0.5, 0.75)


@dataclass(frozen=True, eq=False)
class CutTrial:
    """`samples` start with the code's first frame. They are None if too few of them are clean."""

    row: CodeTrial
    code: int
    samples: FlashTrial | None
    needed: tuple[int, int]


def cut_trial(signal: CleanSignal, span: EventSpan, table: CodeTable, code: int, *, is_training: bool) -> CutTrial:
    marker, rate_hz = span.event.marker, signal.rate_hz
    onset = marker.onset_s * rate_hz
    start, stop = max(round(onset), 0), span.stop
    if is_training:
        stop = max(stop, start + round(min(TRAINING_S, marker.duration_s) * rate_hz))
    inside = slice(start, max(start, stop))
    # The signal after a break does not answer the flashes before it.
    segment_stop = next((segment.stop for segment in signal.segments if segment.stop > start), start)
    numbers = start + np.arange(len(signal.kept[inside]))
    kept = signal.kept[inside] & (numbers >= span.start) & (numbers < segment_stop)
    clean_count = int(kept.sum())
    is_valid = clean_count >= max(min(LEAST_CLEAN_S * rate_hz, stop - max(start, span.start)), SHORTEST_S * rate_hz)
    # The screen has reported that its frames cannot be trusted.
    is_valid = is_valid and "bad" not in marker.columns
    flashing_s = min(len(kept) / rate_hz, marker.duration_s if marker.duration_s >= SHORTEST_S else np.inf)
    times_s = (onset - start) / rate_hz + np.arange(round(flashing_s * table.frames_per_s)) / table.frames_per_s
    row = CodeTrial(
        onset_s=marker.onset_s,
        condition=table.names[code],
        valid=is_valid,
        training=is_training,
        detected=None,
        scores=None,
        clean_s=clean_count / rate_hz,
        recording=signal.name,
        columns=dict(marker.columns),
    )
    samples = FlashTrial(signal.data_uv[:, inside], rate_hz, times_s, kept) if is_valid else None
    return CutTrial(row, code, samples, (max(start, span.start), stop))


def _scores(model: FlashModel, trial: FlashTrial, table: CodeTable) -> Floats:
    """Each code's log-likelihood ratio."""
    evidence = model.weigh(trial)
    onsets = flash_onsets(repeated(table.frames, len(trial.frame_times_s) + 1))
    return evidence.scores(onsets) - np.array([evidence.energy(code) for code in onsets]) / 2


def _is_right_after(model: FlashModel, trial: CutTrial, table: CodeTable, seconds: float) -> bool:
    if (samples := trial.samples) is None:
        return False
    count = round(seconds * samples.rate_hz)
    times_s = samples.frame_times_s[samples.frame_times_s < seconds]
    early = replace(samples, data_uv=samples.data_uv[:, :count], frame_times_s=times_s, kept=samples.kept[:count])
    return bool(early.kept.any() and len(times_s) and _scores(model, early, table).argmax() == trial.code)


def decode(trials: Sequence[CutTrial], table: CodeTable, sites: list[str]) -> tuple[CodeSummary, list[CodeTrial]]:
    """The summary, and each trial's row."""
    from scipy.stats import binom

    training = [(trial.samples, trial.code) for trial in trials if trial.row.training and trial.samples]
    tested = [trial for trial in trials if not trial.row.training]
    lengths_s = [trial.samples.data_uv.shape[1] / trial.samples.rate_hz for trial in tested if trial.samples]
    if len(training) < LEAST_TRAINING_TRIALS:
        raise NothingToMeasure(f"Fewer than {LEAST_TRAINING_TRIALS} of the trials that train have enough clean signal.")
    if not lengths_s:
        raise NothingToMeasure("No trial after those that train has enough clean signal.")
    watched = [repeated(table.frames[code], len(samples.frame_times_s) + 1) for samples, code in training]
    model = fit_flash_model([samples for samples, _ in training], watched)

    rows = []
    for trial in trials:
        row = trial.row
        if trial.samples and not row.training:
            scores = _scores(model, trial.samples, table)
            by_name = dict(zip(table.names, scores.astype(float).round(2).tolist(), strict=True))
            row = row.model_copy(update={"detected": table.names[scores.argmax()], "scores": by_name})
        rows.append(row)
    correct_count, chance = sum(row.detected == row.condition for row in rows), 1 / len(table.names)
    p_value = float(f"{binom.sf(correct_count - 1, len(lengths_s), chance):.6g}")
    trial_s = round(float(np.median(lengths_s)), 3)
    earlier_s = [round(share * trial_s, 3) for share in _SHARES_OF_A_TRIAL if share * trial_s >= SHORTEST_S]
    right_earlier = [sum(_is_right_after(model, trial, table, seconds) for trial in tested) for seconds in earlier_s]
    summary = CodeSummary(
        sites=sites,
        code_count=len(table.names),
        frames_per_s=table.frames_per_s,
        training_count=len(trials) - len(tested),
        valid_training_count=len(training),
        trial_count=len(tested),
        valid_trial_count=len(lengths_s),
        correct_count=correct_count,
        accuracy=correct_count / len(tested),
        chance=chance,
        p_value=p_value,
        responds=p_value < _SIGNIFICANCE,
        trial_s=trial_s,
        after_s=[*earlier_s, trial_s],
        accuracy_after=[count / len(tested) for count in (*right_earlier, correct_count)],
    )
    return summary, rows
