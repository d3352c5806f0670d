"""The workflow that a request names, hints at, or implies by its options."""

import re

from inion.agent.pack import load_pack
from inion.agent.requests.form import Form
from inion.agent.words import LEAVE_OUT, Words, any_of
from inion.workflows import PACKAGES

# These workflows' names are also everyday words of the field, and count only where they are plainly a name.
_EVERYDAY = ("alpha", "compare", "conditions", "load")
ON_MARKERS = ("erp", "tfr", "ssvep", "cvep")
_OF_A_PAIR = r"\b(?:compare|comparison|ratio|against|vs|versus|than)\b"
_BY_CONDITION = (
    r"\b(?:contrast\w*|(?:differences?|changes?) from|(?:by|per|each|between|across)(?: the)? (?:conditions?"
    r"|blocks?))\b"
)


def named_workflows(words: Words) -> list[tuple[str, re.Match[str]]]:
    """Each workflow that the request names. Its own name counts for more than another word for it."""
    by_name, by_other_words = [], []
    for name in PACKAGES:
        plain = any_of([name])
        if name in _EVERYDAY:
            plain = (
                rf"{plain} (?:workflow|analysis)|(?:(?<=run )|(?<=workflow )|(?<=run the )){plain}(?! (?:power|band))"
            )
            plain += (
                rf"|^{name}\b|(?<=[,.] ){name}(?=,|$| (?:on|over|for|of)\b)" if name in ("conditions", "load") else ""
            )
        by_name += [(name, match) for match in words.find_all(plain)]
        called = any_of(filter(None, load_pack().entries[name].called.split(", ")))
        by_other_words += [(name, match) for match in words.find_all(called)]
    by_name.sort(key=lambda found: (found[0] == "quality", found[1].start()))
    by_other_words.sort(key=lambda found: (found[0] == "quality", found[0] == "psd", found[1].start()))
    # In "2 is the oddball", the word names a condition.
    negated = rf"(?i)\b(?:{LEAVE_OUT}|instead of|no|\d (?:is|as|=))(?: (?:the|an?))? $"
    return [each for each in by_name + by_other_words if not re.search(negated, words.text[: each[1].start()])]


def hinted_workflow(words: Words, fallback: str) -> str:
    """The workflow whose subject the request speaks of. Among several, it is the classifier's or else the last."""
    entries = load_pack().entries
    hinted = [name for name in PACKAGES if entries[name].hints and words.find(rf"\b(?:{entries[name].hints})\b")]
    return fallback if fallback in hinted else hinted[-1] if hinted else ""


def implied_workflow(form: Form, named: str, is_by_its_name: bool, fallback: str) -> str:
    """The workflow that the options call for, where the request names none or names it loosely."""
    chosen = {choice.name for choice in form.choices}
    is_contrast = bool(chosen & {"condition", "span", "span_end", "events"})
    is_contrast = is_contrast or any("=" not in text for text in form.values("baseline"))
    is_contrast = is_contrast or ("site_contrast" not in chosen and form.words.has(_BY_CONDITION))
    if named and (is_by_its_name or named != "psd" or not is_contrast):
        return named
    is_contrast = is_contrast or bool(chosen & {"baseline", "within", "between", "pool"})
    if form.contents.channels and not form.contents.markers and fallback in ON_MARKERS and "events" not in chosen:
        fallback = ""
    if named:
        return "tfr" if chosen & {"baseline_span", "amplitude_window"} else "conditions"
    for option, workflow in (("codes", "cvep"), ("train_trials", "cvep"), ("baseline_span", "tfr")):
        if option in chosen:
            return workflow
    if form.hinted in ON_MARKERS or (form.hinted and not is_contrast):
        return form.hinted
    if fallback != "tfr" and chosen & {"amplitude_window", "peak_to_peak_uv", "marker_delay_ms", "span_start"}:
        return "erp"
    is_a_pair = len(form.typed_files or form.recordings or form.holdings.in_memory) == 2
    is_of_alpha = not form.words.has(r"\b(?:delta|theta|beta|gamma|bands?)\b")
    is_of_markers = form.contents.has_events and (fallback != "compare" or "condition" in chosen)
    if is_a_pair and is_of_alpha and not is_of_markers and (fallback == "compare" or form.words.has(_OF_A_PAIR)):
        return "compare"
    is_contrast = is_contrast or bool(
        form.words.find(r"\b(?:(?:alpha|beta|theta) (?:drop|fall|rise)|differ|higher|lower)")
    )
    if is_contrast or form.words.has(r"\b(?:compar\w+|contrast\w*|conditions?|vs|versus)\b"):
        if fallback in ON_MARKERS:
            return fallback
        return "erp" if form.contents.has_brief_events else "conditions"
    if chosen & {"window_s", "step_s"} and fallback not in ("load", "conditions", "compare"):
        return "alpha"
    return "conditions" if fallback == "compare" and not is_a_pair else fallback or "psd"
