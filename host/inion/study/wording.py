"""A group's results in words, for the terminal, the front page and the figure."""

import re
from collections.abc import Sequence

from inion.measures.permutation import SIGNIFICANCE
from inion.plural import counted, listed
from inion.results.contrast import direction, interval_in_words
from inion.results.description import measure_label, p_in_words
from inion.study.group import GroupContrast, GroupMean, GroupResult
from inion.workflows.workflow import find_workflow

_MOST_LEADING = 6
_MOST_SITES_NAMED = 8


def at_in_words(value: GroupContrast | GroupMean) -> str:
    return listed([f"{part} {level}" for part, level in value.at.items()])


def contrast_name(contrast: GroupContrast) -> str:
    """ "sums − rest", "(sums − rest), poor − good" or "(sums − rest) with age"."""
    name = f"{contrast.condition} − {contrast.baseline}"
    if contrast.kind == "correlation":
        name = f"({contrast.of}) with {contrast.factor}" if contrast.of else f"with {contrast.factor}"
    elif contrast.of:
        name = f"({contrast.of}), {name}"
    return f"{name} in {at_in_words(contrast)}" if contrast.at else name


def sites_in_words(sites: Sequence[str]) -> str:
    return listed(sites) if len(sites) <= _MOST_SITES_NAMED else f"{len(sites)} sites"


def measure_at_sites(value: GroupContrast | GroupMean) -> str:
    return measure_label(value.measure) + (f" at {sites_in_words(value.sites)}" if value.sites else "")


def leading_contrasts(group: GroupResult) -> list[GroupContrast]:
    """Those of the workflow's main measure, or else the first few. Sites that are kept apart have none."""
    main = find_workflow(group.workflow).main_measure
    of_all_sites = [each for each in group.contrasts if each.sites in ([], group.sites) or not group.sites]
    if main and any(each.measure == main for each in group.means):
        return [each for each in of_all_sites if each.measure == main]
    return of_all_sites[:_MOST_LEADING]


def leading_means(group: GroupResult) -> list[GroupMean]:
    """The means that have a chance level or, where nothing is contrasted, those of the main measure."""
    main = find_workflow(group.workflow).main_measure
    is_alone = not leading_contrasts(group)
    return [each for each in group.means if each.chance is not None or (is_alone and each.measure == main)][
        :_MOST_LEADING
    ]


def group_findings(group: GroupResult) -> list[str]:
    """A sentence or two on each leading result."""
    own = find_workflow(group.workflow).describe_group(group.own_part).findings if group.own_part else ()
    return [*own, *map(mean_finding, leading_means(group)), *map(contrast_finding, leading_contrasts(group))]


def left_out_lines(group: GroupResult) -> list[str]:
    """Each recording or person that the group's results lack, with the reason."""
    return [f"{each.file or each.person}: {each.reason}" for each in group.left_out]


def to_repeat(group: GroupResult) -> list[str]:
    """One line for each cell that is unusable."""
    cells: dict[tuple[str | None, str], list[str]] = {}
    for recording in group.recordings:
        if recording.grade == "unusable":
            cells.setdefault((recording.report, recording.reason), []).append(recording.file)
    return [f"Repeat {listed(files)}: it is unusable. {reason}" for (_, reason), files in cells.items()]


def study_summary(group: GroupResult) -> list[str]:
    """A study as the terminal gives it."""
    failed = [each for each in group.recordings if each.grade == "failed"]
    analysed_count = len(group.recordings) - len(failed) - group._reused_count
    lines = [f"Failed: {each.reason if each.file in each.reason else f'{each.file}: {each.reason}'}" for each in failed]
    lines.append(f"{analysed_count} analysed, {group._reused_count} already done, {len(failed)} failed.")
    lines += [*to_repeat(group), *map(str, group.unused), *(f"Warning: {note}" for note in group.notes)]
    if doubted := [each for each in group.recordings if each.doubts]:
        lines.append(f"In doubt: {counted(len(doubted), 'recording')}. The front page says why.")
    if group.means:
        # An unusable recording has had its line already.
        unusable = {each.file for each in group.recordings if each.grade == "unusable"}
        left_out = zip(group.left_out, left_out_lines(group), strict=True)
        lines += [f"Not in the group: {line}" for each, line in left_out if each.file not in unusable]
        lines += group_findings(group)
    return lines


def mean_finding(mean: GroupMean) -> str:
    place = listed(list(filter(None, [mean.condition, at_in_words(mean)])))
    chance = f", where chance is {mean.chance:.3f}" if mean.chance is not None else ""
    return (
        f"Over {counted(mean.people, 'person', 'people')}, the mean {measure_at_sites(mean)}"
        f"{place and f' in {place}'} is {mean.mean:.3f} "
        f"(95% interval {interval_in_words(mean.interval_95, '.3f')}){chance}."
    )


def contrast_finding(contrast: GroupContrast) -> str:
    measure, difference = measure_at_sites(contrast), f"{contrast.difference:+.3f}"
    subject = f"the difference {contrast.of} in {measure}" if contrast.of else measure
    where = f" in {at_in_words(contrast)}" if contrast.at else ""
    opening = f"Over {counted(contrast.people, 'person', 'people')}{where}, {subject}"
    numbers = f"95% interval {interval_in_words(contrast.interval_95)}"
    if contrast.p_holm is not None:
        numbers += f"; {p_in_words(contrast.p_holm)} after Holm's correction"
    verdict = direction(contrast.interval_95)
    # The interval is not corrected, so by itself it only suggests an effect.
    is_suggested = verdict in ("lower", "higher") and (contrast.p_holm or 0) > SIGNIFICANCE
    if contrast.kind == "correlation":
        verb = {"higher": "rise", "lower": "fall"}.get(verdict)
        shown = f"may {verb}" if is_suggested else f"{verb}s" if verb else "is not shown to go"
        return f"{opening} {shown} with {contrast.factor}: r = {difference} ({numbers})."
    # A difference of logarithms means little to most readers, and its ratio a good deal.
    is_log_power = re.fullmatch("log_.*_power", contrast.measure) and not contrast.of
    ratio = f", which is {10**contrast.difference:.2f} times the power" if is_log_power else ""
    if contrast.interval_95 is None:
        return (
            f"{opening} in {contrast.condition} differs from {contrast.baseline} by {difference}{ratio}. An interval "
            f"needs at least two people{' in each group' if contrast.groups else ''}."
        )
    link = "than in" if verdict in ("lower", "higher") else "against"
    finding = (
        f"{opening} {'may be' if is_suggested else 'is'} {verdict} in {contrast.condition} {link} {contrast.baseline}."
    )
    finding += f" The mean difference is {difference} ({numbers}){ratio}."
    if contrast.groups:
        return f"{finding} The groups have {listed([str(len(people)) for people in contrast.groups.values()])} people."
    higher_count = sum(value > 0 for value in contrast.by_person.values())
    return f"{finding} It is lower in {contrast.lower_count} of them, and higher in {higher_count}."
