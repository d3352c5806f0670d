"""Waveforms at each site, with their intervals. One person's averages and a group's are drawn alike."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from inion.figures.style import GREY, LONGEST_LEGEND_LABEL, add_legend, as_label, line_style, new_figure

# With more sites than this, each panel would be too small to read.
MOST_PANELS = 12


class DrawnWave(NamedTuple):
    """`number` chooses its colour. `significant` holds (site, start, end), in seconds."""

    label: str
    number: int
    mean: Mapping[str, Sequence[float]]
    half_width: Mapping[str, Sequence[float]] | None
    significant: Sequence[tuple[str, float, float]] = ()


def clearest_sites(waves: Sequence[DrawnWave], sites: Sequence[str]) -> list[str]:
    """All the sites or, in a large montage, those at which the waves stand out the most from their intervals."""

    def clarity(site: str) -> float:
        sizes = (np.abs(wave.mean[site]) / (np.mean(wave.half_width[site]) if wave.half_width else 1) for wave in waves)
        with np.errstate(all="ignore"):
            return max((float(np.nan_to_num(size).max()) for size in sizes), default=0.0)

    clearest = sorted(sites, key=clarity, reverse=True)[:MOST_PANELS]
    return [site for site in sites if site in clearest]


def sites_in_words(shown: Sequence[str], sites: Sequence[str]) -> str:
    if len(shown) == len(sites):
        return "Every site is shown."
    return f"Of {len(sites)} sites, the {len(shown)} with the clearest response are shown; the tables have all."


def waves_figure(
    times_s: Sequence[float], waves: Sequence[DrawnWave], sites: Sequence[str], unit: str
) -> Figure | None:
    if not waves:
        return None
    columns = min(len(sites), 2 if len(sites) < 5 else 3)
    rows = -(-len(sites) // columns)
    figure, panels = new_figure(3.1 if rows == 1 else 0.5 + 1.7 * rows, rows, columns, sharex=True, sharey=True)
    per_second, time_unit = (1000, "ms") if times_s[-1] - times_s[0] < 2.5 else (1, "s")
    times = per_second * np.array(times_s)
    for axes, site in zip(panels, sites, strict=False):
        axes.set(title=as_label(site), xlim=(times[0], times[-1]))
        axes.axhline(0, color=GREY, linewidth=0.6)
        axes.axvline(0, color=GREY, linewidth=0.6)
        for wave in waves:
            mean, look = np.array(wave.mean[site]), line_style(wave.number)
            if wave.half_width:
                half = np.array(wave.half_width[site])
                axes.fill_between(times, mean - half, mean + half, color=look["color"], alpha=0.15, linewidth=0)
            axes.plot(times, mean, label=as_label(wave.label, LONGEST_LEGEND_LABEL), **look)
            for _, *ends_s in (span for span in wave.significant if span[0] == site):
                ends, heights = per_second * np.array(ends_s), [0.03 * (wave.number + 1)] * 2
                axes.plot(ends, heights, color=look["color"], linewidth=3, transform=axes.get_xaxis_transform())
    for axes in panels[len(sites) :]:
        axes.set_visible(False)
    for axes in panels[::columns]:
        axes.set_ylabel(unit)
    for axes in panels[len(sites) - columns : len(sites)]:
        axes.set_xlabel(f"{time_unit} from the marker")
        axes.tick_params(labelbottom=True)
    return add_legend(figure)
