"""Whether the channels' labels fit their signals, by the measure in `inion.recording.site_fit`.

Three things are tried in turn: another order in which such files are known to come, an exchange of two labels, and
whether the labels fit at all. A mirror image fits equally well, so none of this can tell left from right.
The thresholds were chosen on part of the public recordings: see docs/evidence/files.md.
"""

from collections.abc import Collection

import numpy as np

from inion.notice import Notice
from inion.recording.model import Floats, Recording
from inion.recording.montage import POSITIONS
from inion.recording.neuradock_order import ORDERS
from inion.recording.signal import HEADSET_CHANNELS
from inion.recording.site_fit import BAND_HZ, LEAST_CHANNELS, band_correlations, fit_of, likeness_pattern, site_nearness

CODE = "channel_order"
# For the labels that a reader gives, the other orders in which such files have come.
KNOWN_ORDERS: dict[tuple[str, ...], dict[str, tuple[str, ...]]] = {
    HEADSET_CHANNELS: {"NeuraDock's earlier order": ORDERS["earlier"]},
}

_KNOWN_ORDER_FIT, _KNOWN_ORDER_GAIN = 0.5, 0.3
_SWAP_FIT, _SWAP_GAIN = 0.75, 0.15
# An exchange must also shrink what the labels leave unexplained, 1 - fit, by this factor.
_SWAP_SHRINK = 2.5
# True labels on the headset's seven close sites have fitted as poorly as 0.31.
_POOR_FIT, _LEAST_CHANNELS_FOR_POOR_FIT = 0.15, 7
_CAVEAT = "This is an inference from the signals, and it cannot tell left from right."


def check_channel_order(recording: Recording, bad: Collection[str] = ()) -> Notice | None:
    """A notice if the channels' correlations contradict their labels. None if they do not, or if too little is known.

    `bad` names channels to leave out. At most two minutes of the recording are looked at, however long it is.

    >>> notice = check_channel_order(inion.read("S01_rest_1.txt"), bad=["CP5"])
    """
    rows = [at for at, name in enumerate(recording.channels) if name in POSITIONS]
    if len(rows) < LEAST_CHANNELS or recording.rate_hz <= 2 * BAND_HZ[1]:
        return None
    rows, correlations = band_correlations(recording, rows)
    good = [at for at, row in enumerate(rows) if recording.channels[row] not in (*bad, *recording.bad_channels)]
    good_rows = [rows[at] for at in good]
    pattern = likeness_pattern(correlations.take(good, axis=1).take(good, axis=2))
    notice = _known_order(recording.channels, good_rows, pattern)
    if not notice and recording.channels in KNOWN_ORDERS:
        # A known order is one guess, and needs less evidence, so it is also tried with the bad channels in.
        notice = _known_order(recording.channels, rows, likeness_pattern(correlations))
    if notice or pattern is None:
        return notice
    nearness = site_nearness([recording.channels[row] for row in good_rows])
    swap = _two_swapped(recording.channels, good_rows, pattern, nearness)
    return swap or _poor_fit(recording.channels, good_rows, fit_of(pattern, nearness))


def _known_order(channels: tuple[str, ...], rows: list[int], pattern: Floats | None) -> Notice | None:
    if pattern is None:
        return None
    for title, order in KNOWN_ORDERS.get(channels, {}).items():
        fit, other_fit = (fit_of(pattern, site_nearness([names[row] for row in rows])) for names in (channels, order))
        if other_fit >= max(_KNOWN_ORDER_FIT, fit + _KNOWN_ORDER_GAIN):
            finding = (
                f"The channels' correlations do not fit their labels ({fit:.2f}, where 1 is a perfect fit). They fit "
                f"{title}, {', '.join(order)} ({other_fit:.2f}). {_CAVEAT}"
            )
            moved = tuple(name for name, other in zip(channels, order, strict=True) if name != other)
            remedy = f"check which electrode each column is, and if so pass --channels {','.join(order)}"
            return Notice(CODE, finding, moved, "the file's columns are in another order than was assumed", remedy)
    return None


def _two_swapped(channels: tuple[str, ...], rows: list[int], pattern: Floats, nearness: Floats) -> Notice | None:
    """Each exchange is judged on the pairs that it touches, which are a small part of all in a large cap."""

    def of_both(own: Floats) -> Floats:
        return own[:, None] + own[None, :]

    products = pattern @ nearness
    sizes = np.sqrt(of_both((pattern**2).sum(axis=1)) * of_both((nearness**2).sum(axis=1))) + 1e-12
    before = of_both(np.diag(products)) / sizes
    after = (products + products.T + 2 * pattern * nearness) / sizes
    gains = after - before
    plausible = (after >= _SWAP_FIT) & (gains >= _SWAP_GAIN) & (1 - before >= _SWAP_SHRINK * (1 - after))
    if not plausible.any():
        return None
    best = np.unravel_index(np.where(plausible, gains * sizes, 0).argmax(), gains.shape)
    first, second = (channels[rows[at]] for at in sorted(best))
    exchanged = {first: second, second: first}
    if len(channels) <= 2 * len(HEADSET_CHANNELS) and all(name in POSITIONS for name in channels):
        argument = ",".join(exchanged.get(name, name) for name in channels)
    else:
        argument = f"{first}={second},{second}={first}"
    finding = (
        f"The correlations of {first} and {second} with the other channels fit their labels poorly "
        f"({before[best]:.2f}, where 1 is a perfect fit), and fit well if the two are exchanged ({after[best]:.2f}). "
        f"{_CAVEAT}"
    )
    remedy = f"check the two leads, and if they were exchanged pass --channels {argument}"
    return Notice(CODE, finding, (first, second), "two leads are in each other's sockets", remedy)


def _poor_fit(channels: tuple[str, ...], rows: list[int], fit: float) -> Notice | None:
    if len(rows) < _LEAST_CHANNELS_FOR_POOR_FIT or fit >= _POOR_FIT:
        return None
    finding = (
        f"The channels' correlations do not fit their labels ({fit:.2f}, where 1 is a perfect fit), and no known "
        "order or exchange of two leads explains it."
    )
    cause = "the leads or columns are in another order, or something other than the scalp links the channels"
    remedy = "check which electrode each column is, and name them in order with --channels"
    return Notice(CODE, finding, tuple(channels[row] for row in rows), cause, remedy)
