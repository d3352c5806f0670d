"""What a report says, in order: grade, quality, measurements, interpretation, limits, the recording, methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from inion.notice import Notice
from inion.plural import counted, listed
from inion.quality.checks import CHECKS, title_of
from inion.report.document import Banner, Bullets, Element, Heading, Picture, SignalViewer
from inion.report.methods import edits_in_words, limits, methods
from inion.report.rejections import rejected_runs
from inion.results.description import Description, Link, Paragraph, Table, shown
from inion.results.model import RecordingInfo, RecordingPart, Result
from inion.results.totals import named
from inion.workflows.workflow import find_workflow

# In a larger montage the channels that failed most are listed first.
_MOST_IN_ORDER = 16


@dataclass
class Illustrations:
    """A report's pictures and viewers. Those of the signal are by the recording's name."""

    of_result: Sequence[Picture] = ()
    of_signal: Mapping[str, Sequence[Picture]] = field(default_factory=dict)
    viewers: Mapping[str, SignalViewer] = field(default_factory=dict)


def describe(result: Result) -> Description:
    return find_workflow(result.workflow).describe(result)


def grade_line(result: Result) -> str:
    return f"Grade: {result.quality.grade}. {result.quality.grade_reason}"


def retention(result: Result) -> list[str]:
    """For each recording, how much of it was used."""
    yields, parts, lines = describe(result).yields, result.parts(), []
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
    return [
        Table(("Gap from sample", "At (s)", "Samples missing"), gaps),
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


def _quality_tables(part: RecordingPart, viewer: SignalViewer | None) -> list[Element]:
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
    runs = [
        (
            Link(run.place, f"#{viewer.name}@{run.from_s}") if viewer else run.place,
            f"{run.duration_s:g}",
            run.why,
            run.measured,
        )
        for run in rejected_runs(part)
    ]
    return [
        Table(("Channel", "Verdict", "Share of seconds failed", "Main issue", "Correlation with neighbours"), channels),
        Table(("Rejected from (s)", "Seconds", "Why", "Measured"), runs),
    ]


def _opening(result: Result, description: Description, has_signal: bool) -> list[Element]:
    files = [part.recording.file for part in result.parts().values() if part.recording.file]
    title = find_workflow(result.workflow).title
    elements: list[Element] = [
        Heading(f"{title}: {files[0]}" if len(files) == 1 else title, 1),
        Banner(str(result.quality.grade), f"Grade: {result.quality.grade}.", result.quality.grade_reason or ""),
    ]
    if result.recording.synthetic:
        elements.append(Paragraph("This signal was generated, not recorded from a person.", "Synthetic data."))
    about = identities(result)
    if description.conditions:
        about.append(f"Conditions: {listed(description.conditions)}.")
    if has_signal:
        about.append("This report holds the EEG itself, which can identify a person. --no-signal leaves it out.")
    return [*elements, Bullets(about)]


def notebook(result: Result, shown_with: Illustrations) -> list[Element]:
    description, parts, viewers = describe(result), result.parts(), shown_with.viewers
    tables = {name: _quality_tables(part, viewers.get(name)) for name, part in parts.items()}
    elements = [
        *_opening(result, description, bool(viewers)),
        Heading("Quality"),
        Paragraph(" ".join(retention(result)), f"Status: {result.status}."),
        # Every caveat stands before the figures and the conclusions that it undermines.
        Bullets(_advised_once(result.notices)),
    ]
    if any(
        part.quality.limits_from == "recording" and part.quality.channels[0].limits.keys() - {"low_variance"}
        for part in parts.values()
    ):
        elements.append(
            Paragraph(
                "The hardware is unknown, so the limits are relative to the recording itself. Noise that lasts "
                "through most of it on most channels is not rejected."
            )
        )
    elements += [
        Heading("Measurements"),
        *shown_with.of_result,
        *(description.measurements or [table for its in tables.values() for table in its]),
        Heading("Interpretation"),
        *(
            [Paragraph("This recording is graded unusable.", "Do not rely on what follows.")]
            * (result.quality.grade == "unusable")
        ),
        Paragraph(" ".join(description.findings)),
        Heading("Limits"),
        Bullets(limits(result, description)),
    ]
    for name, part in parts.items():
        elements += [
            Heading(name if name.startswith("Recording") else " ".join(filter(None, ["The", name, "recording"]))),
            *_about(part.recording),
            *([viewers[name]] if name in viewers else []),
            *(tables[name] if description.measurements else ()),
            *shown_with.of_signal.get(name, ()),
            *_events(part.recording),
        ]
    return [*elements, Heading("Methods"), Paragraph(methods(result, description))]
