"""The paired plot: each person's value in each condition, and their differences from the baseline."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from inion.figures.style import BLUE, GREY, VERMILION, as_label, new_figure
from inion.study.group import GroupResult
from inion.study.wording import measure_label


def paired_figure(group: GroupResult, measures: Sequence[str]) -> Figure:
    figure, panels = new_figure(3.2 * len(measures), len(measures), 2, width_ratios=(3, 2))
    for measure, people, differences in zip(measures, panels[::2], panels[1::2], strict=True):
        means = [each for each in group.means if each.measure == measure]
        people.set(ylabel=measure_label(measure), title="Each person, and the mean")
        people.set_xticks(range(len(means)), [as_label(each.condition) for each in means])
        for person in group.people:
            people.plot([each.by_person.get(person, np.nan) for each in means], "o-", color=BLUE, alpha=0.45)
        people.plot([each.mean for each in means], "s-", color="black", linewidth=2)
        contrasts = [each for each in group.contrasts if each.measure == measure]
        differences.set_title(f"Difference from {as_label(group.conditions[0])}")
        differences.set_xticks(range(len(contrasts)), [as_label(each.condition) for each in contrasts])
        differences.axhline(0, color=GREY, linewidth=0.8)
        for at, contrast in enumerate(contrasts):
            own = list(contrast.by_person.values())
            differences.plot(at + np.linspace(-0.3, -0.05, len(own)), own, "o", color=BLUE, markersize=3, alpha=0.45)
            differences.plot(at + 0.15, contrast.difference, "s", color=VERMILION)
            if contrast.interval_95:
                differences.plot([at + 0.15] * 2, contrast.interval_95, color=VERMILION, linewidth=2)
    return figure
