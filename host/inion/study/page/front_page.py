"""A study's index.html: the group's finding, what to repeat, each person's values, and then every recording."""

from collections.abc import Sequence
from urllib.parse import quote

from inion.plural import counted, listed
from inion.report.document import Banner, Bullets, Element, Heading, Picture
from inion.report.methods import RESEARCH_ONLY
from inion.results.contrast import interval_in_words
from inion.results.description import Link, Paragraph, Table, measure_label, shown
from inion.study.group import GroupResult, StudiedRecording
from inion.study.wording import (
    at_in_words,
    contrast_name,
    group_findings,
    leading_contrasts,
    leading_means,
    left_out_lines,
    measure_at_sites,
    to_repeat,
)
from inion.workflows.workflow import find_workflow

WORST_FIRST = ("failed", "unusable", "usable", "good")
_MOST_COLUMNS = 6


def front_page(group: GroupResult, pictures: Sequence[Picture]) -> list[Element]:
    counts = group.grade_counts
    worst = next(grade for grade in WORST_FIRST if counts[grade])
    tally = ", ".join(f"{counts[grade]:,} {grade}" for grade in reversed(WORST_FIRST) if counts[grade])
    elements: list[Element] = [
        Heading(f"Study: {find_workflow(group.workflow).title}", 1),
        Banner(
            "unusable" if worst == "failed" else worst, f"{counted(len(group.recordings), 'recording')}:", f"{tally}."
        ),
    ]
    if group.synthetic:
        elements.append(
            Paragraph("Some of these signals were generated, not recorded from a person.", "Synthetic data.")
        )
    elements += [Bullets([*group.notes, *map(str, group.unused)]), Heading("The group"), *_finding(group, pictures)]
    failed = [
        f"{each.file} could not be analysed. {each.reason}" for each in group.recordings if each.grade == "failed"
    ]
    if repeats := [*failed, *to_repeat(group)]:
        elements += [Heading("What to repeat"), Bullets(repeats)]
    if group.means:
        elements += _numbers(group)
    return [*elements, *_recordings(group), *_limits_and_methods(group)]


def _finding(group: GroupResult, pictures: Sequence[Picture]) -> list[Element]:
    if not group.means:
        why = (
            "This workflow has no measures to compare."
            if group.people
            else "No recording is both usable and of a known person."
        )
        return [Paragraph(why), Bullets(sorted({each.reason for each in group.left_out if not each.person})[:1])]
    sites = f", each measured at {listed(group.sites)}" if group.sites else ""
    elements: list[Element] = [Paragraph(f"It has {counted(len(group.people), 'person', 'people')}{sites}.")]
    elements += [Paragraph(finding) for finding in group_findings(group)]
    if not group.contrasts:
        elements.append(Paragraph("There is no contrast, as nobody has two conditions."))
    if group.left_out:
        elements += [Paragraph("These are missing from the results.", "Left out."), Bullets(left_out_lines(group))]
    return [*elements, *pictures]


def _link(text: str, recording: StudiedRecording) -> str | Link:
    return Link(text, quote(f"{recording.report}/report.html", errors="surrogateescape")) if recording.report else text


def _people_table(group: GroupResult) -> Table:
    """Each person's value in the leading results, with a link to their first report."""
    columns = {
        f"{measure_label(each.measure)}, {each.condition}".rstrip(", "): each.by_person for each in leading_means(group)
    }
    for contrast in leading_contrasts(group):
        is_own = contrast.kind == "within" or not (contrast.groups or contrast.scores)
        name = (
            contrast_name(contrast)
            if is_own
            else listed(list(filter(None, [contrast.of or "mean", at_in_words(contrast)])))
        )
        columns.setdefault(f"{measure_label(contrast.measure)}, {name}", contrast.by_person)
    headings = list(columns)[:_MOST_COLUMNS]
    about = {each.factor.rpartition(" × ")[2]: each for each in leading_contrasts(group) if each.groups or each.scores}
    reports = {each.person: each for each in reversed(group.recordings) if each.report}
    rows = []
    for person in group.people if headings else ():
        known = [
            shown(each.scores.get(person), "g")
            if each.scores
            else next((name for name, people in each.groups.items() if person in people), "")
            for each in about.values()
        ]
        rows.append(
            (_link(person, reports[person]), *known, *(shown(columns[name].get(person), "+.3f") for name in headings))
        )
    return Table(("Person", *about, *headings), rows)


def _numbers(group: GroupResult) -> list[Element]:
    contrasts = [
        (
            contrast_name(each),
            measure_at_sites(each),
            f"{'r = ' if each.kind == 'correlation' else ''}{each.difference:+.3f}",
            interval_in_words(each.interval_95),
            shown(each.p_holm, ".3f"),
            shown(each.effect_size, "+.2f"),
            str(each.people),
        )
        for each in group.contrasts
    ]
    means = [
        (
            listed(list(filter(None, [each.condition, at_in_words(each)]))) or "all",
            measure_at_sites(each),
            f"{each.mean:.3f}",
            interval_in_words(each.interval_95, ".3f"),
            str(each.people),
        )
        for each in group.means
    ]
    own = find_workflow(group.workflow).describe_group(group.own_part).measurements if group.own_part else ()
    return [
        Heading("Each person"),
        _people_table(group),
        Heading("All contrasts and means"),
        Table(("Contrast", "Measure", "Difference", "95% interval", "p, by Holm", "Effect size", "People"), contrasts),
        Table(("Condition", "Measure", "Mean", "95% interval", "People"), means),
        *own,
    ]


def _recordings(group: GroupResult) -> list[Element]:
    ordered = sorted(group.recordings, key=lambda each: WORST_FIRST.index(each.grade))
    graded = [
        (_link(each.file, each), each.grade, " ".join(dict.fromkeys([each.reason, *each.doubts]))) for each in ordered
    ]
    return [
        Heading("Recordings, the worst first"),
        Table(("Recording", "Grade", "Why"), graded),
        Table(("Recording", "Its own edits"), [(each.file, each.edits) for each in group.recordings if each.edits]),
    ]


def _limits_and_methods(group: GroupResult) -> list[Element]:
    if not group.means:
        return []
    own = find_workflow(group.workflow).describe_group(group.own_part) if group.own_part else None
    limits = [
        "This describes the people who were recorded. It shows no cause, and holds for others only as far as these "
        "people are a fair sample of them.",
        "The p values are corrected for the number of contrasts, and the intervals are not. Among twenty rows, one "
        "interval excludes zero by chance.",
        *(own.limits if own else ()),
        RESEARCH_ONLY,
    ]
    return [Heading("Limits"), Bullets(limits), Heading("Methods"), Paragraph(group.methods)]
