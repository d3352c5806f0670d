"""A result in sentences, by topic, by channel and by measure. Every number is copied from the engine's result."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from inion.agent.pack import PackEntry, load_pack
from inion.agent.summary import SITE, Masks, Summary, derived_counts, summarise
from inion.errors import InionError
from inion.plural import counted, listed
from inion.quality.checks import title_of
from inion.report.sections import describe
from inion.results.contrast import Contrast
from inion.results.description import Table, shown
from inion.results.model import MeasureRow, RecordingPart, Result
from inion.results.stretches import stretches_in_words
from inion.workflows.stored import load_result

_MOST_TOPICS, _MOST_WARNINGS, _MOST_FIGURES = 4, 2, 8
_NO_GRADE = "This result is from before grades; analyse the recording again for one."
# How much likelier an entry is when the result at hand can answer it.
_RESULT_ODDS = 2.5
_AMPLITUDE = re.compile(r"amplitude_uv_(\d+)_(\d+)ms")
_COMPARING = re.compile(r"(?i)than|contrast|vs|versus|differ|compar|change|ratio|higher|lower|more|less|significan")
_BAND_POWER = re.compile(r"log_(\w+)_power")
_BY_CHANNEL = re.compile(r"(?i)\b(?:which|what|each|per|by|every|all) (?:\w+ )?(?:channel|electrode|site|sensor)")
_MOMENT = re.compile(r"(?i)\bsecond (\d{1,5})\b|\b(?:at|around) (\d{1,5}(?:\.\d+)?) ?(?:s|secs?|seconds?)\b")
_TITLES = {"iaf_hz": "the individual alpha frequency (Hz)", "alpha_peak_hz": "the alpha peak (Hz)"}


def _named(names: Iterable[str], question: str) -> list[str]:
    return [name for name in dict.fromkeys(names) if name and re.search(_as_word(name), question)]


def _as_word(name: str) -> str:
    return rf"(?i)(?<![a-z\d]){re.escape(name)}(?![a-z\d])"


def _band(measure: str) -> str:
    return match[1] if (match := _BAND_POWER.fullmatch(measure)) else ""


def _title(measure: str) -> str:
    if window := _AMPLITUDE.fullmatch(measure):
        return f"the mean amplitude (µV) from {window[1]} to {window[2]} ms"
    return f"{_band(measure)} power" if _band(measure) else _TITLES.get(measure, measure)


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _figure(row: MeasureRow) -> str:
    value = f"{shown(10**row.value)} µV²" if _band(row.measure) else shown(row.value)
    place = (f" at {row.channel}" if row.channel else "") + (f" in {row.condition}" if row.condition else "")
    return _sentence(f"{_title(row.measure)}{place} is {value}")


def _contrast(contrast: Contrast, lead: str = "") -> str:
    """A band's power is given as a ratio, and any other measure as a difference."""
    is_ratio = bool(_band(contrast.measure))
    numbers = [contrast.difference, *(contrast.interval_95 or ())]
    value, *ends = (f"{10**number:.2f}" if is_ratio else f"{number:+.3g}" for number in numbers)
    relation = f"is {value} times that" if is_ratio else f"differs by {value} from that"
    text = f"{lead}{_title(contrast.measure)} in {contrast.condition} {relation} in {contrast.baseline}"
    if contrast.interval_95 is None:
        return _sentence(f"{text}, with too little data for an interval")
    low, high = contrast.interval_95
    verdict = "higher" if low > 0 else "lower" if high < 0 else "not shown to differ"
    return _sentence(f"{text} (95% interval {ends[0]} to {ends[1]}): it is {verdict}")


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
    # By channel: what the quality checks found, and its row in the report's table.
    verdicts: dict[str, str] = field(default_factory=dict)
    rows: dict[str, str] = field(default_factory=dict)
    measures: Sequence[MeasureRow] = ()
    # Each contrast's measure, with its sentence.
    contrasts: Sequence[tuple[str, str]] = ()
    summary: Summary | None = None
    # Each recording's checks, with the words that name it.
    parts: Sequence[tuple[RecordingPart, str]] = ()

    def answers(self, entry: PackEntry) -> bool:
        """Whether this result has anything to say on that entry."""
        return entry.id == self.workflow or any(topic == "all" or self.topics.get(topic) for topic in entry.figures)

    def weights(self, question: str) -> dict[PackEntry, float]:
        """A question that comes with a result is likelier to be about it, and a site that it has is not missing."""
        entries = load_pack().entries.values()
        weights = {entry: _RESULT_ODDS for entry in entries if entry.decision == "supported" and self.answers(entry)}
        weights[load_pack().entries[self.workflow]] = _RESULT_ODDS**2
        is_foreign = set(_named(self.verdicts, question)) - set(load_pack().about["hardware"]["channels"])
        return weights | {entry: 0.0 for entry in entries if entry.lacks_site and is_foreign}

    def figures(self, question: str, topics: Sequence[str]) -> list[str]:
        """The sentences for the channel, band or condition that the question names, or else those on these topics."""
        if self.parts and (moment := _MOMENT.search(question)):
            return [prefix + _at_moment(part, float(moment[1] or moment[2])) for part, prefix in self.parts]
        known = [topic for topic in dict.fromkeys(topics) if self.topics.get(topic)]
        general = [self.topics[topic] for topic in known[:_MOST_TOPICS]]
        channels = _named(self.verdicts, question)
        if self.verdicts and not channels and (absent := re.search(rf"(?i)\b(?!p1|p3|p2|n\d){SITE}\b", question)):
            is_condition = any(absent[0].lower() in text.lower() for text in self.topics.values())
            general = general if is_condition else [f"This recording has no channel {absent[0]}.", *general]
        if "verdicts" in topics and (channels or not _BY_CHANNEL.search(question) or "verdicts" in known):
            return [self.verdicts[name] for name in channels] or general
        if "verdicts" in topics:
            return ["No channel was marked bad.", *general]
        if not known:
            return []
        all_measures = [row.measure for row in self.measures] + [measure for measure, _ in self.contrasts]
        bands = _named(map(_band, all_measures), question)
        if channels:
            return [text for name in channels for text in self._of_channel(name, bands, question, topics)] + (
                [] if any(row.channel for row in self.measures) and bands else general[:1]
            )
        if _BY_CHANNEL.search(question) and (rows := [row for row in self._rows(bands, question) if row.channel]):
            ranked = sorted(rows, key=lambda row: row.value, reverse=True)
            return ["From the highest down:", *map(_figure, ranked[:_MOST_FIGURES])] if bands else general
        conditions = _named((row.condition for row in self.measures), question)
        if len(conditions) == 1 and bands and conditions[0] in self.rows and not _COMPARING.search(question):
            return [self.rows[conditions[0]]]
        of_bands = [text for measure, text in self.contrasts if _band(measure) in bands and _band(measure) != "alpha"]
        return of_bands or general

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
            measures=[row._replace(condition=f"Recording {n}") for n, each in every.items() for row in each.measures],
            topics=joined("topics"),
            cautions=joined("cautions"),
            verdicts=joined("verdicts"),
            rows=joined("rows"),
        )

    def _rows(self, bands: Sequence[str], question: str) -> list[MeasureRow]:
        conditions = _named((row.condition for row in self.measures), question)
        rows = [row for row in self.measures if not bands or _band(row.measure) in bands]
        numbers = set(re.findall(r"\d+", question))
        rows = [row for row in rows if (its := set(re.findall(r"\d+", row.measure))) and its <= numbers] or rows
        return [row for row in rows if not conditions or row.condition in conditions]

    def _of_channel(self, name: str, bands: Sequence[str], question: str, topics: Sequence[str]) -> list[str]:
        if name in self.rows and ("iaf" in topics or "peak" in question):
            return [self.rows[name]]
        if rows := [row for row in self._rows(bands, question) if row.channel == name]:
            return list(map(_figure, rows[:_MOST_FIGURES]))
        if any(row.channel for row in self.measures):
            return [f"This result has no figure for {name}.", self.verdicts[name]]
        return [f"This result has no figure for {name} alone; run it again with `--sites {name}` for one."]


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


def _row(table: Table, row: Sequence[object]) -> str:
    """A table's first heading often holds its unit."""
    cells = "; ".join(f"{heading}: {cell}" for heading, cell in zip(table.header[1:], row[1:], strict=False))
    return f"{table.header[0]} for {row[0]}: {cells}." if "(" in table.header[0] else f"{row[0]}: {cells}."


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
    topics |= _joined({row.measure: _figure(row)} for row in measures if not row.channel)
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
    # A measure's own sentence is left out where the workflow has one on that topic.
    topics |= {"iaf_hz": "", "aperiodic_exponent": ""} if "iaf" in description.answers else {}
    if sites := list(dict.fromkeys(row.channel for row in measures if row.channel)):
        topics["sites"] = f"It is from {listed(sites)}."
    warnings = {
        notice.code: f"Warning: {notice.finding}" for notice in sorted(result.notices, key=quality.notices.__contains__)
    }
    cautions = dict(list(warnings.items())[:_MOST_WARNINGS])
    if len(warnings) > _MOST_WARNINGS:
        cautions["more"] = "The report has more warnings."
    if quality.grade == "unusable":
        cautions = {"grade": f"Do not rely on this. {topics['grade']}"} | cautions
    if quality.status == "warning":
        cautions["status"] = topics["status"]
    if result.recording.synthetic:
        cautions["synthetic"] = "This signal is synthetic."
    tables = [each for each in description.measurements if isinstance(each, Table)]
    rows = _joined({str(row[0]): _row(table, row)} for table in tables for row in table.rows)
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
        rows=rows,
        measures=measures,
        contrasts=[(each.measure, _contrast(each)) for each in getattr(result, "contrasts", ())],
        summary=summarise(result),
        parts=parts,
    )


def _group_readout(path: Path) -> Readout:
    from inion.study.group import GroupResult

    try:
        group = GroupResult.model_validate_json(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InionError(f"{path} is not a study's group result, or is damaged.") from error
    contrasts = [
        (
            each.measure,
            _contrast(each, f"across {counted(each.people, 'person', 'people')}, ")
            + f" It is lower in {each.lower_count} of them, and the effect size is {shown(each.effect_size, '.2f')}.",
        )
        for each in group.contrasts
    ]
    means = [
        _figure(MeasureRow(each.measure, each.mean, condition=each.condition))[:-1]
        + f", as the mean of {counted(each.people, 'person', 'people')}."
        for each in group.means
    ]
    of_measure = _joined({each.measure: text} for each, text in zip(group.means, means, strict=True))
    by_person = _joined(
        {each.measure: _figure(MeasureRow(each.measure, value, "", each.condition))[:-1] + f" for {person}."}
        for each in group.means
        for person, value in list(each.by_person.items())[:_MOST_FIGURES]
    )
    leading = [text for measure, text in contrasts if _band(measure) == "alpha"] or [text for _, text in contrasts]
    reasons = [f"{each.file or each.person}: {each.reason}" for each in group.left_out[:_MOST_FIGURES]]
    left_out = f"Some were left out. {' '.join(reasons)}" if reasons else ""
    topics = {measure: f"{text} {by_person[measure]}" for measure, text in of_measure.items()} | {
        "contrast": " ".join(leading[:_MOST_TOPICS]),
        "alpha": of_measure.get("log_alpha_power", ""),
        "left_out": left_out or "Nobody was left out.",
        "grade": left_out or "No recording was left out as unusable.",
        "causes": left_out,
    }
    return Readout(
        workflow=group.workflow,
        origin=f"From the group result in {path.parent.resolve().name}.",
        masks=Masks(
            condition=group.conditions, name=[*group.people, *(t for e in group.left_out for t in (e.person, e.file))]
        ),
        topics=topics,
        main_topics=["contrast", "alpha", "accuracy"],
        cautions={"left_out": left_out, "notes": " ".join(group.notes)},
        contrasts=contrasts,
    )


def stored_readout(folder: str | os.PathLike[str]) -> Readout:
    """Of a result's folder or a study's, or of the results.json or group.json in one."""
    path = Path(folder) / "group.json" if Path(folder).is_dir() else Path(folder)
    is_group = path.name == "group.json" and path.is_file()
    return _group_readout(path) if is_group else result_readout(load_result(folder), f" in {folder}")
