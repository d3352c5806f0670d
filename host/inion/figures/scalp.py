"""A value at each site, on the head seen from above."""

from collections.abc import Collection, Mapping

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from inion.figures.style import VERMILION, new_figure
from inion.recording.model import Floats
from inion.recording.montage import POSITIONS, seen_from_above
from inion.results.description import shown

# With fewer sites than this, a map between them would be mostly invention.
LEAST_MAPPED_SITES = 16
_MOST_NUMBERED_SITES = 21


def scalp_figure(
    values: Mapping[str, float], title: str, bad: Collection[str] = (), *, is_signed: bool = False
) -> Figure | None:
    """Each site as a disc, over a map of the scalp if there are enough. A value of NaN leaves its site blank."""
    names = [name for name in values if name in POSITIONS]
    if len(names) < 3:
        return None
    places, numbers = np.array([seen_from_above(name) for name in names]), np.array([values[name] for name in names])
    known = np.isfinite(numbers)
    # The view is of the part of the head that has sensors, so that their figures can be read.
    (left, bottom), (right, top) = places.min(axis=0) - 0.25, places.max(axis=0) + 0.25
    top = max(top, 1.15) if top > 0.8 else top
    figure, (axes,) = new_figure(0.5 + min(4.8, 5.6 * (top - bottom) / max(right - left, 1.7)))
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", title=title)
    axes.axis("off")
    axes.add_patch(Circle((0, 0), 1, fill=False, linewidth=1.5))
    axes.plot([-0.12, 0, 0.12], [0.99, 1.12, 0.99], color="black")
    axes.text(left + 0.03, bottom + 0.03, "L")
    axes.text(right - 0.07, bottom + 0.03, "R")

    reach = float(np.abs(numbers[known]).max(initial=1e-9))
    # Only the paler part of each scale is used, so that black text can be read on it.
    scale, colours = (CenteredNorm(0, 1.4 * reach), "RdBu_r") if is_signed else (Normalize(0, 1.6 * reach), "Blues")
    if len(np.unique(places[known], axis=0)) >= LEAST_MAPPED_SITES:
        _add_map(axes, places[known], numbers[known], scale, colours)
    apart = np.hypot(*(places[:, None] - places).T)
    radius, are_few = min(0.16, 0.45 * apart[apart > 0].min(initial=1)), len(names) <= _MOST_NUMBERED_SITES
    for name, (x, y), value in zip(names, places, numbers.tolist(), strict=True):
        ring = (
            {"edgecolor": VERMILION, "linewidth": 2.5, "linestyle": "--"} if name in bad else {"edgecolor": "#333333"}
        )
        fill = colormaps[colours](scale(value)) if np.isfinite(value) else "white"
        axes.add_patch(Circle((x, y), radius, facecolor=fill, zorder=2, **ring))
        label = f"{name}\n{shown(value)}" if are_few and np.isfinite(value) else name
        axes.text(x, y, label, ha="center", va="center", fontsize=min(9, 70 * radius) if are_few else 6)
    return figure


def _add_map(axes: Axes, places: Floats, values: Floats, scale: Normalize, colours: str) -> None:
    from scipy.interpolate import griddata

    across = np.linspace(-1.2, 1.2, 120)
    mapped = griddata(places, values, tuple(np.meshgrid(across, across)), "cubic")
    image = axes.imshow(mapped, colours, scale, origin="lower", extent=(-1.2, 1.2, -1.2, 1.2))
    axes.figure.colorbar(image, ax=axes, shrink=0.6)
