"""Which sites of a montage count as posterior, and which of them mirror or neighbour each other."""

import re
from collections.abc import Collection, Sequence

from inion.recording.montage import POSITIONS, angle_deg, mirror
from inion.recording.signal import HEADSET_CHANNELS

# The headset's own posterior sites.
POSTERIOR = ("PO3", "PO4", "O1", "Oz", "O2")
# The published method's neighbours. The headset's sites are too sparse for distance alone to give them.
_HEADSET_NEIGHBOURS = {
    "CP5": ("PO3", "CP6"),
    "CP6": ("PO4", "CP5"),
    "PO3": ("O1", "Oz", "PO4", "CP5"),
    "PO4": ("O2", "Oz", "PO3", "CP6"),
    "O1": ("Oz", "PO3"),
    "Oz": ("O1", "O2", "PO3", "PO4"),
    "O2": ("Oz", "PO4"),
}
_MOST_NEIGHBOURS = 4
# Just over two steps of the 10-10 system, which is one of the 10-20.
_FARTHEST_NEIGHBOUR_DEG = 40


def occipital_sites(channels: Sequence[str]) -> tuple[str, ...]:
    """Every site over the visual cortex, or failing that the parietal ones."""
    for row in (r"(?:PO|O|I)(?:z|\d+)", r"P(?:z|\d+)|T[56]"):
        if found := tuple(name for name in channels if re.fullmatch(row, name)):
            return found
    return ()


def posterior_sites(channels: Sequence[str]) -> tuple[str, ...]:
    """The headset's five where a montage has them all, so that results agree between amplifiers."""
    return POSTERIOR if set(POSTERIOR) <= set(channels) else occipital_sites(channels)


def mirror_pairs(sites: Collection[str]) -> list[tuple[str, str]]:
    """Each (left, right) pair among the sites."""
    left = sorted(name for name in sites if name in POSITIONS and POSITIONS[name][0] < 0)
    return [(name, right) for name in left if (right := mirror(name)) and right in sites]


def neighbours(channels: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """For each site that has any, the channels that it should resemble."""
    if set(HEADSET_CHANNELS) <= set(channels):
        return _HEADSET_NEIGHBOURS
    placed = [name for name in channels if name in POSITIONS]
    return {name: near for name in placed if (near := _published(name, placed) or _nearest(name, placed))}


def _published(site: str, placed: list[str]) -> tuple[str, ...]:
    return tuple(other for other in _HEADSET_NEIGHBOURS.get(site, ()) if other in placed)


def _nearest(site: str, placed: list[str]) -> tuple[str, ...]:
    apart = sorted((round(angle_deg(POSITIONS[site], POSITIONS[other]), 6), other) for other in placed)
    near = [other for degrees, other in apart if other != site and degrees <= _FARTHEST_NEIGHBOUR_DEG]
    return tuple(near[:_MOST_NEIGHBOURS])
