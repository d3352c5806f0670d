"""A plot as a matplotlib figure, which a notebook can show and change, and as an SVG file."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle
from matplotlib.ticker import FuncFormatter, NullLocator

from inion.figures.plot import Area, Caption, Cells, Disc, EventName, Line, Mark, Panel, Plot, Rules, Stripes
from inion.figures.scales import limits
from inion.figures.style import DOTS_PER_INCH, NARROWEST_STRIPE, RAMP, SMALL_TEXT_SIZE, TEXT_SIZE, WIDTH_IN

_STYLE = {
    "font.size": TEXT_SIZE,
    "axes.titlesize": TEXT_SIZE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.use_mathtext": False,
    # Between two dollar signs matplotlib would read a user's name for a channel or a condition as a formula.
    "text.parse_math": False,
    "svg.hashsalt": "inion",
}
# What the numbers and labels of a figure, those of each row, and a row of the legend take.
_MARGINS_IN, _ROW_MARGINS_IN, _LEGEND_ROW_IN = 0.35, 0.45, 0.25
_LEGEND_COLUMNS = 3
# More names than this on an x axis are turned.
_MOST_LEVEL_NAMES = 3
# matplotlib's settings are global.
_drawing = threading.RLock()


@contextmanager
def _house_style() -> Iterator[None]:
    """Figures that are made and saved in this block have the same bytes, whatever the user's matplotlib settings."""
    with _drawing, style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # A channel named in another script.
        yield


def _saved(figure: Figure, file_format: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    with _house_style():
        figure.savefig(buffer, format=file_format, **options)
    return buffer.getvalue()


class NotebookFigure(Figure):
    """Jupyter shows it even when pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        return _saved(self, "png")


def svg_bytes(plot: Plot) -> bytes:
    return _saved(to_figure(plot), "svg", metadata={"Date": None, "Creator": None})


def to_figure(plot: Plot) -> Figure:
    legend = plot.legend
    height_in = sum(plot.heights_in) + _MARGINS_IN + _ROW_MARGINS_IN * len(plot.rows)
    height_in += _LEGEND_ROW_IN * -(-len(legend) // _LEGEND_COLUMNS)
    with _house_style():
        figure = NotebookFigure(figsize=(WIDTH_IN, height_in), dpi=DOTS_PER_INCH, layout="constrained")
        shape = len(plot.rows), len(plot.rows[0])
        grid = figure.add_gridspec(*shape, height_ratios=plot.heights_in, width_ratios=plot.width_ratios)
        for row, panels in enumerate(plot.rows):
            for column, panel in enumerate(panels):
                axes = figure.add_subplot(grid[row, column])
                _fill(axes, panel)
                axes.set(xlim=limits(plot, panel.x), ylim=limits(plot, panel.y))
                axes.tick_params(labelbottom=plot.shows_x_numbers(row, column))
                axes.tick_params(labelleft=plot.shows_y_numbers(row, column))
                if panel.y.ticks:
                    axes.tick_params("y", labelsize=min(TEXT_SIZE, 68 * plot.heights_in[row] / len(panel.y.ticks)))
                if bar := panel.colour_bar:
                    ramp = ScalarMappable(Normalize(bar.low, bar.high), LinearSegmentedColormap.from_list("", RAMP))
                    figure.colorbar(ramp, ax=axes, label=bar.label, pad=0.01)
        if legend:
            keys = [Line2D([], [], **_look(replace(line, marker_size=max(5, line.marker_size)))) for line in legend]
            # matplotlib would drop a name that starts with an underscore.
            names = [line.label.lstrip("_") for line in legend]
            figure.legend(keys, names, loc="outside lower center", ncols=_LEGEND_COLUMNS, frameon=False)
    return figure


def _fill(axes: Axes, panel: Panel) -> None:
    for order, mark in enumerate(panel.marks):
        # The frame and its ticks lie at 2.5.
        _add(axes, mark, zorder=1 + order / len(panel.marks))
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label, title=panel.title)
    if panel.y.logarithmic:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.yaxis.set_minor_locator(NullLocator())
    if panel.x.ticks:
        rotation = 45 * (len(panel.x.ticks) > _MOST_LEVEL_NAMES)
        axes.set_xticks(*zip(*panel.x.ticks, strict=True), rotation=rotation)
    if panel.y.ticks:
        axes.set_yticks(*zip(*panel.y.ticks, strict=True))
    if panel.trial_numbers:
        top = axes.secondary_xaxis("top")
        top.set_xticks(*zip(*panel.trial_numbers, strict=True))
        top.tick_params(length=0, labelsize=SMALL_TEXT_SIZE)
        top.set_xlabel("Trial", fontsize=SMALL_TEXT_SIZE)
    if panel.is_map:
        axes.set_aspect("equal")
        axes.axis("off")


def _look(line: Line) -> dict[str, Any]:
    return {
        "color": line.colour,
        "lw": line.width,
        "ls": line.dash if line.width else "",
        "marker": line.marker,
        "ms": line.marker_size,
        "mfc": "none" if line.hollow else line.colour,
        "alpha": line.opacity,
    }


def _add(axes: Axes, mark: Mark, zorder: float) -> None:
    # Places with x in the axis's units and y as a share of the panel, and the other way round.
    upright, level = axes.get_xaxis_transform(), axes.get_yaxis_transform()
    match mark:
        case Line():
            transform = upright if mark.y_is_share else axes.transData
            axes.plot(mark.x, mark.y, label=mark.label, transform=transform, zorder=zorder, **_look(mark))
        case Area(x, low, high, colour, opacity):
            axes.fill_between(x, low, high, color=colour, alpha=opacity, lw=0.3, zorder=zorder)
        case Stripes(spans, colour):
            widths = [(start, end - start) for start, end in np.reshape(spans, (-1, 2))]
            axes.broken_barh(widths, (0, 1), color=colour, lw=NARROWEST_STRIPE, transform=upright, zorder=zorder)
        case Rules(colour, width, dash, x, y):
            axes.vlines(x, 0, 1, colour, lw=width, ls=dash, transform=upright, zorder=zorder)
            axes.hlines(y, 0, 1, colour, lw=width, ls=dash, transform=level, zorder=zorder)
        case Cells(colours, column_edges, top, bottom):
            row_edges = np.linspace(top, bottom, len(colours) + 1)
            axes.pcolormesh(column_edges, row_edges, colours, rasterized=True, zorder=zorder)
        case Disc(x, y, radius, fill):
            axes.add_patch(Circle((x, y), radius, facecolor=fill, zorder=zorder))
        case Caption(x, y, text, size):
            axes.text(x, y, text, ha="center", va="center", fontsize=size)
        case EventName(x, text, colour):
            look = {"rotation": 90, "ha": "left", "va": "top", "fontsize": SMALL_TEXT_SIZE, "color": colour}
            axes.annotate(text, (x, 0.98), (2, 0), upright, "offset points", clip_on=True, **look)
