"""A result in sentences, by topic. Every number is copied from the engine's result."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from inion.agent.pack import PackEntry, load_pack
from inion.agent.queries.collect import result_figures
from inion.agent.queries.figures import Figures
from inion.agent.summary import Masks, Summary, derived_counts, summarise
from inion.plural import counted, listed
from inion.quality.checks import title_of
from inion.report.sections import describe
from inion.results.description import shown
from inion.results.model import RecordingPart, Result
from inion.results.stretches import stretches_in_words

_MOST_TOPICS, _MOST_WARNINGS, _MOST_FIGURES, _MOST_CHANNELS = 4, 2, 8, 32
_NO_GRADE = "This result is from before grades; analyse the recording again for one."
# How much likelier an entry is when the result at hand can answer it.
_RESULT_ODDS = 2.5
_OF_THE_CHECKS = {"verdicts", "causes", "rejected", "grade", "left_out", "status"}


@dataclass(frozen=True)
class Readout:
    """What an answer can say of one result, or of a study's group result."""

    workflow: str
    # Which result it is. It may hold a file's name, so it is never sent anywhere.
    origin: str
    masks: Masks
    # Sentences by the topics that the pack's entries name under `figures`, and the topics that sum the result up.
    topics: dict[str, str]
    main_topics: Sequence[str]
    # What goes with any figure, by the topic that would say the same.
    cautions: dict[str, str]
    # By channel, what the quality checks found.
    verdicts: dict[str, str] = field(default_factory=dict)
    # The numbers that a query picks from, a table for each result.
    tables: Sequence[Figures] = ()
    # For a study: the readouts of one person's own results.
    of_person: Callable[[str], Sequence["Readout"]] | None = None
    summary: Summary | None = None
    # Each recording's checks, with the words that name it.
    parts: Sequence[tuple[RecordingPart, str]] = ()

    def answers(self, entry: PackEntry) -> bool:
        """Whether this result has anything to say on that entry."""
        return entry.id == self.workflow or any(topic == "all" or self.topics.get(topic) for topic in entry.figures)

    def weights(self) -> dict[PackEntry, float]:
        """A question that comes with a result is likelier to be about it."""
        entries = load_pack().entries.values()
        weights = {entry: _RESULT_ODDS for entry in entries if entry.decision == "supported" and self.answers(entry)}
        weights[load_pack().entries[self.workflow]] = _RESULT_ODDS**2
        return weights

    def on_topics(
        self, topics: Sequence[str], channels: Sequence[str] = (), time_s: tuple[float, float | None] | None = None
    ) -> list[str]:
        """The sentences on these topics. What the checks found is for the time or the channels, if any are given."""
        is_of_the_checks = bool(_OF_THE_CHECKS & set(topics))
        if is_of_the_checks and time_s and self.parts:
            return [prefix + _rejected_in(part, *time_s) for part, prefix in self.parts]
        if is_of_the_checks and (verdicts := [self.verdicts[name] for name in channels if name in self.verdicts]):
            return verdicts
        return [self.topics[topic] for topic in dict.fromkeys(topics) if self.topics.get(topic)][:_MOST_TOPICS]

    def beside(self, others: Sequence["Readout"]) -> "Readout":
        """This result and the same workflow's on other recordings, as one whose sentences name their recording."""
        every = dict(enumerate([self, *others], 1))

        def joined(name: str) -> dict[str, str]:
            return _joined(
                {key: f"Recording {number}: {text}" for key, text in getattr(each, name).items() if text}
                for number, each in every.items()
            )

        return Readout(
            workflow=self.workflow,
            origin=" ".join(f"Recording {number}: {each.origin}" for number, each in every.items()),
            masks=Masks(name=[text for each in every.values() for text in each.masks.texts]),
            main_topics=self.main_topics,
            tables=[table for each in every.values() for table in each.tables],
            topics=joined("topics"),
            cautions=joined("cautions"),
            verdicts=joined("verdicts"),
        )


def _verdicts(part: RecordingPart, prefix: str) -> dict[str, str]:
    quality, edits, verdicts = part.quality, part.recording.edits, {}
    for channel in quality.channels:
        name, cause = channel.name, f", mostly for {title_of(channel.main_issue)}" if channel.main_issue else ""
        failed = f"it failed the checks in {channel.issue_ratio:.0%} of its seconds{cause}"
        if name in edits.bad:
            text = f"{name} was marked as bad by you or in the file, so it enters no estimate."
        elif name in quality.bad_channel_candidates:
            text = f"{name} was left out as bad: {failed}. It enters no estimate, which rests on the other channels."
        else:
            text = f"{name} was not marked bad: {failed if cause else 'it passed every check'}."
        excesses = [each.excess for each in quality.rejections if each.excess and each.excess.channel == name]
        if excesses:
            worst = max(excesses, key=lambda excess: excess.value / (excess.limit or 1))
            text += (
                f" It measured {shown(worst.value)} {worst.unit} against a limit of {shown(worst.limit)} {worst.unit}."
            )
        verdicts[name] = prefix + text
    return verdicts


def _rejected_in(part: RecordingPart, start_s: float, end_s: float | None) -> str:
    """What the quality checks found at that moment, or in that span."""
    if start_s >= part.recording.duration_s:
        return f"This recording is {part.recording.duration_s:g} s long."
    said = []
    for rejection in part.quality.rejections:
        stop_s = rejection.start_sec + rejection.duration_s
        if start_s < stop_s and (rejection.start_sec < end_s if end_s else rejection.start_sec <= start_s):
            channels_of: dict[str, list[str]] = {}
            for name, failed in rejection.reasons.items():
                for check in failed:
                    channels_of.setdefault(check, []).append(name)
            causes = [f"{title_of(check)} on {listed(names)}" for check, names in channels_of.items()]
            said.append(f"The signal from {rejection.start_sec:g} to {stop_s:g} s was rejected for {listed(causes)}.")
    more = [f"So were {len(said) - _MOST_FIGURES} more seconds."] if len(said) > _MOST_FIGURES else []
    when = f"from {start_s:g} to {end_s:g} s" if end_s else f"at {start_s:g} s"
    return " ".join([*said[:_MOST_FIGURES], *more]) or f"The quality checks did not reject the signal {when}."


def _misses(result: Result) -> str:
    """The trials in which a decoder picked another stimulus than the one that was cued."""
    rows = [row for row in result.trial_table() if row.get("detected")]
    stimuli = {row["detected"] for row in rows}
    misses = [
        f"{row['condition']} at {row['onset_s']:.0f} s was taken for {row['detected']}"
        for row in rows
        if row["condition"] in stimuli and row["detected"] != row["condition"]
    ]
    if not misses:
        return "No valid trial was detected wrongly." if rows else ""
    return f"{counted(len(misses), 'trial')} went wrong: {'; '.join(misses[: 2 * _MOST_FIGURES])}."


def _signal_topics(part: RecordingPart, prefix: str) -> dict[str, str]:
    recording, counts, verdicts = part.recording, derived_counts(part.model_dump()), _verdicts(part, "")
    texts = Counter(marker.text for marker in recording.markers).most_common(_MOST_FIGURES)
    markers = [f"{counted(count, 'marker')} of “{text}”" for text, count in texts]
    lost = f"{counts['lost_sample_count']:,} samples were lost, in {counted(counts['gap_count'], 'gap')}."
    topics = {
        "synthetic": f"This signal is {'synthetic' if recording.synthetic else 'not marked as synthetic'}.",
        "recording": f"This recording is {recording.duration_s:g} s long, at {recording.rate_hz:g} Hz. The channels "
        f"that were read are {listed(recording.channels[:_MOST_CHANNELS])}.",
        "markers": f"It has {listed(markers) or 'no markers'}.",
        "mains": " ".join(each.finding for each in part.quality.notices if re.search("mains|line_noise", each.code))
        or f"Mains at {part.quality.mains_hz:g} Hz was looked for, and is in no warning.",
        "assumed": " ".join(recording.assumed) or "Nothing was assumed of this recording.",
        "lost": lost if recording.gaps else "No sample was lost.",
        "verdicts": " ".join(verdicts[name] for name in part.quality.bad_channel_candidates[:_MOST_FIGURES])
        or "No channel was marked bad.",
        "causes": "No second was rejected.",
    }
    if causes := [
        title_of(cause["check"])
        + ("" if cause["check"] == "gap" else f" on {listed(cause['channels'][:_MOST_FIGURES])}")
        + f" ({cause['seconds']} s)"
        for cause in counts["rejection_causes"][:3]
    ]:
        topics["causes"] = f"{counts['rejected_second_count']} s were rejected, mostly for {listed(causes)}."
        topics["rejected"] = f"The longest rejected stretches are {stretches_in_words(counts['rejected_stretches'])}."
    return {topic: prefix + text for topic, text in topics.items() if text}


def significant_spans(differences: Sequence[Any]) -> str:
    """Where and when each evoked difference passed its permutation test."""
    said = []
    for each in differences:
        spans = [
            f"{span.channel} from {span.start_s * 1000:.0f} to {span.end_s * 1000:.0f} ms"
            for span in each.significant_spans[:_MOST_FIGURES]
        ]
        said += [f"{each.condition} differs from {each.baseline} at {listed(spans)}."] if spans else []
    return " ".join(said)


def _joined(of_parts: Iterable[dict[str, str]]) -> dict[str, str]:
    joined: dict[str, str] = {}
    for texts in of_parts:
        joined |= {key: f"{joined.get(key, '')} {text}".strip() for key, text in texts.items()}
    return joined


def result_readout(result: Result, place: str = "") -> Readout:
    """All that can be said of one result. `place` names it if it does not name its recordings."""
    description, quality, measures = describe(result), result.quality, result.measures()
    parts = [(part, f"{name}: " if name else "") for name, part in result.parts().items()]
    clean_s = sum(part.quality.clean_sample_count / part.recording.rate_hz for part, _ in parts)
    topics = _joined(_signal_topics(*each) for each in parts)
    topics |= _joined({notice.code: notice.finding} for notice in result.notices)
    topics |= {
        "status": f"{quality.retention_rate:.1%} of the samples were kept, which is {clean_s:.0f} s of signal.",
        "unused": " ".join(map(str, result.unused)) or "Everything that was given was used.",
        "grade": f"The grade is {quality.grade}. {quality.grade_reason}" if quality.grade else _NO_GRADE,
        "notices": " ".join(map(str, result.notices[:_MOST_FIGURES])) or "This result has no warning.",
        "findings": " ".join(description.findings),
        "method": " ".join([*description.methods, *description.tests]),
        "limits": " ".join(description.limits),
        **description.answers,
    }
    if len(parts) > 1:
        topics["status"] += " " + " ".join(f"{name}{part.quality.retention_rate:.1%}." for part, name in parts)
    topics["misses"] = _misses(result)
    topics["excluded"] = (
        topics.get("excluded") or f"{topics.get('windows_excluded', '')} {topics.get('blocks', '')}".strip()
    )
    topics["left_out"] = topics.get("trials") or topics["excluded"] or topics["causes"]
    if differences := getattr(getattr(result, "erp", None), "differences", None):
        topics["significance"] = f"{topics['evoked']} {significant_spans(differences)}".strip()
    if names := [each.name for each in getattr(result, "conditions", ())]:
        topics["conditions"] = f"The conditions are {listed(names)}, of which the first is the baseline."
    if counts := getattr(getattr(result, "alpha_dynamics", None), "state_counts", None):
        states = listed([f"{count} {state.replace('_', ' ')}" for state, count in counts.items()])
        topics["labels"] = f"The valid windows are {states}."
    if limit_uv := getattr(getattr(result, result.workflow, None), "most_peak_to_peak_uv", None):
        topics["limit"] = f"An epoch was rejected if a site swung by over {limit_uv:g} µV."
    if sites := list(dict.fromkeys(row.channel for row in measures if row.channel)):
        topics["sites"] = f"It is from {listed(sites)}."
    # Those that put the result in doubt come first, since only a few are said.
    notices = [notice for notice in result.notices if notice.in_doubt] or result.notices[:1]
    warnings = {notice.code: f"Warning: {notice.finding}" for notice in notices}
    cautions = dict(list(warnings.items())[:_MOST_WARNINGS])
    if len(warnings) > _MOST_WARNINGS:
        cautions["more"] = "The report has more warnings."
    if quality.grade == "unusable":
        cautions = {"grade": f"Do not rely on this. {topics['grade']}"} | cautions
    elif quality.grade == "usable":
        is_said = any(str(quality.grade_reason) in text for text in cautions.values())
        cautions["grade"] = "The grade is usable." if is_said else topics["grade"]
    if quality.status == "warning":
        cautions["status"] = f"{quality.retention_rate:.1%} of the samples were kept."
    if result.recording.synthetic:
        cautions["synthetic"] = "This signal is synthetic."
    files = [part.recording.file for part, _ in parts if part.recording.file]
    return Readout(
        workflow=result.workflow,
        origin=f"From the {result.workflow} result"
        + (f" of {listed(files[:_MOST_FIGURES])}." if files else f"{place}."),
        masks=Masks.of(result),
        topics=topics,
        main_topics=load_pack().results[result.workflow]["figures"] or ["findings"],
        cautions=cautions,
        verdicts=_joined(_verdicts(*each) for each in parts),
        tables=[result_figures(result)],
        summary=summarise(result),
        parts=parts,
    )
