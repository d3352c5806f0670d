"""From a judged recording to a CleanSignal, by an ordered list of steps that each take a signal and give one.

To add a step, write a class with `sentence` and `apply`, and pass `register_step` a function that makes one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Protocol

import numpy as np

from inion.analysis.clean_signal import CleanSignal, RejectedSpan
from inion.analysis.epochs import EpochOptions
from inion.analysis.fir import FirBandPass
from inion.analysis.option_values import Range
from inion.dsp import butter_bandpass, sosfiltfilt
from inion.measures.estimators import Estimators
from inion.plural import listed
from inion.quality.checks import BIT, MARKED_BAD, failed_checks
from inion.quality.verdict import Verdict

_PIECE_SAMPLES = 1 << 16


class Step(Protocol):
    @property
    def sentence(self) -> str:
        """What Methods says of the step."""
        ...

    def apply(self, signal: CleanSignal) -> CleanSignal: ...


# It gives None where the options do not ask for its step.
StepMaker = Callable[[Verdict], Step | None]
STEPS: list[StepMaker] = []


def register_step(make_step: StepMaker) -> StepMaker:
    """Add a step after those that there are."""
    STEPS.append(make_step)
    return make_step


@dataclass(frozen=True)
class Reference:
    """Subtracts the mean of some channels from the sites, and leaves only the sites."""

    channels: tuple[str, ...]
    sites: tuple[str, ...]
    is_average: bool

    @property
    def sentence(self) -> str:
        reference = "the average of the good channels" if self.is_average else listed(self.channels)
        return f"After the checks, the signal was referenced to {reference}."

    def apply(self, signal: CleanSignal) -> CleanSignal:
        rows = [signal.channels.index(name) for name in self.channels]
        referenced = signal.pick(self.sites)
        data_uv = referenced.writable_uv()
        with np.errstate(invalid="ignore"):
            for start in range(0, len(signal.kept), _PIECE_SAMPLES):
                piece = slice(start, start + _PIECE_SAMPLES)
                data_uv[:, piece] -= signal.data_uv[rows, piece].mean(axis=0)
        # A fault in the reference is now in every site.
        rejected = tuple(
            span._replace(channels=self.sites) if set(span.channels) & set(self.channels) else span
            for span in signal.rejected
        )
        return replace(referenced, data_uv=data_uv, rejected=rejected)


@dataclass(frozen=True)
class BandPass:
    """Each clean span is filtered alone, so no rejected sample reaches a kept one."""

    band_hz: Range

    @property
    def sentence(self) -> str:
        band = "{:g}-{:g} Hz".format(*self.band_hz)
        return f"Each clean span was band-passed alone at {band} (Butterworth, order 4, forward and backward)."

    def apply(self, signal: CleanSignal) -> CleanSignal:
        sections = butter_bandpass(4, *self.band_hz, signal.rate_hz)
        data_uv = signal.writable_uv()
        for start, stop in signal.clean_spans:
            sosfiltfilt(sections, data_uv[:, start:stop], out=data_uv[:, start:stop])
        return signal.filtered(data_uv, self.band_hz)


@register_step
def _reference(verdict: Verdict) -> Step | None:
    is_average = verdict.selection.options.has_average_reference
    return Reference(verdict.reference, verdict.sites, is_average) if verdict.reference else None


@register_step
def _filter(verdict: Verdict) -> Step | None:
    options = verdict.selection.options
    if isinstance(options, EpochOptions):
        return FirBandPass(options.epoch_band_hz)
    return BandPass(options.filter) if options.filter else None


def clean(verdict: Verdict, estimators: Estimators) -> CleanSignal:
    """The sites' signal, after every step that the options ask for."""
    selection, recording = verdict.selection, verdict.findings.recording
    data_uv = recording.data_uv.view()
    data_uv.flags.writeable = False
    signal = CleanSignal(
        data_uv=data_uv,
        channels=recording.channels,
        rate_hz=recording.rate_hz,
        kept=verdict.kept,
        markers=recording.markers,
        segments=verdict.findings.segments,
        estimators=estimators,
        name=selection.name,
        identity=selection.identity,
        sites_asked=selection.sites,
        rejected=_rejected_spans(verdict),
        kept_by_hand=selection.kept_by_hand,
        pass_band_hz=verdict.findings.shape.pass_band_hz,
        filter_hz=verdict.findings.filter_hz,
        marker_delay_s=recording.marker_delay_s,
        marker_jitter_s=recording.marker_jitter_s,
    )
    if not verdict.reference:
        signal = signal.pick(verdict.sites)
    for make_step in STEPS if verdict.sites else ():
        if step := make_step(verdict):
            signal = replace(step.apply(signal), steps=(*signal.steps, step.sentence))
    return signal


def _rejected_spans(verdict: Verdict) -> tuple[RejectedSpan, ...]:
    """The marked spans to the sample, and each run of seconds in which the same channels failed the same checks."""
    grid, channels = verdict.findings.grid, verdict.findings.recording.channels
    spans = [RejectedSpan(start, stop, MARKED_BAD.name, ()) for start, stop in verdict.selection.marked]
    faults = verdict.votes & ~np.uint32(BIT[MARKED_BAD.name])
    seconds = np.flatnonzero(faults.any(axis=0)).tolist()

    def run_key(numbered: tuple[int, int]) -> tuple[int, Sequence[int]]:
        number, second = numbered
        return second - number, faults[:, second].tolist()

    for (_, bits), group in groupby(enumerate(seconds), run_key):
        run = [second for _, second in group]
        failing = tuple(name for name, failed in zip(channels, bits, strict=True) if failed)
        reason = failed_checks(int(np.bitwise_or.reduce(bits)))[0].name
        spans.append(RejectedSpan(int(grid.firsts[run[0]]), int(grid.ends[run[-1]]), reason, failing))
    return tuple(spans)
