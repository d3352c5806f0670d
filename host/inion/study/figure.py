"""The paired plot: each person's value in each condition, and their differences from the baseline."""

from collections.abc import Sequence

import numpy as np

from inion.figures.plot import Axis, Line, Panel, Plot, Rules
from inion.figures.style import BLUE, VERMILION, as_label
from inion.study.group import GroupResult
from inion.study.wording import measure_label


def paired_figure(group: GroupResult, measures: Sequence[str]) -> Plot:
    rows = [[_people(group, measure), _differences(group, measure)] for measure in measures]
    return Plot(rows, [2.6] * len(rows), width_ratios=(3, 2))


def _conditions_axis(names: Sequence[str], margin: float) -> Axis:
    return Axis(-margin, len(names) - 1 + margin, ticks=list(enumerate(map(as_label, names))))


def _people(group: GroupResult, measure: str) -> Panel:
    means = {each.condition: each for each in group.means if each.measure == measure}
    conditions = [name for name in group.conditions if name in means]
    places = np.arange(len(conditions))
    panel = Panel(_conditions_axis(conditions, 0.3), y_label=measure_label(measure), title="Each person, and the mean")
    for person in group.people:
        values = [means[name].by_person.get(person, np.nan) for name in conditions]
        panel.marks.append(Line(places, values, BLUE, 0.9, marker="o", marker_size=3, opacity=0.45))
    panel.marks.append(Line(places, [means[name].mean for name in conditions], width=2, marker="s", marker_size=6))
    return panel


def _differences(group: GroupResult, measure: str) -> Panel:
    contrasts = [each for each in group.contrasts if each.measure == measure]
    conditions = _conditions_axis([each.condition for each in contrasts], 0.6)
    panel = Panel(
        conditions, title=f"Difference from {as_label(group.conditions[0])}", marks=[Rules("#888888", 0.8, y=[0])]
    )
    for at, contrast in enumerate(contrasts):
        own = list(contrast.by_person.values())
        spread = at + np.linspace(-0.3, -0.05, len(own))
        panel.marks.append(Line(spread, own, BLUE, width=0, marker="o", marker_size=3, opacity=0.45))
        panel.marks.append(Line(at + 0.15, contrast.difference, VERMILION, width=0, marker="s", marker_size=6))
        if contrast.interval_95:
            panel.marks.append(Line([at + 0.15] * 2, contrast.interval_95, VERMILION, 2))
    return panel
