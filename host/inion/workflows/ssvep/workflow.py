import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from inion.analysis.conditions import (
    MarkerOptions,
    condition_names,
    event_markers,
    marker_key,
    marker_spans,
    no_markers_error,
    require_default_profile,
)
from inion.analysis.option_values import named_values, number_between
from inion.analysis.options import option
from inion.errors import InionError
from inion.notice import Notice
from inion.plural import listed
from inion.quality.grade import by_count
from inion.quality.notices import describe_part, why_nothing_is_valid
from inion.quality.screening import Screened
from inion.recording.model import Recording
from inion.recording.posterior import occipital_sites
from inion.results.description import Chart, Description
from inion.workflows.ssvep import compute
from inion.workflows.ssvep.result import FlickerSummary, SsvepResult
from inion.workflows.ssvep.wording import describe
from inion.workflows.workflow import Workflow

_FREQUENCY_IN_A_NAME = re.compile(r"(\d+(?:\.\d+)?)\s*hz", re.IGNORECASE)
_frequency = number_between(2, 200, "A stimulus's frequency", "Hz")


@dataclass(frozen=True)
class SsvepOptions(MarkerOptions):
    stimulus: tuple[tuple[str, float], ...] = option(
        (),
        "A condition and the frequency of its flicker. Default: from names such as 13Hz.",
        named_values(_frequency, "left=13"),
        "NAME=HZ",
        repeatable=True,
    )


class SsvepWorkflow(Workflow[SsvepOptions, SsvepResult]):
    name = "ssvep"
    title = "Steady-state visual evoked response"
    summary = "The response to flicker: signal-to-noise, and a detection for each trial."
    options = SsvepOptions
    result = SsvepResult
    pools = True

    def sites(self, channels: Sequence[str]) -> tuple[str, ...]:
        return occipital_sites(channels) or tuple(channels)

    def stimulus_hz(self, recording: Recording, options: SsvepOptions) -> tuple[float, ...]:
        return tuple(_stimuli(_conditions([recording], options).values(), options).values())

    def compute(self, recordings: Mapping[str, Screened], options: SsvepOptions) -> SsvepResult:
        require_default_profile(options)
        by_key = _conditions([each.recording for each in recordings.values()], options)
        spans = {
            name: marker_spans(each.recording, by_key, options.span, event_markers(each.recording))
            for name, each in recordings.items()
        }
        met = {span.condition for its in spans.values() for span in its}
        if not met:
            raise no_markers_error(recordings.values())
        stimuli = _stimuli(by_key.values(), options)
        lowest_rate_hz = min(each.recording.rate_hz for each in recordings.values())
        _check_stimuli(stimuli, met, lowest_rate_hz)

        first, freqs_hz = next(iter(recordings.values())), compute.common_freqs_hz(stimuli, lowest_rate_hz)
        trials = [
            compute.measure_trial(name, screened, span, stimuli, freqs_hz)
            for name, screened in recordings.items()
            for span in spans[name]
        ]
        if not any(trial.row.valid and trial.row.condition in stimuli for trial in trials):
            raise InionError(f"No flicker trial has enough clean signal. {why_nothing_is_valid(first)}", "no_signal")
        summary = compute.summarise(trials, stimuli, first.used_sites, freqs_hz)
        count = summary.trial_count
        return self.finish(
            {name: describe_part(its, [span[2:] for span in spans[name]] or None) for name, its in recordings.items()},
            options,
            _notices(summary),
            [by_count(summary.valid_trial_count, count, "flicker trials", (0.5 * count, 0.8 * count))],
            ssvep=summary,
            trials=[trial.row for trial in trials],
        )

    def describe(self, result: SsvepResult) -> Description:
        return describe(result)

    def figures(self, result: SsvepResult, recordings: Mapping[str, Screened]) -> Iterable[Chart]:
        from inion.workflows.ssvep.figure import snr_figure, trials_figure

        caption = "Signal-to-noise in each condition. Grey bars are its stimulus's frequency and harmonics."
        yield Chart("ssvep", caption, lambda: snr_figure(result))
        caption = "The evidence for each stimulus. A trial's own is filled, and clear above the dotted line."
        yield Chart("trials", caption, lambda: trials_figure(result))


def _conditions(recordings: Iterable[Recording], options: SsvepOptions) -> dict[str, str]:
    """Each marker's condition, by its key. One that is a stimulus is spelt as the user spelt that."""
    by_key = condition_names([marker for each in recordings for marker in event_markers(each)], options)
    spellings = {marker_key(name): name for name, _ in options.stimulus}
    return {key: spellings.get(marker_key(name), name) for key, name in by_key.items()}


def _stimuli(conditions: Iterable[str], options: SsvepOptions) -> dict[str, float]:
    if options.stimulus:
        return dict(options.stimulus)
    found = {name: _frequency(match[1]) for name in conditions if (match := _FREQUENCY_IN_A_NAME.search(name))}
    return dict(sorted(found.items(), key=lambda pair: pair[1]))


def _check_stimuli(stimuli: Mapping[str, float], conditions: set[str], rate_hz: float) -> None:
    if conditions.isdisjoint(stimuli):
        raise InionError(
            f"No condition has a flicker. Give each its frequency, as in --stimulus {min(conditions)}=13. The "
            f"conditions are {listed(sorted(conditions))}."
        )
    if len(set(stimuli.values())) < len(stimuli):
        raise InionError("Two stimuli have one frequency, so nothing can tell them apart. Join them with --condition.")
    if max(stimuli.values()) >= rate_hz / 2 - 1:
        raise InionError(f"At {rate_hz:g} Hz a flicker of {max(stimuli.values()):g} Hz cannot be seen.")


def _notices(summary: FlickerSummary) -> list[Notice]:
    notices = []
    if absent := [each.name for each in summary.stimuli if not each.trial_count]:
        finding = f"There is no trial of {listed(absent)}."
        notices.append(Notice("empty_condition", finding, remedy="name each stimulus as its marker or its condition"))
    if invalid := summary.trial_count - summary.valid_trial_count:
        finding = f"{invalid} of {summary.trial_count} flicker trials had too little clean signal, and count as wrong."
        notices.append(Notice("trials_excluded", finding))
    if summary.response != "clear":
        strength = "weak" if summary.responds else "not beyond chance"
        notices.append(
            Notice(
                "weak_response",
                f"The response to the flicker is {strength}, so single detections cannot be relied on.",
                cause="some people respond little, or the light is dim, the frequency wrong or the span too early",
                remedy="check the frequencies, start --span a second after the cue, or try other frequencies",
            )
        )
    return notices


WORKFLOW = SsvepWorkflow()
