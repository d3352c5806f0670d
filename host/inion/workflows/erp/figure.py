from collections.abc import Mapping

import numpy as np

from inion.figures.plot import Area, Axis, Line, Panel, Plot, Rules
from inion.figures.style import as_label, line_style
from inion.workflows.erp.result import Evoked, EvokedAverage, EvokedDifference

_MOST_PANELS = 12


def _panels(
    erp: Evoked, lines: Mapping[str, tuple[int, EvokedAverage | EvokedDifference]]
) -> tuple[Plot, dict[str, Panel]]:
    # In a large montage, the sites with a clear difference come first.
    peaks = [difference.peak_channel for difference in erp.differences]
    chosen = list(dict.fromkeys([*peaks, *erp.sites]))[:_MOST_PANELS]
    sites = [site for site in erp.sites if site in chosen]
    columns = min(len(sites), 2 if len(sites) < 5 else 3)
    times_ms = 1000 * np.array(erp.times_s)
    time, amplitude = Axis(times_ms[0], times_ms[-1]), Axis()
    panels = [Panel(time, amplitude, title=as_label(site)) for site in sites]
    for panel, site in zip(panels, sites, strict=True):
        panel.marks.append(Rules("#888888", 0.6, x=[0], y=[0]))
        for label, (at, line) in lines.items():
            mean_uv, style = np.array(line.mean_uv[site]), line_style(at)
            if line.half_width_95_uv:
                half_uv = np.array(line.half_width_95_uv[site])
                panel.marks.append(Area(times_ms, mean_uv - half_uv, mean_uv + half_uv, style["colour"], opacity=0.15))
            panel.marks.append(Line(times_ms, mean_uv, label=as_label(label), **style))
    for panel in panels[::columns]:
        panel.y_label = "µV"
    for panel in panels[-columns:]:
        panel.x_label = "ms from the marker"
    rows = [panels[at : at + columns] for at in range(0, len(panels), columns)]
    return Plot(rows, [2.3 if len(rows) == 1 else 1.45] * len(rows)), dict(zip(sites, panels, strict=True))


def averages_figure(erp: Evoked) -> Plot:
    numbered = enumerate(erp.conditions.items())
    lines = {f"{name} ({its.trial_count})": (at, its) for at, (name, its) in numbered if its.trial_count}
    return _panels(erp, lines)[0]


def differences_figure(erp: Evoked) -> Plot | None:
    if not erp.differences:
        return None
    places = {name: at for at, name in enumerate(erp.conditions)}
    lines = {f"{each.condition} − {each.baseline}": (places[each.condition], each) for each in erp.differences}
    plot, panels = _panels(erp, lines)
    for at, difference in lines.values():
        for span in difference.significant_spans:
            if panel := panels.get(span.channel):
                times_ms, height = [1000 * span.start_s, 1000 * span.end_s], [0.03 * (at + 1)] * 2
                panel.marks.append(Line(times_ms, height, line_style(at)["colour"], 3, y_is_share=True))
    return plot
