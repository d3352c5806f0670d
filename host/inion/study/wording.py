"""A group's results in words, for the terminal, the front page and the figure."""

import re

from inion.analysis.conditions import direction, interval_in_words
from inion.plural import counted
from inion.study.group import GroupContrast, GroupResult
from inion.workflows.workflow import find_workflow

_MOST_LEADING = 3
# The parts of measures' names that are not written in lower case.
_SPELLINGS = {"hz": "Hz", "db": "(dB)", "uv": "(µV)", "snr": "SNR", "iaf": "alpha frequency in"}


def measure_label(measure: str) -> str:
    """`snr_db_at_13_hz` reads "SNR (dB) at 13 Hz"."""
    words = re.sub(r"(?<=\d)_(-?[\d.]+)ms$", r" to \1 ms", measure).split("_")
    return " ".join(_SPELLINGS.get(word, word) for word in words)


def leading_measures(group: GroupResult) -> list[str]:
    """The workflow's main measure if it has one, and otherwise the first few."""
    measures = list(dict.fromkeys(contrast.measure for contrast in group.contrasts))
    main = find_workflow(group.workflow).main_measure
    return [main] if main in measures else measures[:_MOST_LEADING]


def group_findings(group: GroupResult) -> list[str]:
    """A sentence or two on each contrast of the leading measures."""
    leading = leading_measures(group)
    return [_finding(contrast) for contrast in group.contrasts if contrast.measure in leading]


def left_out_lines(group: GroupResult) -> list[str]:
    """Each recording or person that the group's results lack, with the reason."""
    return [f"{each.file or each.person}: {each.reason}" for each in group.left_out]


def _finding(contrast: GroupContrast) -> str:
    measure, difference = measure_label(contrast.measure), f"{contrast.difference:+.3f}"
    # A difference of logarithms means little to most readers, and its ratio a good deal.
    is_log_power = re.fullmatch("log_.*_power", contrast.measure)
    ratio = f", which is {10**contrast.difference:.2f} times the power" if is_log_power else ""
    if contrast.people == 1:
        return (
            f"In the one person, {measure} in {contrast.condition} differs from {contrast.baseline} by {difference}"
            f"{ratio}. An interval needs at least two people."
        )
    verdict = direction(contrast.interval_95)
    link = "than in" if verdict in ("lower", "higher") else "against"
    higher_count = sum(value > 0 for value in contrast.by_person.values())
    return (
        f"Over {counted(contrast.people, 'person', 'people')}, {measure} is {verdict} in {contrast.condition} {link} "
        f"{contrast.baseline}. The mean difference is {difference} (95% interval "
        f"{interval_in_words(contrast.interval_95)}){ratio}. It is lower in {contrast.lower_count} of them, and higher "
        f"in {higher_count}."
    )
