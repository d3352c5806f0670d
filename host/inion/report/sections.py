"""What a report says, in order: the finding and the grade, quality, measurements, limits, the recording, methods."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from inion.analysis.analyze import Analysis
from inion.notice import Notice
from inion.plural import counted, listed
from inion.quality.checks import CHECKS, title_of
from inion.report.document import SIGNAL_FILE, Banner, Bullets, Element, Heading, Picture, SignalViewer
from inion.report.methods import edits_in_words, limits, methods
from inion.report.rejections import epoch_measured, rejected_runs
from inion.results.description import Chart, Description, Link, Paragraph, RejectedEpoch, Table, measure_label, shown
from inion.results.model import RecordingInfo, RecordingPart, Result, UnmeasuredResult
from inion.results.totals import named
from inion.workflows.workflow import find_workflow

# In a larger montage the channels that failed most are listed first.
_MOST_IN_ORDER = 16


@dataclass
class Illustrations:
    """A report's pictures and viewers. Those of the signal are by the recording's name."""

    files: Mapping[str, bytes] = field(default_factory=dict)
    of_result: Sequence[Picture] = ()
    of_signal: Mapping[str, Sequence[Picture]] = field(default_factory=dict)
    viewers: Mapping[str, SignalViewer] = field(default_factory=dict)


def describe(result: Result) -> Description:
    if isinstance(result, UnmeasuredResult):
        return Description(findings=[f"Nothing could be measured. {result.why_not_measured}"])
    description = find_workflow(result.workflow).describe(result)
    if not (differences := result.site_differences()):
        return description
    rows = [(measure_label(row.measure), row.condition, f"{row.value:+.3f}") for row in differences]
    main = next(
        (row for row in differences if row.measure == find_workflow(result.workflow).main_measure), differences[0]
    )
    where = f" in {main.condition}" if main.condition else ""
    return replace(
        description,
        findings=[
            *description.findings,
            f"At {main.channel}, {measure_label(main.measure)}{where} differs by {main.value:+.3f}.",
        ],
        measurements=[*description.measurements, Table((f"Difference {main.channel}", "Condition", "Value"), rows)],
    )


def result_charts(analysis: Analysis) -> list[Chart]:
    if isinstance(analysis.result, UnmeasuredResult):
        return []
    return list(analysis.plan.workflow.figures(analysis.result, [each for each in analysis.signals if each.channels]))


def summary_lines(result: Result) -> list[str]:
    """A result as the terminal gives it."""
    return [
        grade_line(result),
        *(identities(result) if len(result.parts()) > 1 else ()),
        " ".join(findings(result)),
        " ".join(retention(result)),
        *left_unused(result),
        *(f"Assumed: {sentence}" for sentence in result.recording.assumed),
        *(f"Note: {note}" for note in result.recording.notes),
        *(f"Warning: {notice}" for notice in result.notices),
    ]


def left_unused(result: Result) -> list[str]:
    """What was given and not used. That which puts the result in doubt is among the notices instead."""
    return [str(each) for each in result.unused if not each.in_doubt]


def grade_line(result: Result) -> str:
    return f"Grade: {result.quality.grade}. {result.quality.grade_reason}"


def retention(result: Result, description: Description | None = None) -> list[str]:
    """For each recording, how much of it was used."""
    yields, parts, lines = (description or describe(result)).yields, result.parts(), []
    for name, part in parts.items():
        quality = part.quality
        line = (
            f"{quality.clean_sample_count:,} of {quality.checked_sample_count:,} received samples were kept "
            f"({quality.retention_rate:.1%})"
        )
        if name in yields:
            line += f", and {yields[name]}"
        if gaps := part.recording.gaps:
            line += f". {sum(gap.sample_count for gap in gaps):,} samples are missing, in {counted(len(gaps), 'gap')}"
        lines.append(named(name, f"{line}."))
    return lines + [f"In all, {text}." for name, text in yields.items() if name not in parts]


def findings(result: Result) -> list[str]:
    """What the measurements mean, in a few sentences."""
    return list(describe(result).findings)


def identities(result: Result) -> list[str]:
    """Which file each recording is, whose, and when it was made."""
    lines = []
    for name, part in result.parts().items():
        recording = part.recording
        facts = [
            recording.file or "A recording that was not read from a file",
            recording.participant and f"participant {recording.participant}",
            recording.task and f"task {recording.task}",
            f"recorded {recording.started_at}" if recording.started_at else "date not recorded",
        ]
        lines.append(named(name, ", ".join(filter(None, facts)) + "."))
    return lines


def _about(recording: RecordingInfo) -> list[Element]:
    rate = f"{recording.rate_hz:g} Hz"
    if recording.measured_rate_hz:
        rate += f" (measured: {recording.measured_rate_hz:.3f} Hz)"
    flagged = ", ".join(f"{name.replace('_', '-')} {n:,}" for name, n in recording.flagged_samples.items() if n)
    rows = [
        ("Length", f"{recording.duration_s:,.1f} s, {recording.sample_count:,} samples received"),
        ("Rate", rate),
        ("Channels", ", ".join(recording.channels)),
        ("Hardware", recording.hardware),
        ("Samples flagged by the headset", flagged),
        ("Impedance (kΩ)", ", ".join(f"{name} {shown(kohm)}" for name, kohm in recording.impedances_kohm.items())),
        ("Edits", edits_in_words(recording.edits)),
    ]
    return [Table(("Signal", ""), [row for row in rows if row[1]]), Bullets(recording.notes)]


def _events(recording: RecordingInfo) -> list[Element]:
    gaps = [
        (
            f"{gap.start_sample:,}",
            f"{gap.start_sample / recording.rate_hz:.2f}",
            f"{gap.sample_count:,}{' (estimated)' if gap.estimated else ''}",
        )
        for gap in recording.gaps
    ]
    markers = [(f"{marker.onset_s:.3f}", f"{marker.duration_s:g}", marker.text) for marker in recording.markers]
    counts = [(text, f"{count:,}") for text, count in Counter(marker.text for marker in recording.markers).items()]
    return [
        Table(("Break at (s)",), [(f"{sample / recording.rate_hz:.2f}",) for sample in recording.breaks]),
        Table(("Gap from sample", "At (s)", "Samples missing"), gaps),
        Table(("Marker", "Times"), counts if len(counts) < len(markers) else []),
        Table(("Marker at (s)", "Lasting (s)", "Text"), markers),
    ]


def _advised_once(notices: Sequence[Notice]) -> list[str]:
    """Several notices often have one cause."""
    titles = {check.cause: check.title for check in CHECKS}
    lines, advised = [], set()
    for notice in notices:
        if notice.cause in advised and notice.cause in titles:
            lines.append(f"{notice.finding} Cause and remedy are as above for {titles[notice.cause]}.")
        else:
            lines.append(str(notice))
        advised.add(notice.cause)
    return lines


def _quality_tables(part: RecordingPart, epochs: Sequence[RejectedEpoch], viewer: SignalViewer | None) -> list[Element]:
    def place(text: str, time_s: float) -> str | Link:
        return Link(text, f"#{viewer.name}@{time_s:.10g}") if viewer else text

    quality = part.quality
    ordered = quality.channels
    if len(ordered) > _MOST_IN_ORDER:
        ordered = sorted(ordered, key=lambda channel: -channel.issue_ratio)
    channels = [
        (
            channel.name,
            "bad" if channel.name in quality.bad_channel_candidates else "sound",
            f"{channel.issue_ratio:.1%}",
            title_of(channel.main_issue or "none"),
            shown(channel.neighbor_corr, ".2f"),
        )
        for channel in ordered
    ]
    runs = [(place(run.place, run.from_s), f"{run.duration_s:g}", run.why, run.measured) for run in rejected_runs(part)]
    trials = [
        (place(f"{each.onset_s:.2f}", each.onset_s), each.condition, each.why, epoch_measured(each)) for each in epochs
    ]
    return [
        Table(("Channel", "Verdict", "Share of seconds failed", "Main issue", "Correlation with neighbours"), channels),
        Table(("Rejected from (s)", "Seconds", "Why", "Measured"), runs),
        Table(("Rejected epoch at (s)", "Condition", "Why", "Measured"), trials),
    ]


def _opening(result: Result, description: Description, lead: Sequence[Picture]) -> list[Element]:
    files = [part.recording.file for part in result.parts().values() if part.recording.file]
    title, grade = find_workflow(result.workflow).title, result.quality.grade
    elements: list[Element] = [
        Heading(f"{title}: {files[0]}" if len(files) == 1 else title, 1),
        Banner(str(grade), f"Grade: {grade}.", result.quality.grade_reason or ""),
    ]
    if result.recording.synthetic:
        elements.append(Paragraph("This signal was generated, not recorded from a person.", "Synthetic data."))
    is_unreliable = grade == "unusable" and not isinstance(result, UnmeasuredResult)
    finding = Paragraph(" ".join(description.findings), "Do not rely on this." if is_unreliable else "Finding.")
    return [*elements, finding, *lead]


def _about_all(result: Result, description: Description, shown_with: Illustrations, embeds_signal: bool) -> Bullets:
    about = identities(result)
    if description.conditions:
        about.append(f"Conditions: {listed(description.conditions)}.")
    about += [*(f"Assumed: {sentence}" for sentence in result.recording.assumed), *left_unused(result)]
    if shown_with.viewers and embeds_signal:
        about.append("This page holds the EEG itself, which can identify a person.")
    elif shown_with.viewers:
        about.append(
            f"This page holds no samples. Its viewer takes them from {SIGNAL_FILE}, which can identify a person."
        )
    return Bullets(about)


def report_elements(
    result: Result, shown_with: Illustrations, embeds_signal: bool, study_page: str | None
) -> list[Element]:
    description, parts, viewers = describe(result), result.parts(), shown_with.viewers
    # With no figure of its own, a result opens with that of its quality.
    lead = shown_with.of_result[:1] or next(iter(shown_with.of_signal.values()), ())[:1]
    elements: list[Element] = [Link("◀ The whole study", study_page)] if study_page else []
    elements += [
        *_opening(result, description, lead),
        _about_all(result, description, shown_with, embeds_signal),
        Heading("Quality"),
        Paragraph(" ".join(retention(result, description))),
        Bullets(_advised_once(result.notices)),
    ]
    if description.measurements:
        elements += [Heading("Measurements"), *shown_with.of_result[1:], *description.measurements]
    elements += [Heading("Limits"), Bullets(limits(result, description))]
    for name, part in parts.items():
        epochs = [epoch for epoch in description.rejected_epochs if epoch.recording == name]
        elements += [
            Heading(name if name.startswith("Recording") else " ".join(filter(None, ["The", name, "recording"]))),
            *_about(part.recording),
            *([viewers[name]] if name in viewers else []),
            *_quality_tables(part, epochs, viewers.get(name)),
            *(picture for picture in shown_with.of_signal.get(name, ()) if picture not in lead),
            *_events(part.recording),
        ]
    return [*elements, Heading("Methods"), Paragraph(methods(result, description))]
