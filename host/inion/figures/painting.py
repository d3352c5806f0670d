"""A panel's marks as pixels. Pillow draws hard edges, so they are drawn three times as large and then reduced."""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from inion.figures.lettering import PIXELS_A_POINT, text_height, write
from inion.figures.plot import Area, Axis, Caption, Cells, Disc, EventName, Line, Mark, Rules, Stripes
from inion.figures.scales import linear
from inion.figures.style import NARROWEST_STRIPE, SMALL_TEXT_SIZE, rgb
from inion.recording.model import Floats
from inion.recording.spans import runs

_ZOOM = 3
_DOTS_A_POINT = PIXELS_A_POINT * _ZOOM
# The lengths of a dash and of the space after it, in line widths.
_DASHES = {"--": (3.7, 1.6), ":": (1.0, 1.65)}
# Pillow's coordinates are 32-bit, so a place far outside the panel is brought in to this many panels away.
_FARTHEST = 100


def _polygon(radii: list[float], corners: int, turn_degrees: float) -> Floats:
    angles = np.radians(turn_degrees + 360 * np.arange(corners) / corners)
    return np.column_stack([np.sin(angles), -np.cos(angles)]) * np.resize(radii, corners)[:, None] / 2


_PLUS = np.array([(-1, -3), (1, -3), (1, -1), (3, -1), (3, 1), (1, 1), (1, 3), (-1, 3), (-1, 1), (-3, 1), (-3, -1),
                  (-1, -1)]) / 6  # fmt: skip
# The outline of each marker, at a size of 1.
_MARKERS = {
    "o": _polygon([1], 16, 0),
    "s": _polygon([1.35], 4, 45),
    "D": _polygon([1.35], 4, 0),
    "^": _polygon([1.3], 3, 0),
    "v": _polygon([1.3], 3, 180),
    "P": 1.15 * _PLUS,
    "*": _polygon([1.35, 0.55], 10, 0),
    "X": 0.85 * _PLUS @ [[1, 1], [-1, 1]],
}


class AxisMap:
    """Turns an axis's values into shares of its length: 0 at its low end, and 1 at its high end."""

    def __init__(self, axis: Axis, ends: tuple[float, float]) -> None:
        self._axis = axis
        self._low, self._high = linear(axis, ends)

    def __call__(self, values: ArrayLike) -> Floats:
        return np.clip((linear(self._axis, values) - self._low) / (self._high - self._low), -_FARTHEST, _FARTHEST)


def paint(marks: list[Mark], size: tuple[int, int], x: AxisMap, y: AxisMap) -> Image.Image:
    """An image of that many pixels, which cuts off whatever lies outside the axes."""
    canvas = _Canvas(size, x, y)
    for mark in marks:
        canvas.add(mark)
    image = canvas.image.reduce(_ZOOM)
    # FreeType smooths text by itself, and best at its final size.
    for mark in marks:
        if isinstance(mark, Caption):
            lines = mark.text.splitlines()
            for number, text in enumerate(lines):
                down = (number - (len(lines) - 1) / 2) * 0.95 * text_height(mark.size)
                write(image, text, (x(mark.x)[0] * size[0], (1 - y(mark.y)[0]) * size[1] + down), size=mark.size)
        elif isinstance(mark, EventName):
            place = x(mark.x)[0] * size[0] + 1, 3
            write(image, mark.text, place, (0, 0), SMALL_TEXT_SIZE, mark.colour, upright=True)
    return image


def _ink(colour: str, opacity: float = 1) -> tuple[int, ...]:
    return (*rgb(colour)[0].tolist(), round(255 * opacity))


def _dashes(points: Floats, dash_length: float, space_length: float) -> list[Floats]:
    along = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(points, axis=0).T))])
    pieces = []
    for start in np.arange(0, along[-1], dash_length + space_length):
        end = min(start + dash_length, along[-1])
        first, last = np.searchsorted(along, [start, end])
        stops = np.concatenate([[start], along[first:last], [end]])
        pieces.append(np.column_stack([np.interp(stops, along, part) for part in points.T]))
    return pieces


class _Canvas:
    def __init__(self, size: tuple[int, int], x: AxisMap, y: AxisMap) -> None:
        self.image = Image.new("RGB", (size[0] * _ZOOM, size[1] * _ZOOM), "white")
        self._pen = ImageDraw.Draw(self.image, "RGBA")
        self._x, self._y = x, y

    def _across(self, x: ArrayLike) -> Floats:
        return self._x(x) * self.image.width

    def _down(self, y: ArrayLike) -> Floats:
        return (1 - self._y(y)) * self.image.height

    def add(self, mark: Mark) -> None:
        match mark:
            case Line():
                self._line(mark)
            case Area():
                self._area(mark)
            case Stripes():
                self._stripes(mark)
            case Rules():
                self._rules(mark)
            case Cells():
                self._cells(mark)
            case Disc(x, y, radius, fill):
                across, down = self._across([x - radius, x + radius]), self._down([y + radius, y - radius])
                self._pen.ellipse((across[0], down[0], across[1], down[1]), fill)

    def _stroke(self, points: Floats, ink: tuple[int, ...], width: float, dash: str) -> None:
        dots = width * _DOTS_A_POINT
        pieces = _dashes(points, *(dots * length for length in _DASHES[dash])) if dash in _DASHES else [points]
        for piece in pieces:
            self._pen.line(piece.ravel().tolist(), ink, max(1, round(dots)))

    def _line(self, line: Line) -> None:
        down = (1 - np.atleast_1d(line.y)) * self.image.height if line.y_is_share else self._down(line.y)
        across = self._across(line.x)
        points, known = np.column_stack([across, down]), ~np.isnan(across + down)
        ink = _ink(line.colour, line.opacity)
        if line.width:
            for start, stop in runs(known):
                self._stroke(points[start:stop], ink, line.width, line.dash)
        if line.marker:
            outline = _MARKERS[line.marker] * (line.marker_size + 0.5) * _DOTS_A_POINT
            closed = np.vstack([outline, outline[:1]])
            # A long recording has many markers on each pixel, and one of them is enough.
            for centre in dict.fromkeys(map(tuple, np.rint(points[known]).tolist())):
                if line.hollow:
                    self._stroke(closed + centre, ink, 0.8, "-")
                else:
                    self._pen.polygon((outline + centre).ravel().tolist(), ink)

    def _area(self, area: Area) -> None:
        across, lower, upper = self._across(area.x), self._down(area.low), self._down(area.high)
        for start, stop in runs(~np.isnan(across + lower + upper)):
            there = np.column_stack([across[start:stop], upper[start:stop]])
            back = np.column_stack([across[start:stop], lower[start:stop]])[::-1]
            outline = np.vstack([there, back])
            if len(there) > 1:
                self._pen.polygon(outline.ravel().tolist(), _ink(area.colour, area.opacity))
            if area.opacity == 1:  # The edge keeps it visible where its curves meet.
                self._stroke(outline, _ink(area.colour), 0.4, "-")

    def _stripes(self, stripes: Stripes) -> None:
        edges = self._across(np.ravel(stripes.spans)).reshape(-1, 2)
        widening = np.maximum(0, NARROWEST_STRIPE * _DOTS_A_POINT - np.diff(edges)) / 2
        for left, right in np.rint(edges + widening * [-1, 1]).tolist():
            self._pen.rectangle((left, 0, right - 1, self.image.height), stripes.colour)

    def _rules(self, rules: Rules) -> None:
        (width, height), ink = self.image.size, _ink(rules.colour)
        upright = [[(x, 0), (x, height)] for x in self._across(rules.x)]
        level = [[(0, y), (width, y)] for y in self._down(rules.y)]
        for ends in np.array(upright + level, float):
            if not np.isnan(ends).any():
                self._stroke(ends, ink, rules.width, rules.dash)

    def _cells(self, cells: Cells) -> None:
        edges = np.rint(self._across(cells.column_edges)).astype(int)
        top, bottom = np.rint(self._down([cells.top, cells.bottom])).astype(int).tolist()
        strip = np.repeat(cells.colours, np.diff(edges), axis=1)
        if strip.size and bottom > top:
            stretched = Image.fromarray(strip).resize((strip.shape[1], bottom - top), Image.Resampling.NEAREST)
            self.image.paste(stretched, (int(edges[0]), top))
