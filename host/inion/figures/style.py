"""How every figure looks. Colours are Okabe and Ito's, which need no colour vision to tell apart."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from inion.figures.plot import Axis, Panel, Stripes
from inion.recording.sites import printable

BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY, YELLOW = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442",
)  # fmt: skip
REJECTED = "#F0C4A4"
# As matplotlib names them: a circle, a square, a diamond, triangles up and down, a plus, a star and a cross.
MARKERS = "osD^vP*X"
# Narrow enough that its text can still be read on a telephone, and on A4.
WIDTH_IN = 6.0
DOTS_PER_INCH = 130
TEXT_SIZE = 10
SMALL_TEXT_SIZE = 8
# In points. It keeps a second visible in a long recording, where it is narrower than a pixel.
NARROWEST_STRIPE = 1.2
_LINE_COLOURS = (BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY, "#000000")
# Nine even steps along viridis (van der Walt and Smith; CC0), whose lightness rises steadily.
RAMP = ("#440154", "#472D7B", "#3B528B", "#2C728E", "#21918C", "#28AE80", "#5EC962", "#ADDC30", "#FDE725")


def rgb(colours: ArrayLike) -> NDArray[np.uint8]:
    """Colours such as "#0072B2", as colours × RGB."""
    return np.array([list(bytes.fromhex(colour[1:])) for colour in np.ravel(colours)], np.uint8)


def colour_ramp(shares: ArrayLike) -> NDArray[np.uint8]:
    """The RGB of each value from 0 to 1. NaN is white."""
    steps = np.linspace(0, 1, len(RAMP))
    mixed = np.stack([np.interp(np.asarray(shares, float), steps, part) for part in rgb(RAMP).T], axis=-1)
    return np.rint(np.nan_to_num(mixed, nan=255)).astype(np.uint8)


def tint(colour: str, strength: float) -> str:
    """A colour mixed with white: 0 is white, and 1 the colour itself."""
    return "#" + np.rint(255 - strength * (255 - rgb(colour)[0])).astype(np.uint8).tobytes().hex()


def as_label(text: str) -> str:
    """A user's text, short enough for a figure."""
    return printable(text)[:28]


def line_style(number: int) -> dict[str, Any]:
    """For the line of that number. Dashes tell them apart once the colours run out."""
    turn, colour = divmod(number, len(_LINE_COLOURS))
    return {"colour": _LINE_COLOURS[colour], "dash": ("-", "--", ":")[turn % 3]}


def time_scale(duration_s: float) -> tuple[int, str]:
    """The seconds in one unit of a time axis, and the unit's name."""
    return (3600, "h") if duration_s >= 3600 else (60, "min") if duration_s > 900 else (1, "s")


def spectrum_panel(alpha_hz: tuple[float, float], title: str = "") -> Panel:
    alpha = Stripes([alpha_hz], "#EEEEEE")
    return Panel(Axis(1, 45), Axis(logarithmic=True), "Frequency (Hz)", "Power density (µV²/Hz)", title, [alpha])
