"""How every figure looks, and how one is saved. Colours are Okabe and Ito's, which need no colour vision."""

import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from inion.errors import InionError
from inion.recording.sites import printable
from inion.results.description import Chart

BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY, YELLOW = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442",
)  # fmt: skip
GREY, REJECTED = "#888888", "#F0C4A4"
# A circle, a square, a diamond, triangles up and down, a plus, a star and a cross.
MARKERS = "osD^vP*X"
_LINE_COLOURS = (BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY, "#000000")
# Narrow enough that its text can still be read on a telephone, and on A4.
_WIDTH_IN = 6.0
_MOST_LEGEND_COLUMNS, _LEGEND_ROW_IN = 3, 0.25
# The letters that fit across a figure, and those that a legend's line and spacing take from each column.
_LETTERS_ACROSS, _LEGEND_KEY_LETTERS = 78, 8
LONGEST_LEGEND_LABEL = _LETTERS_ACROSS - _LEGEND_KEY_LETTERS
_STYLE = {
    "figure.dpi": 130,
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.use_mathtext": False,
    "lines.linewidth": 1.3,
    # Between two dollar signs matplotlib would read a user's name for a channel or a condition as a formula.
    "text.parse_math": False,
    "svg.hashsalt": "inion",
}
_NO_METADATA = {"png": {"Software": None}, "svg": {"Date": None, "Creator": None}}
# matplotlib's settings are global.
_drawing = threading.RLock()


@contextmanager
def _house_style() -> Iterator[None]:
    """Figures that are made and saved in this block have the same bytes, whatever the user's matplotlib settings."""
    with _drawing, style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # A channel named in another script.
        yield


class NotebookFigure(Figure):
    """Jupyter shows it even when pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        return figure_bytes(self, "png")


def draw(chart: Chart) -> Figure | None:
    with _house_style():
        return chart.draw()


def draw_named(charts: Sequence[Chart], name: str | None) -> Figure:
    """The chart of this name, or with None the first that has something to show."""
    for chart in charts:
        if name in (None, chart.name) and (figure := draw(chart)) is not None:
            return figure
    others = ", ".join(dict.fromkeys(chart.name for chart in charts if chart.name != name))
    raise InionError(f"This result has no figure {name!r}. Try {others}." if name else "This result has no figure.")


def figure_bytes(figure: Figure, file_format: str) -> bytes:
    buffer = io.BytesIO()
    with _house_style():
        figure.savefig(buffer, format=file_format, metadata=_NO_METADATA[file_format])
    return buffer.getvalue()


def new_figure(height_in: float, rows: int = 1, columns: int = 1, **grid: Any) -> tuple[Figure, list[Axes]]:
    """A figure and its axes, row by row. `grid` goes to `Figure.subplots`."""
    figure = NotebookFigure(figsize=(_WIDTH_IN, height_in), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **grid).flat)


def add_legend(figure: Figure) -> Figure:
    """A legend below the figure, which grows to make room for it. Each label is in it once."""
    handles = {}
    for axes in figure.axes:
        found, labels = axes.get_legend_handles_labels()
        handles |= dict(zip(labels, found, strict=True))
    if handles:
        fitting = _LETTERS_ACROSS // (max(map(len, handles)) + _LEGEND_KEY_LETTERS)
        columns = min(max(fitting, 1), _MOST_LEGEND_COLUMNS)
        figure.set_figheight(figure.get_figheight() + _LEGEND_ROW_IN * -(-len(handles) // columns))
        figure.legend(handles.values(), handles, loc="outside lower center", ncols=columns, frameon=False)
    return figure


def as_label(text: str, longest: int = 28) -> str:
    """A user's text, short enough for a figure. matplotlib would leave a name that starts with _ out of a legend."""
    return printable(text).lstrip("_")[:longest]


def line_style(number: int) -> dict[str, Any]:
    """The colour and dashes of the line of that number. Dashes tell lines apart once the colours run out."""
    turn, colour = divmod(number, len(_LINE_COLOURS))
    return {"color": _LINE_COLOURS[colour], "linestyle": ("-", "--", ":")[turn % 3]}


def time_scale(duration_s: float) -> tuple[int, str]:
    """The seconds in one unit of a time axis, and the unit's name."""
    return (3600, "h") if duration_s >= 3600 else (60, "min") if duration_s > 900 else (1, "s")


def shade(axes: Axes, spans: Sequence[Sequence[float]], colour: str) -> None:
    """Upright stripes. Their outline keeps a second visible in a long recording, where it is under a pixel wide."""
    widths = [(start, end - start) for start, end in spans]
    axes.broken_barh(widths, (0, 1), color=colour, linewidth=1.2, transform=axes.get_xaxis_transform(), zorder=0)


def as_spectrum(axes: Axes, alpha_hz: Sequence[float], title: str = "") -> None:
    shade(axes, [alpha_hz], "#EEEEEE")
    axes.set(xlim=(1, 45), yscale="log", xlabel="Frequency (Hz)", ylabel="Power density (µV²/Hz)", title=title)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.yaxis.set_minor_locator(NullLocator())
