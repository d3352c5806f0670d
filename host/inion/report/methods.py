"""The limits of a result, and a methods paragraph that a paper can use."""

from inion import __version__
from inion.plural import counted, listed
from inion.results.description import Description
from inion.results.model import AppliedEdits, RecordingPart, Result
from inion.results.totals import named

RESEARCH_ONLY = "For research only: this is not a medical device, and nothing here is a diagnosis."
_MOST_SPANS_NAMED = 12


def limits(result: Result, description: Description) -> list[str]:
    return [*description.limits, RESEARCH_ONLY, *result.caveats]


def _spans_in_words(spans_s: list[tuple[float, float]]) -> str:
    spans = [f"{start_s:.6g}-{end_s:.6g} s" for start_s, end_s in spans_s]
    return listed(spans) if len(spans) <= _MOST_SPANS_NAMED else counted(len(spans), "span")


def edits_in_words(edits: AppliedEdits) -> str:
    """The reference and the filter are cleaning steps, which have sentences of their own."""
    sentences = []
    if edits.crop:
        sentences.append("Only {:g}-{:g} s of the file were used, and times count from that start.".format(*edits.crop))
    if edits.sites:
        sentences.append(f"The sites were {listed(edits.sites)}.")
    if edits.bad:
        sentences.append(f"Marked as bad by hand or in the file: {listed(edits.bad)}.")
    if edits.keep:
        sentences.append(f"Kept by hand, and checked only for faults: {listed(edits.keep)}.")
    if edits.reject:
        sentences.append(f"Rejected by hand or by annotation: {_spans_in_words(edits.reject)} of the file.")
    if edits.keep_spans:
        sentences.append(f"Kept by hand, whatever the checks found: {_spans_in_words(edits.keep_spans)} of the file.")
    if bands := [f"{name} {low_hz:g}-{high_hz:g} Hz" for name, (low_hz, high_hz) in edits.band]:
        sentences.append(f"These bands were set: {listed(bands)}.")
    return " ".join(sentences)


def _preparation(part: RecordingPart, profile: str) -> str:
    recording = part.recording
    channels = "one channel" if len(recording.channels) == 1 else f"{len(recording.channels)} channels"
    opening = (
        f"{'Synthetic EEG' if recording.synthetic else 'EEG'} of {channels} at {recording.rate_hz:g} Hz was analysed "
        f"with Inion {__version__} ({profile} profile)."
    )
    sentences = [
        opening,
        *recording.assumed,
        part.quality.methods,
        edits_in_words(recording.edits),
        *part.quality.cleaning,
    ]
    return " ".join(filter(None, sentences))


def methods(result: Result, description: Description) -> str:
    prepared = {name: _preparation(part, result.settings.profile) for name, part in result.parts().items()}
    sentences = list(dict.fromkeys(prepared.values()))
    if len(sentences) > 1:
        sentences = [named(name, text) for name, text in prepared.items()]
    if count := result.recording.trial_count:
        excluded = ", ".join(map(str, result.settings.exclude_trials)) or "none"
        sentences.append(f"Each of {count} trials was processed alone (excluded: {excluded}).")
    if description.sites:
        sentences.append(f"It was measured at {listed(description.sites)}.")
    return " ".join([*sentences, *description.methods, *description.tests])
