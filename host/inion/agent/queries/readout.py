"""A result in sentences, by topic. Every number is copied from the engine's result."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from inion.agent.pack import PackEntry, load_pack
from inion.agent.queries.figures import Figures, result_figures
from inion.agent.summary import Masks, Summary, derived_counts, summarise
from inion.plural import counted, listed
from inion.quality.checks import title_of
from inion.report.sections import describe
from inion.results.description import shown
from inion.results.model import RecordingPart, Result
from inion.results.stretches import stretches_in_words

_MOST_TOPICS, _MOST_WARNINGS, _MOST_FIGURES = 4, 2, 8
_NO_GRADE = "This result is from before grades; analyse the recording again for one."
# How much likelier an entry is when the result at hand can answer it.
_RESULT_ODDS = 2.5
_BY_CHANNEL = re.compile(r"(?i)\b(?:which|what|each|per|by|every|all) (?:\w+ )?(?:channel|electrode|site|sensor)")
_MOMENT = re.compile(r"(?i)\bsecond (\d{1,5})\b|\b(?:at|around) (\d{1,5}(?:\.\d+)?) ?(?:s|secs?|seconds?)\b")


def _named(names: Iterable[str], question: str) -> list[str]:
    return [name for name in dict.fromkeys(names) if name and re.search(_as_word(name), question)]


def _as_word(name: str) -> str:
    return rf"(?i)(?<![a-z\d]){re.escape(name)}(?![a-z\d])"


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

    def on_topics(self, question: str, topics: Sequence[str]) -> list[str]:
        """The sentences on these topics, for the moment or the channel that the question names."""
        if self.parts and {"causes", "verdicts"} & set(topics) and (moment := _MOMENT.search(question)):
            return [prefix + _at_moment(part, float(moment[1] or moment[2])) for part, prefix in self.parts]
        known = [topic for topic in dict.fromkeys(topics) if self.topics.get(topic)]
        general = [self.topics[topic] for topic in known[:_MOST_TOPICS]]
        channels = _named(self.verdicts, question)
        if "verdicts" in topics and (channels or not _BY_CHANNEL.search(question) or "verdicts" in known):
            return [self.verdicts[name] for name in channels] or general
        if "verdicts" in topics:
            return ["No channel was marked bad.", *general]
        return general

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


def _at_moment(part: RecordingPart, time_s: float) -> str:
    """What the quality checks found at that time."""
    if time_s >= part.recording.duration_s:
        return f"This recording is {part.recording.duration_s:g} s long."
    for rejection in part.quality.rejections:
        end_s = rejection.start_sec + rejection.duration_s
        if rejection.start_sec <= time_s < end_s:
            checks = dict.fromkeys(check for failed in rejection.reasons.values() for check in failed)
            causes = [
                f"{title_of(check)} on {listed([name for name, its in rejection.reasons.items() if check in its])}"
                for check in checks
            ]
            return f"The signal from {rejection.start_sec:g} to {end_s:g} s was rejected for {listed(causes)}."
    return f"The quality checks did not reject the signal at {time_s:g} s."


def _signal_topics(part: RecordingPart, prefix: str) -> dict[str, str]:
    recording, counts, verdicts = part.recording, derived_counts(part.model_dump()), _verdicts(part, "")
    lost = f"{counts['lost_sample_count']:,} samples were lost, in {counted(counts['gap_count'], 'gap')}."
    topics = {
        "recording": f"This recording is {recording.duration_s:g} s long, at {recording.rate_hz:g} Hz.",
        "lost": lost if recording.gaps else "No sample was lost.",
        "verdicts": " ".join(verdicts[name] for name in part.quality.bad_channel_candidates[:_MOST_FIGURES]),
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


def _joined(of_parts: Iterable[dict[str, str]]) -> dict[str, str]:
    joined: dict[str, str] = {}
    for texts in of_parts:
        joined |= {key: f"{joined.get(key, '')} {text}".strip() for key, text in texts.items()}
    return joined


def result_readout(result: Result, place: str = "") -> Readout:
    """All that can be said of one result. `place` names it if it does not name its recordings."""
    description, quality, measures = describe(result), result.quality, result.measures()
    parts = [(part, f"{name}: " if name else "") for name, part in result.parts().items()]
    topics = _joined(_signal_topics(*each) for each in parts)
    topics |= _joined({notice.code: notice.finding} for notice in result.notices)
    topics |= {
        "status": f"{quality.retention_rate:.1%} of the samples were kept.",
        "grade": f"The grade is {quality.grade}. {quality.grade_reason}" if quality.grade else _NO_GRADE,
        "notices": " ".join(map(str, result.notices[:_MOST_FIGURES])) or "This result has no warning.",
        "findings": " ".join(description.findings),
        "method": " ".join([*description.methods, *description.tests]),
        "limits": " ".join(description.limits),
        **description.answers,
    }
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
        cautions["grade"] = topics["grade"]
    if quality.status == "warning":
        cautions["status"] = topics["status"]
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
