"""The limits of a result, and a methods paragraph that a paper can use."""

from inion import __version__
from inion.analysis.edits import AVERAGE
from inion.plural import counted, listed
from inion.quality.profiles import PROFILES
from inion.results.description import Description
from inion.results.model import AppliedEdits, RecordingPart, Result, Settings
from inion.results.totals import named

_MOST_SPANS_NAMED = 12


def limits(result: Result, description: Description) -> list[str]:
    return [
        *description.limits,
        "For research only: this is not a medical device, and nothing here is a diagnosis.",
        *PROFILES[result.settings.profile].caveats,
    ]


def edits_in_words(edits: AppliedEdits) -> str:
    spans = [f"{start_s:.6g}-{end_s:.6g} s" for start_s, end_s in edits.reject]
    rejected = listed(spans) if len(spans) <= _MOST_SPANS_NAMED else counted(len(spans), "span")
    reference = "the average of the good channels" if edits.reference == [AVERAGE] else listed(edits.reference)
    bands = [f"{name} {low_hz:g}-{high_hz:g} Hz" for name, (low_hz, high_hz) in edits.band]
    sentences = [
        edits.crop and "Only {:g}-{:g} s of the file were used, and times count from that start.".format(*edits.crop),
        edits.sites and f"The sites were {listed(edits.sites)}.",
        edits.bad and f"Marked as bad by hand or in the file: {listed(edits.bad)}.",
        edits.keep and f"Kept by hand, and checked only for faults: {listed(edits.keep)}.",
        spans and f"Rejected by hand or by annotation: {rejected} of the file.",
        reference and f"After the checks, the signal was referenced to {reference}.",
        edits.filter and "Estimates are of the signal band-passed at {:g}-{:g} Hz.".format(*edits.filter),
        bands and f"These bands were set: {listed(bands)}.",
    ]
    return " ".join(sentence for sentence in sentences if isinstance(sentence, str) and sentence)


def _screening(part: RecordingPart, settings: Settings) -> str:
    recording, quality = part.recording, part.quality
    channels = "one channel" if len(recording.channels) == 1 else f"{len(recording.channels)} channels"
    # A bad channel sets limits for itself that mean nothing.
    sound = [channel for channel in quality.channels if channel.name not in quality.bad_channel_candidates]
    used_limits = [channel.limits for channel in sound or quality.channels]
    return (
        f"{'Synthetic EEG' if recording.synthetic else 'EEG'} of {channels} at {recording.rate_hz:g} Hz was analysed "
        f"with Inion {__version__} ({settings.profile} profile). "
        + PROFILES[settings.profile].methods(used_limits, quality.limits_from, settings.mains_hz)
        + (f" {edits}" if (edits := edits_in_words(recording.edits)) else "")
    )


def methods(result: Result, description: Description) -> str:
    screening = {name: _screening(part, result.settings) for name, part in result.parts().items()}
    sentences = list(dict.fromkeys(screening.values()))
    if len(sentences) > 1:
        sentences = [named(name, text) for name, text in screening.items()]
    if count := result.recording.trial_count:
        excluded = ", ".join(map(str, result.settings.exclude_trials)) or "none"
        sentences.append(f"Each of {count} trials was processed alone (excluded: {excluded}).")
    return " ".join([*sentences, *description.methods])
