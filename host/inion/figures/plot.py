"""A figure as plain values: a grid of panels, each with two axes and a list of marks.

Workflows say what to show in these terms, and never how to draw it. `png.py` draws a plot for a report, and
`to_matplotlib.py` makes a figure of it for a notebook or an SVG file. There are two because importing matplotlib takes
as long as a whole analysis.

Marks are drawn in order, so a background comes first. Places are in the axes' own units, and sizes are in points.
A NaN leaves a break.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Dash = Literal["-", "--", ":"]


@dataclass(frozen=True)
class Line:
    """Points, joined unless `width` is 0. `marker` is one of `style.MARKERS`, and a `label` enters the legend."""

    x: ArrayLike
    y: ArrayLike
    colour: str = "#000000"
    width: float = 1.3
    dash: Dash = "-"
    marker: str = ""
    marker_size: float = 5
    hollow: bool = False
    opacity: float = 1
    label: str = ""
    # Whether `y` runs from 0 at the panel's foot to 1 at its top, whatever the axis shows.
    y_is_share: bool = False


@dataclass(frozen=True)
class Area:
    """The area between two curves."""

    x: ArrayLike
    low: ArrayLike
    high: ArrayLike
    colour: str
    opacity: float = 1


@dataclass(frozen=True)
class Stripes:
    """Spans of x, as (start, end), shaded over the panel's height. Each is wide enough to see, however short."""

    spans: ArrayLike
    colour: str


@dataclass(frozen=True)
class Rules:
    """Lines right across the panel: upright ones at `x`, and level ones at `y`."""

    colour: str
    width: float
    dash: Dash = "-"
    x: ArrayLike = ()
    y: ArrayLike = ()


@dataclass(frozen=True)
class Cells:
    """Coloured rectangles: rows × columns × RGB, with the first row on top. The rows are of one height."""

    colours: NDArray[np.uint8]
    column_edges: ArrayLike
    top: float
    bottom: float


@dataclass(frozen=True)
class Disc:
    x: float
    y: float
    radius: float
    fill: str


@dataclass(frozen=True)
class Caption:
    """Text that is centred on its place."""

    x: float
    y: float
    text: str
    size: float = 10


@dataclass(frozen=True)
class EventName:
    """Text that hangs from the panel's top, turned upright, just right of `x`."""

    x: float
    text: str
    colour: str


Mark = Line | Area | Stripes | Rules | Cells | Disc | Caption | EventName


@dataclass(frozen=True, eq=False)
class Axis:
    """Panels that are given the same Axis share its limits. A limit that is None follows their marks."""

    low: float | None = None
    high: float | None = None
    logarithmic: bool = False
    # Places and their names, in place of round numbers.
    ticks: Sequence[tuple[float, str]] | None = None


@dataclass(frozen=True)
class ColourBar:
    """Explains colours that `style.colour_ramp` made of values from `low` to `high`."""

    label: str
    low: float
    high: float


@dataclass
class Panel:
    x: Axis = field(default_factory=Axis)
    y: Axis = field(default_factory=Axis)
    x_label: str = ""
    y_label: str = ""
    title: str = ""
    marks: list[Mark] = field(default_factory=list)
    # Places of x, and the numbers of the trials that lie there.
    trial_numbers: Sequence[tuple[float, str]] = ()
    colour_bar: ColourBar | None = None
    # A map shows no axes, and a unit is as long across as it is up.
    is_map: bool = False


@dataclass(frozen=True)
class Plot:
    """`heights_in` are those of the rows' panels alone. Titles, numbers and the legend add to them."""

    rows: Sequence[Sequence[Panel]]
    heights_in: Sequence[float]
    width_ratios: Sequence[float] | None = None

    @property
    def panels(self) -> list[Panel]:
        return [panel for row in self.rows for panel in row]

    @property
    def legend(self) -> list[Line]:
        """One line for each label, as the first panel that has any labels has them."""
        for panel in self.panels:
            if labelled := [mark for mark in panel.marks if isinstance(mark, Line) and mark.label]:
                return labelled
        return []

    def shows_x_numbers(self, row: int, column: int) -> bool:
        """Not if the panel right below, with no title between them, has the same axis."""
        below = self.rows[row + 1][column : column + 1] if row + 1 < len(self.rows) else ()
        return not any(panel.x is self.rows[row][column].x and not panel.title for panel in below)

    def shows_y_numbers(self, row: int, column: int) -> bool:
        return column == 0 or self.rows[row][column - 1].y is not self.rows[row][column].y


def one_panel(panel: Panel, height_in: float) -> Plot:
    return Plot([[panel]], [height_in])


def separate_lines(x_ends: ArrayLike, y_ends: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The x and y of one Line that is many straight pieces. Each argument is pieces × (start, end)."""
    x, y = (np.reshape(np.asarray(ends, float), (-1, 2)) for ends in (x_ends, y_ends))
    breaks = np.full((len(x), 1), np.nan)
    return np.hstack([x, breaks]).ravel(), np.hstack([y, breaks]).ravel()
