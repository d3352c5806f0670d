"""A group's figures, in which each person is named beside their value."""

from collections.abc import Mapping, Sequence
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from inion.figures.style import BLUE, GREY, VERMILION, as_label, line_style, new_figure
from inion.measures.statistics import Interval
from inion.results.description import Chart
from inion.study.group import GroupContrast, GroupMean, GroupResult
from inion.study.wording import contrast_name, leading_contrasts, leading_means, measure_at_sites
from inion.workflows.workflow import find_workflow

# With more people than this their names could not be read. The page's table has them all.
_MOST_NAMED = 80
_MOST_FIGURES = 6


def group_charts(group: GroupResult) -> list[Chart]:
    """The workflow's own, and then a figure for each leading result. The first of those is called "group"."""
    charts = list(find_workflow(group.workflow).group_figures(group.own_part)) if group.own_part else []
    for number, value in enumerate([*leading_means(group), *leading_contrasts(group)][:_MOST_FIGURES], 1):
        name = "group" if number == 1 else f"group_{number}"
        if isinstance(value, GroupMean):
            caption = f"Each person's {measure_at_sites(value)}, with the mean and its 95% interval."
            charts.append(Chart(name, caption, lambda mean=value: _mean_figure(mean)))
        else:
            caption = f"{contrast_name(value)}: each person's {measure_at_sites(value)}."
            charts.append(Chart(name, caption, lambda contrast=value: _contrast_figure(contrast, group.means)))
    return charts


def _height_in(people: int) -> float:
    return max(3.2, 1.3 + 0.125 * min(people, _MOST_NAMED))


def _named_dots(axes: Axes, by_person: Mapping[str, float], groups: Mapping[str, Sequence[str]]) -> None:
    """A row for each person, from the highest value down, one group after another."""
    people = []
    for number, (name, members) in enumerate(groups.items()):
        ordered = sorted(members, key=lambda person: -by_person[person])
        rows = -np.arange(len(people), len(people) + len(ordered))
        colour = line_style(number)["color"]
        axes.plot(
            [by_person[person] for person in ordered], rows, "o", color=colour, markersize=4, label=as_label(name)
        )
        people += ordered
    named = people if len(people) <= _MOST_NAMED else []
    axes.set_yticks(
        np.append(1.5, -np.arange(len(named))), ["Mean" if len(groups) == 1 else "", *map(as_label, named)], fontsize=7
    )
    axes.set_ylim(-len(people), 2.5)
    axes.grid(axis="y", color="#EEEEEE")
    if len(groups) > 1:
        for number, members in enumerate(groups.values()):
            axes.axvline(
                float(np.mean([by_person[each] for each in members])), color=line_style(number)["color"], linewidth=1
            )
        axes.legend(frameon=False, loc="best")


def _mark_mean(axes: Axes, mean: float, interval: Interval | None) -> None:
    axes.plot(mean, 1.5, "s", color=VERMILION)
    if interval:
        axes.plot(interval, [1.5, 1.5], color=VERMILION, linewidth=2)


def _mean_figure(mean: GroupMean) -> Figure:
    figure, (axes,) = new_figure(_height_in(mean.people))
    _named_dots(axes, mean.by_person, {"": list(mean.by_person)})
    _mark_mean(axes, mean.mean, mean.interval_95)
    axes.set(xlabel=measure_at_sites(mean), title=as_label(mean.condition))
    if mean.chance is not None:
        axes.axvline(mean.chance, color=GREY, linestyle=":")
        axes.annotate("chance", (mean.chance, 2), (3, 0), textcoords="offset points", fontsize=8)
    return figure


def _contrast_figure(contrast: GroupContrast, means: Sequence[GroupMean]) -> Figure:
    if contrast.kind == "correlation":
        return _correlation_figure(contrast)
    of_measure = [
        each for each in means if (each.measure, each.sites, each.at) == (contrast.measure, contrast.sites, contrast.at)
    ]
    pair = [
        each
        for level in (contrast.baseline, contrast.condition)
        for each in of_measure
        if each.levels == {contrast.factor: level}
    ]
    has_pair = contrast.kind == "within" and len(pair) == 2
    figure, panels = new_figure(
        _height_in(contrast.people), columns=1 + has_pair, width_ratios=(2, 3) if has_pair else None
    )
    if has_pair:
        # Only those who have both levels are drawn, so that the mean moves as they do.
        values = np.array([[mean.by_person[person] for mean in pair] for person in contrast.by_person])
        panels[0].plot(values.T, "o-", color=BLUE, linewidth=0.9, markersize=3, alpha=0.45)
        panels[0].plot(values.mean(axis=0), "s-", color="black", linewidth=2)
        panels[0].set(xlim=(-0.3, 1.3), ylabel=fill(measure_at_sites(contrast), 32), title="Each person, and the mean")
        panels[0].set_xticks([0, 1], [as_label(contrast.baseline), as_label(contrast.condition)])
    axes = panels[-1]
    _named_dots(axes, contrast.by_person, contrast.groups or {"": list(contrast.by_person)})
    if not contrast.groups:
        _mark_mean(axes, contrast.difference, contrast.interval_95)
    if contrast.kind != "between":
        axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set(
        title=fill(contrast_name(contrast)[:120], 40), xlabel="Difference" if has_pair else measure_at_sites(contrast)
    )
    return figure


def _correlation_figure(contrast: GroupContrast) -> Figure:
    figure, (axes,) = new_figure(4.2)
    scores, values = np.array([(contrast.scores[person], value) for person, value in contrast.by_person.items()]).T
    axes.plot(scores, values, "o", color=BLUE, markersize=4)
    ends = np.array([scores.min(), scores.max()])
    axes.plot(ends, np.polyval(np.polyfit(scores, values, 1), ends), color=VERMILION)
    for person, score, value in (
        zip(contrast.by_person, scores, values, strict=True) if len(scores) <= _MOST_NAMED else ()
    ):
        axes.annotate(as_label(person), (score, value), (3, 2), textcoords="offset points", fontsize=6)
    label = fill(f"{measure_at_sites(contrast)}{f', {contrast.of[:60]}' if contrast.of else ''}", 50)
    axes.set(xlabel=as_label(contrast.factor), ylabel=label, title=f"r = {contrast.difference:+.2f}")
    return figure
