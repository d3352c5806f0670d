"""A study's index.html: its recordings, the worst first, and then the group's results."""

from collections import Counter
from collections.abc import Sequence
from urllib.parse import quote

from inion.analysis.conditions import interval_in_words
from inion.plural import counted
from inion.report.document import Banner, Bullets, Element, Heading, Picture
from inion.results.description import Link, Paragraph, Table, shown
from inion.study.group import GroupResult
from inion.study.job import StudyRow
from inion.study.wording import group_findings, left_out_lines, measure_label
from inion.workflows.workflow import find_workflow

RESULTS_FOLDER = "recordings"
WORST_FIRST = ("failed", "unusable", "usable", "good")


def _recordings_table(rows: Sequence[StudyRow]) -> Table:
    def order(row: StudyRow) -> tuple[int, float]:
        return WORST_FIRST.index(row.grade), float(row.headline.get("retention_rate") or 0)

    def name(row: StudyRow) -> str | Link:
        target = quote(f"{RESULTS_FOLDER}/{row.name}/report.html", errors="surrogateescape")
        return row.name if row.error else Link(row.name, target)

    return Table(("Recording", "Grade", "Why"), [(name(row), row.grade, row.reason) for row in sorted(rows, key=order)])


def _group(group: GroupResult, pictures: Sequence[Picture]) -> list[Element]:
    if not group.means:
        why = (
            "This workflow has no measures to compare."
            if group.people
            else "No recording is both usable and of a known person."
        )
        return [Paragraph(why), Bullets(sorted({each.reason for each in group.left_out if not each.person})[:1])]
    contrasts = [
        (
            f"{each.condition} − {each.baseline}",
            measure_label(each.measure),
            f"{each.difference:+.3f}",
            interval_in_words(each.interval_95),
            shown(each.effect_size, "+.2f"),
            str(each.people),
        )
        for each in group.contrasts
    ]
    means = [
        (
            each.condition or "all",
            measure_label(each.measure),
            f"{each.mean:.3f}",
            interval_in_words(each.interval_95, ".3f"),
            str(each.people),
        )
        for each in group.means
    ]
    return [
        *([Paragraph("These are missing from the results below.", "Left out.")] if group.left_out else []),
        Bullets(left_out_lines(group)),
        Paragraph(" ".join(group_findings(group)) or "There is no contrast, as nobody has two conditions."),
        *pictures,
        Table(("Contrast", "Measure", "Difference", "95% interval", "Effect size", "People"), contrasts),
        Table(("Condition", "Measure", "Mean", "95% interval", "People"), means),
        Heading("Limits"),
        Bullets(
            [
                "This describes the people who were recorded. It shows no cause, and holds for others only as far as "
                "these people are a fair sample of them.",
                "Each interval holds for its own row. Among twenty rows, one excludes zero by chance.",
                "For research only: this is not a medical device, and nothing here is a diagnosis.",
            ]
        ),
        Heading("Methods"),
        Paragraph(
            "Each recording was analysed alone, as its own report describes. Recordings graded unusable were left out. "
            "A person's runs were averaged, weighed by their valid blocks or trials, over the sites that were good in "
            "all of them. Intervals are Student's over people, and the effect size is the mean difference over its "
            "standard deviation. measures.csv has every value, and group.json these results."
        ),
    ]


def front_page(rows: Sequence[StudyRow], group: GroupResult, pictures: Sequence[Picture]) -> list[Element]:
    counts = Counter(row.grade for row in rows)
    worst = next(grade for grade in WORST_FIRST if counts[grade])
    tally = ", ".join(f"{counts[grade]:,} {grade}" for grade in reversed(WORST_FIRST) if counts[grade])
    return [
        Heading(f"Study: {find_workflow(group.workflow).title}", 1),
        Banner("unusable" if worst == "failed" else worst, f"{counted(len(rows), 'recording')}:", f"{tally}."),
        *(
            [Paragraph("Some of these signals were generated, not recorded from a person.", "Synthetic data.")]
            if any(row.headline.get("synthetic") for row in rows)
            else []
        ),
        Bullets(group.notes),
        Heading("Recordings, the worst first"),
        _recordings_table(rows),
        Heading("The group"),
        *_group(group, pictures),
    ]
