import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from inion.analysis.clean_signal import CleanSignal
from inion.analysis.conditions import (
    EventSpan,
    Labeller,
    MarkerOptions,
    design_markers,
    event_spans,
    marker_key,
    no_markers_error,
)
from inion.analysis.option_values import named_values, number_between
from inion.analysis.options import option
from inion.errors import InionError
from inion.notice import Notice
from inion.plural import listed
from inion.quality.grade import NothingToMeasure, by_count
from inion.recording.model import Marker
from inion.recording.posterior import occipital_sites
from inion.results.description import Chart, Description
from inion.results.measured import Measured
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

    @property
    def highest_measured_hz(self) -> float:
        return max([super().highest_measured_hz, *(hz + 1 for _, hz in self.stimulus)])

    def named_conditions(self) -> list[str]:
        return [*super().named_conditions(), *(name for name, _ in self.stimulus)]


class SsvepWorkflow(Workflow[SsvepOptions, SsvepResult]):
    name = "ssvep"
    title = "Steady-state visual evoked response"
    summary = "The response to flicker: signal-to-noise, and a detection for each trial."
    options = SsvepOptions
    result = SsvepResult
    pools = True
    main_measure = "accuracy"

    def sites(self, channels: Sequence[str]) -> tuple[str, ...]:
        return occipital_sites(channels) or tuple(channels)

    def stimulus_hz(self, markers: Sequence[Marker], options: SsvepOptions) -> tuple[float, ...]:
        events = Labeller(options).events(design_markers(markers, "trial", options))
        return tuple(_stimuli([event.condition for event in events], options).values())

    def measure(self, signals: Sequence[CleanSignal], options: SsvepOptions) -> Measured:
        labeller = Labeller(options)
        spans = {signal.name: _trial_spans(signal, labeller, options) for signal in signals}
        events = [span.event for own in spans.values() for span in own]
        if not events:
            raise no_markers_error(marker for signal in signals for marker in signal.markers)
        stimuli, lowest_rate_hz = _stimuli(labeller.conditions(), options), min(signal.rate_hz for signal in signals)
        _check_stimuli(stimuli, {event.condition for event in events}, lowest_rate_hz)

        freqs_hz = compute.common_freqs_hz(stimuli, lowest_rate_hz)
        trials = [
            compute.measure_trial(signal, span, stimuli, freqs_hz) for signal in signals for span in spans[signal.name]
        ]
        if not any(trial.row.valid and trial.row.condition in stimuli for trial in trials):
            raise NothingToMeasure("No flicker trial has enough clean signal.")
        summary = compute.summarise(trials, stimuli, list(signals[0].channels), freqs_hz)
        count = summary.trial_count
        return Measured(
            {"ssvep": summary, "trials": [trial.row for trial in trials]},
            _notices(summary),
            [by_count(summary.valid_trial_count, count, "flicker trials", (0.5 * count, 0.8 * count))],
            needed={name: [(span.start, span.stop) for span in own] for name, own in spans.items()},
            used_markers=[event.marker for event in events],
        )

    def describe(self, result: SsvepResult) -> Description:
        return describe(result)

    def figures(self, result: SsvepResult, signals: Sequence[CleanSignal]) -> Iterable[Chart]:
        from inion.workflows.ssvep.figure import snr_figure, trials_figure

        caption = "Signal-to-noise in each condition. Grey bars are its stimulus's frequency and harmonics."
        yield Chart("ssvep", caption, lambda: snr_figure(result))
        caption = "The evidence for each stimulus. A trial's own is filled, and clear above the dotted line."
        yield Chart("trials", caption, lambda: trials_figure(result))


def _trial_spans(signal: CleanSignal, labeller: Labeller, options: SsvepOptions) -> list[EventSpan]:
    events = labeller.events(design_markers(signal.markers, "trial", options))
    return event_spans(events, options.span, signal.rate_hz, signal.duration_s)


def _stimuli(conditions: Sequence[str], options: SsvepOptions) -> dict[str, float]:
    """Each flicker's frequency, under the name of its condition."""
    if options.stimulus:
        spellings = {marker_key(name): name for name in conditions}
        return {spellings.get(marker_key(name), name): hz for name, hz in options.stimulus}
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
        notices.append(Notice("trials_excluded", finding, in_doubt=False))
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
