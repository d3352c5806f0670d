"""The part of a recording that is analysed, once the researcher's edits have been applied to it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from inion.analysis.option_values import Range
from inion.analysis.options import AVERAGE, TOP_HZ, Options
from inion.errors import InionError
from inion.quality.grid import Segment, Span
from inion.recording.model import Recording
from inion.recording.signal import HEADSET_CHANNELS
from inion.results.identity import Identity
from inion.unused import Unused

# Beyond any signal, even one whose 24-bit counts were declared as volts.
_MOST_UV = 1e15


@dataclass(frozen=True, eq=False)
class AnalysisInput:
    """A recording as it was read. `name` is its name in the result, which is empty where there is only one."""

    name: str
    identity: Identity
    recording: Recording
    # What the file of edits beside it holds.
    saved_edits: Options


@dataclass(frozen=True, eq=False)
class Selection:
    """Samples are numbered along `recording`, from which a crop and any excluded trials have been taken."""

    name: str
    identity: Identity
    # The plan's options with this recording's own edits in them, and those of the edits that came from its file.
    options: Options
    saved_edits: Options
    # Every channel after the crop, and the channels that are judged.
    whole: Recording
    recording: Recording
    segments: tuple[Segment, ...]
    # The channels that the workflow would estimate from, bad ones included.
    sites: tuple[str, ...]
    marked: tuple[Span, ...]
    kept_by_hand: tuple[Span, ...]


def select(given: AnalysisInput, options: Options, sites: tuple[str, ...]) -> Selection:
    """`options` holds this recording's edits, as `combine_edits` gives them."""
    _check_rate(given.recording.rate_hz, options)
    if (options.reject or options.kept_spans) and options.exclude_trials:
        raise InionError("--exclude-trials cannot be combined with spans: leave out whole trials, or spans.")
    if len(options.reference) == 1:  # That channel is zero from now on.
        sites = tuple(name for name in sites if name not in options.reference)
    if not sites:
        raise InionError("The only site is also the reference, so nothing is left to estimate from.")
    whole = given.recording.crop(*options.crop) if options.crop else given.recording
    recording = _without_impossible_values(_around(whole, sites, options.reference))
    recording, segments = _select_trials(recording, options.exclude_trials)
    first = round(options.crop[0] * recording.rate_hz) if options.crop else 0
    return Selection(
        name=given.name,
        identity=given.identity,
        options=options,
        saved_edits=given.saved_edits,
        whole=whole,
        recording=recording,
        segments=segments,
        sites=sites,
        marked=_in_samples(options.reject, recording.rate_hz, first),
        kept_by_hand=_in_samples(options.kept_spans, recording.rate_hz, first),
    )


def on_common_sites(selections: Sequence[Selection]) -> list[Selection]:
    """A site that is absent from one recording is left out of all, so that no difference is a change of sites."""
    common = tuple(name for name in selections[0].sites if all(name in each.sites for each in selections))
    if not common:
        raise InionError("These recordings have no site in common.", "missing_sites")
    return [replace(selection, sites=common) for selection in selections]


def _in_samples(spans_s: Iterable[Range], rate_hz: float, first: int) -> tuple[Span, ...]:
    """Times in the file as samples from `first` on. A span of no length still has one sample."""
    spans = []
    for start_s, end_s in spans_s:
        start = round(start_s * rate_hz) - first
        stop = max(round(end_s * rate_hz) - first, start + 1)
        if stop > 0:
            spans.append((max(start, 0), stop))
    return tuple(spans)


def _check_rate(rate_hz: float, options: Options) -> None:
    if rate_hz < 2 * TOP_HZ + 2:
        raise InionError(
            f"At {rate_hz:g} Hz the bands up to 45 Hz are not covered: 92 Hz is the least. If a CSV's times "
            "are milliseconds, pass --time-unit ms."
        )
    if options.filter and options.filter[1] >= rate_hz / 2:
        raise InionError(f"At {rate_hz:g} Hz a filter must end below {rate_hz / 2:g} Hz.")


def _around(recording: Recording, sites: Sequence[str], reference: Sequence[str]) -> Recording:
    """The sites, the reference and any other site of the headset's: the rest are not worth judging."""
    wanted = {*sites, *reference, *HEADSET_CHANNELS}
    others = tuple(name for name in recording.channels if name not in wanted)
    if not others or reference == (AVERAGE,):
        return recording
    picked = recording.pick([name for name in recording.channels if name in wanted])
    return replace(picked, unused=(*picked.unused, Unused("channel", others, "the estimate is of other sites")))


def _without_impossible_values(recording: Recording) -> Recording:
    """Some programs write the largest float for a missing sample, and its square would overflow."""
    data_uv = recording.data_uv
    highest_uv, lowest_uv = (extreme.reduce(data_uv, axis=None, initial=0) for extreme in (np.fmax, np.fmin))
    if max(highest_uv, -lowest_uv) <= _MOST_UV:
        return recording
    return replace(recording, data_uv=np.where(np.abs(data_uv) > _MOST_UV, np.inf, data_uv))


def _select_trials(recording: Recording, excluded: tuple[int, ...]) -> tuple[Recording, tuple[Segment, ...]]:
    length = recording.trial_sample_count
    if length is None:
        if excluded:
            raise InionError("--exclude-trials is for an .npy batch of trials, and this is one recording.")
        return recording, tuple(Segment(None, start, stop) for start, stop in recording.segments)
    count = recording.data_uv.shape[1] // length
    if unknown := [number for number in excluded if not 1 <= number <= count]:
        raise InionError(f"There is no trial {unknown[0]}: the batch has trials 1 to {count}.")
    is_used = ~np.isin(np.arange(1, count + 1), excluded)
    if not is_used.any():
        raise InionError(f"All {count} trials are excluded, so nothing is left to analyse.")
    if excluded:
        samples = np.repeat(is_used, length)
        data_uv, flags = recording.data_uv.compress(samples, axis=1), recording.flags.compress(samples, axis=1)
        recording = replace(recording, data_uv=data_uv, flags=flags, gaps=(), markers=(), auxiliary=())
    numbers = (np.flatnonzero(is_used) + 1).tolist()
    return recording, tuple(Segment(number, at * length, (at + 1) * length) for at, number in enumerate(numbers))
