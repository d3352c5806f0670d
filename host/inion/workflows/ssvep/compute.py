"""Each trial's detection and spectrum, and what they add up to."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from inion.analysis.clean_signal import CleanSignal
from inion.analysis.conditions import EventSpan
from inion.measures.flicker import CLEAR_Z, flicker_scores
from inion.recording.model import Floats
from inion.workflows.ssvep.result import FlickerSummary, FlickerTrial, HarmonicSnr, StimulusResponse

# A trial is judged on its clean samples, if there are this many seconds of them, or all of a shorter trial.
LEAST_CLEAN_S = 1.0
SNR_HARMONICS = (1, 2, 3)
# The noise is the mean from this near to this far on both sides, in bins of one over the trial's length.
BESIDE_BINS = (2, 8)
# A response is clear when the first share of the valid trials show it by themselves, and the second is detected
# rightly. That is the usual least accuracy at which a brain-computer interface is of use.
CLEAR_SHARE, CLEAR_ACCURACY = 0.4, 0.7
_STEP_HZ = 0.05
_SHOWN_EVERY = 2
_LONGEST_PIECE_S = 10.0
_FALSE_ALARM = 0.01
_SIGNIFICANCE = 0.05


@dataclass(frozen=True, eq=False)
class MeasuredTrial:
    row: FlickerTrial
    # Sites × the common frequencies; None for an invalid trial.
    power: Floats | None
    length_s: float


def common_freqs_hz(stimuli: Mapping[str, float], lowest_rate_hz: float) -> Floats:
    top_hz = min(max(45.0, max(stimuli.values()) * SNR_HARMONICS[-1] + 10), lowest_rate_hz / 2)
    return np.arange(0, top_hz, _STEP_HZ)


def measure_trial(
    signal: CleanSignal, span: EventSpan, stimuli: Mapping[str, float], freqs_hz: Floats
) -> MeasuredTrial:
    rate_hz, marker = signal.rate_hz, span.event.marker
    # A trial ends at a break, since the flicker's phase is lost there.
    end = min((segment.stop for segment in signal.segments if segment.stop > span.start), default=0)
    inside = slice(max(span.start, 0), max(min(span.stop, end), 0))
    kept, data_uv = signal.kept[inside], signal.data_uv[:, inside]
    clean_count, length_s = int(kept.sum()), min((span.stop - span.start) / rate_hz, _LONGEST_PIECE_S)
    valid = clean_count >= max(min(int(LEAST_CLEAN_S * rate_hz), span.stop - span.start), rate_hz / 4)
    valid = valid and "bad" not in marker.columns
    detected = clear = scores = power = None
    if valid:
        data_uv = np.where(kept, data_uv, 0)
        scores = dict(
            zip(stimuli, flicker_scores(data_uv, kept, rate_hz, list(stimuli.values())).tolist(), strict=True)
        )
        best = max(scores, key=scores.__getitem__)
        stands_out = scores[best] > CLEAR_Z
        detected = best if stands_out or len(stimuli) > 1 else None
        is_wrong = span.event.condition in stimuli and best != span.event.condition
        clear = stands_out and not is_wrong
        power = _power(data_uv, kept, rate_hz, freqs_hz)
    row = FlickerTrial(
        onset_s=marker.onset_s,
        condition=span.event.condition,
        valid=valid,
        detected=detected,
        clear=clear,
        scores=scores,
        clean_s=clean_count / rate_hz,
        recording=signal.name,
        columns=dict(marker.columns),
    )
    return MeasuredTrial(row, power, length_s)


def _power(data_uv: Floats, kept: np.ndarray, rate_hz: float, freqs_hz: Floats) -> Floats:
    """A finely sampled periodogram of the differences, which flatten the 1/f slope, with rejected samples as zeros."""
    both_kept = kept[1:] & kept[:-1]
    steps_uv = np.diff(data_uv) * both_kept
    size, piece = 1 << math.ceil(math.log2(rate_hz / _STEP_HZ)), round(_LONGEST_PIECE_S * rate_hz)
    pieces = np.array_split(steps_uv, -(-steps_uv.shape[1] // piece), axis=1)
    power = np.sum([np.abs(np.fft.rfft(each, size)) ** 2 for each in pieces], axis=0) / both_kept.sum()
    bins_hz = np.fft.rfftfreq(size, 1 / rate_hz)
    return np.array([np.interp(freqs_hz, bins_hz, row) for row in power])


def _snr_db(trials: Sequence[MeasuredTrial]) -> tuple[Floats, Floats] | None:
    """At each frequency, of the trials' mean power: over all sites, and for each."""
    powers = [trial.power for trial in trials if trial.power is not None]
    if not powers:
        return None
    power = np.maximum(np.mean(powers, axis=0), 1e-30)
    bin_steps = 1 / float(np.median([trial.length_s for trial in trials if trial.row.valid])) / _STEP_HZ
    near, far = (round(bins * bin_steps) for bins in BESIDE_BINS)
    ring = (np.abs(np.arange(-far, far + 1)) >= near).astype(float)
    counts = np.convolve(np.ones(power.shape[1]), ring)[far:-far]
    beside = np.array([np.convolve(row, ring)[far:-far] for row in power]) / counts
    ratios = power / beside
    return np.round(10 * np.log10(ratios.mean(axis=0)), 3), np.round(10 * np.log10(ratios), 3)


def _at_least(count: int, total: int, chance: float) -> float:
    """The binomial chance of `count` or more."""
    from scipy.special import bdtrc

    return float(f"{bdtrc(count - 1, total, chance):.6g}")


def _response(
    name: str, hz: float, trials: Sequence[MeasuredTrial], sites: list[str], freqs_hz: Floats
) -> StimulusResponse:
    own = [trial for trial in trials if trial.row.condition == name]
    here, elsewhere = _snr_db(own), _snr_db([trial for trial in trials if trial.row.condition != name])
    harmonics = []
    for harmonic in SNR_HARMONICS:
        if (at := round(harmonic * hz / _STEP_HZ)) < len(freqs_hz):
            harmonics.append(
                HarmonicSnr(
                    harmonic=harmonic,
                    frequency_hz=harmonic * hz,
                    snr_db=float(here[0][at]) if here else None,
                    snr_elsewhere_db=float(elsewhere[0][at]) if elsewhere else None,
                    snr_db_by_channel=dict(zip(sites, here[1][:, at].tolist(), strict=True)) if here else None,
                    snr_elsewhere_db_by_channel=dict(zip(sites, elsewhere[1][:, at].tolist(), strict=True))
                    if elsewhere
                    else None,
                )
            )
    return StimulusResponse(
        name=name,
        frequency_hz=hz,
        trial_count=len(own),
        valid_trial_count=sum(trial.row.valid for trial in own),
        correct_count=sum(trial.row.detected == name for trial in own),
        harmonics=harmonics,
    )


def summarise(
    trials: Sequence[MeasuredTrial], stimuli: Mapping[str, float], sites: list[str], freqs_hz: Floats
) -> FlickerSummary:
    """At least one trial of a stimulus must be valid."""
    flicker = [trial.row for trial in trials if trial.row.condition in stimuli]
    own_scores = [row.scores[row.condition] for row in flicker if row.scores]
    correct = sum(row.detected == row.condition for row in flicker)
    chance = 1 / len(stimuli) if len(stimuli) > 1 else _FALSE_ALARM
    p_value = _at_least(correct, len(own_scores), chance)
    clear_count = sum(bool(row.clear) for row in flicker)
    # Too few trials cannot beat chance by their choices, but can by their own evidence.
    responds = p_value < _SIGNIFICANCE or _at_least(clear_count, len(own_scores), _SIGNIFICANCE) < _FALSE_ALARM
    clear_share = clear_count / len(own_scores)
    is_clear = clear_share >= CLEAR_SHARE and correct >= CLEAR_ACCURACY * len(own_scores)
    conditions = dict.fromkeys([*stimuli, *(trial.row.condition for trial in trials)])
    spectra = {name: _snr_db([trial for trial in trials if trial.row.condition == name]) for name in conditions}
    return FlickerSummary(
        sites=sites,
        stimuli=[_response(name, hz, trials, sites, freqs_hz) for name, hz in stimuli.items()],
        trial_count=len(flicker),
        valid_trial_count=len(own_scores),
        correct_count=correct,
        accuracy=correct / len(flicker),
        chance=chance,
        p_value=p_value,
        clear_share=clear_share,
        response="none" if not responds else "clear" if is_clear else "weak",
        responds=responds,
        freqs_hz=np.round(freqs_hz[::_SHOWN_EVERY], 2).tolist(),
        snr_spectra_db={name: snr[0][::_SHOWN_EVERY].tolist() for name, snr in spectra.items() if snr},
    )
