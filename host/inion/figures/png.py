"""A plot as a PNG file. This lays out the panels, their numbers and the legend; `painting.py` fills the panels."""

import io
import math
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageDraw

from inion.figures.lettering import PIXELS_A_POINT, size_to_fit, text_height, text_width, write
from inion.figures.painting import AxisMap, paint
from inion.figures.plot import Axis, ColourBar, Line, Panel, Plot
from inion.figures.scales import Ticks, limits, ticks
from inion.figures.style import DOTS_PER_INCH, SMALL_TEXT_SIZE, TEXT_SIZE, WIDTH_IN, colour_ramp

# All in pixels.
_WIDTH = round(WIDTH_IN * DOTS_PER_INCH)
_GAP = 6
_TICK = 6
_BAR = 16
_KEY = 36
_RIGHT_MARGIN = 22
# It puts a tick at an axis's low end on the frame, which lies just outside the panel.
_NUDGE = 0.01
# The least room for each number along an axis.
_X_SPACING, _Y_SPACING = 62, 36


@dataclass
class _Frame:
    """A panel, with its numbers chosen and the room that they need around it."""

    panel: Panel
    x_ends: tuple[float, float]
    y_ends: tuple[float, float]
    height: int
    shows_x_numbers: bool
    shows_y_numbers: bool
    width: int = 0

    @property
    def x_ticks(self) -> Ticks:
        return [] if self.panel.is_map else ticks(self.panel.x, self.x_ends, self.width // _X_SPACING)

    @property
    def y_ticks(self) -> Ticks:
        return [] if self.panel.is_map else ticks(self.panel.y, self.y_ends, self.height // _Y_SPACING)

    @property
    def y_text_size(self) -> float:
        """Smaller, where the names of many channels would run into each other."""
        return min(TEXT_SIZE, 0.95 * self.height / max(1, len(self.y_ticks)) / PIXELS_A_POINT)

    @property
    def turns_x_names(self) -> bool:
        room = self.width / max(1, len(self.x_ticks))
        return self.panel.x.ticks is not None and _widest(self.x_ticks) + _GAP > room

    @property
    def y_numbers_width(self) -> float:
        return _TICK + _GAP + _widest(self.y_ticks, self.y_text_size) * self.shows_y_numbers

    @property
    def x_numbers_height(self) -> float:
        return _TICK + 2 + (_widest(self.x_ticks) if self.turns_x_names else text_height()) * self.shows_x_numbers

    @property
    def left(self) -> float:
        return _GAP + (text_height() + _GAP) * bool(self.panel.y_label) + self.y_numbers_width

    @property
    def right(self) -> float:
        if bar := self.panel.colour_bar:
            return 4 * _GAP + _BAR + _TICK + _widest(_bar_ticks(bar, self.height)) + text_height()
        return _RIGHT_MARGIN

    @property
    def trials_height(self) -> int:
        return 2 * text_height(SMALL_TEXT_SIZE) * bool(self.panel.trial_numbers)

    @property
    def top(self) -> float:
        return 2 * _GAP + text_height() * bool(self.panel.title) + self.trials_height

    @property
    def bottom(self) -> float:
        return self.x_numbers_height + (text_height() + _GAP) * bool(self.panel.x_label)


def _widest(named: Ticks, size: float = TEXT_SIZE) -> float:
    return max((text_width(name, size) for _, name in named), default=0)


def _bar_ticks(bar: ColourBar, height: int) -> Ticks:
    return ticks(Axis(), (bar.low, bar.high), height // _Y_SPACING)


def png_bytes(plot: Plot) -> bytes:
    frames = _frames(plot)
    lefts = _share_the_width(plot, frames)
    tops, height = [], 0.0
    for row in frames:
        tops.append(round(height + max(frame.top for frame in row)))
        height = tops[-1] + row[0].height + max(frame.bottom for frame in row)
    legend = _legend_rows(plot.legend)
    legend_top = height + _GAP

    image = Image.new("RGB", (_WIDTH, round(legend_top + len(legend) * (text_height() + _GAP))), "white")
    for row, top in zip(frames, tops, strict=True):
        for frame, left in zip(row, lefts, strict=False):
            _draw_panel(image, frame, left, top)
    for number, lines in enumerate(legend):
        _draw_legend_row(image, lines, round(legend_top + number * (text_height() + _GAP)))
    buffer = io.BytesIO()
    image.save(buffer, "png", compress_level=4)
    return buffer.getvalue()


def _frames(plot: Plot) -> list[list[_Frame]]:
    ends = {axis: limits(plot, axis) for axis in {axis for panel in plot.panels for axis in (panel.x, panel.y)}}
    frames = []
    for row, (panels, height_in) in enumerate(zip(plot.rows, plot.heights_in, strict=True)):
        height = round(height_in * DOTS_PER_INCH)
        frames.append([])
        for column, panel in enumerate(panels):
            numbers = plot.shows_x_numbers(row, column), plot.shows_y_numbers(row, column)
            frames[-1].append(_Frame(panel, ends[panel.x], ends[panel.y], height, *numbers))
    return frames


def _share_the_width(plot: Plot, frames: list[list[_Frame]]) -> list[int]:
    """Give each frame its width, and return each column's left edge. The last row may be short."""
    columns = [[row[at] for row in frames if at < len(row)] for at in range(len(frames[0]))]
    margins = [(max(frame.left for frame in column), max(frame.right for frame in column)) for column in columns]
    ratios = np.array(plot.width_ratios or [1] * len(columns))
    widths = np.maximum(1, (_WIDTH - np.sum(margins)) * ratios / ratios.sum())
    lefts, edge = [], 0.0
    for column, (left, right), width in zip(columns, margins, widths, strict=True):
        lefts.append(round(edge + left))
        edge += left + width + right
        for frame in column:
            frame.width = round(width)
    return lefts


def _draw_panel(image: Image.Image, frame: _Frame, left: int, top: int) -> None:
    panel, width, height = frame.panel, frame.width, frame.height
    middle = left + width / 2
    title_size = size_to_fit(panel.title, 2 * min(middle, _WIDTH - middle, width / 2 + 2 * _RIGHT_MARGIN))
    write(image, panel.title, (middle, top - frame.trials_height - _GAP), (0.5, 1), title_size)
    x, y = AxisMap(panel.x, frame.x_ends), AxisMap(panel.y, frame.y_ends)
    if panel.is_map:
        extent = np.array([np.ptp(frame.x_ends), np.ptp(frame.y_ends)])
        map_width, map_height = np.rint(extent * min(np.array([width, height]) / extent)).astype(int).tolist()
        corner = left + (width - map_width) // 2, top + (height - map_height) // 2
        image.paste(paint(panel.marks, (map_width, map_height), x, y), corner)
        return

    image.paste(paint(panel.marks, (width, height), x, y), (left, top))
    pen, bottom = ImageDraw.Draw(image), top + height
    pen.line([(left - 1, top), (left - 1, bottom), (left + width, bottom)], "black")
    turned = frame.turns_x_names
    for place, name in frame.x_ticks:
        across = left + math.floor(x(place)[0] * width - _NUDGE)
        pen.line([(across, bottom), (across, bottom + _TICK)], "black")
        if frame.shows_x_numbers:
            write(image, name, (across, bottom + _TICK + 2), (0.5, 0), upright=turned)
    size = frame.y_text_size
    for place, name in frame.y_ticks:
        down = top + math.floor((1 - y(place)[0]) * height + _NUDGE)
        pen.line([(left - 1 - _TICK, down), (left - 1, down)], "black")
        if frame.shows_y_numbers:
            write(image, name, (left - _TICK - _GAP + 1, down), (1, 0.5), size)

    write(image, panel.x_label, (middle, bottom + frame.x_numbers_height + _GAP / 2), (0.5, 0))
    label_place = left - frame.y_numbers_width - _GAP, top + height / 2
    write(image, panel.y_label, label_place, (1, 0.5), size_to_fit(panel.y_label, height + 2 * _GAP), upright=True)
    for place, name in panel.trial_numbers:
        write(image, name, (left + x(place)[0] * width, top), (0.5, 1), SMALL_TEXT_SIZE)
    if panel.trial_numbers:
        write(image, "Trial", (middle, top - frame.trials_height), (0.5, 0), SMALL_TEXT_SIZE)
    if panel.colour_bar:
        _draw_colour_bar(image, panel.colour_bar, left + width + 2 * _GAP, top, height)


def _draw_colour_bar(image: Image.Image, bar: ColourBar, left: int, top: int, height: int) -> None:
    shares = np.linspace(1, 0, height)[:, None].repeat(_BAR, axis=1)
    image.paste(Image.fromarray(colour_ramp(shares)), (left, top))
    pen, right, numbers = ImageDraw.Draw(image), left + _BAR, _bar_ticks(bar, height)
    for place, name in numbers:
        down = top + round((bar.high - place) / (bar.high - bar.low) * (height - 1))
        pen.line([(right, down), (right + _TICK, down)], "black")
        write(image, name, (right + _TICK + 3, down), (0, 0.5))
    write(image, bar.label, (right + _TICK + _GAP + _widest(numbers), top + height / 2), (0, 0.5), upright=True)


def _entry_width(line: Line) -> float:
    return _KEY + text_width(line.label) + 4 * _GAP


def _legend_rows(lines: list[Line]) -> list[list[Line]]:
    rows: list[list[Line]] = []
    for line in lines:
        if not rows or sum(map(_entry_width, [*rows[-1], line])) > _WIDTH:
            rows.append([])
        rows[-1].append(line)
    return rows


def _draw_legend_row(image: Image.Image, lines: list[Line], top: int) -> None:
    left = (_WIDTH - sum(map(_entry_width, lines))) / 2 + _GAP
    unit = AxisMap(Axis(), (0, 1))
    for line in lines:
        key = replace(line, x=[0, 1], y=[0.5, 0.5], marker="", y_is_share=False)
        marker = replace(line, x=0.6, y=0.5, width=0, marker_size=max(5, line.marker_size), y_is_share=False)
        image.paste(paint([key, marker], (_KEY, text_height()), unit, unit), (round(left), top))
        write(image, line.label, (left + _KEY + _GAP, top), (0, 0))
        left += _entry_width(line)
