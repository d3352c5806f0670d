"""Whether the channels' labels fit their signals.

Electrodes that are near each other correlate more than far ones. The *fit* of a set of labels is the correlation, over
pairs of channels, between how alike two signals are and how near their labelled sites lie. Each channel's own average
is first taken out of both tables, since a reference or a noisy electrode raises or lowers all of a channel's pairs.

Three things are tried in turn: another order in which such files are known to come, an exchange of two labels, and
whether the labels fit at all. A mirror image fits equally well, so none of this can tell left from right.
The thresholds were chosen on part of the public recordings: see docs/evidence/files.md.
"""

from collections.abc import Collection, Sequence

import numpy as np

from inion.notice import Notice
from inion.recording.model import Floats, Recording
from inion.recording.montage import POSITIONS
from inion.recording.signal import HEADSET_CHANNELS
from inion.recording.spans import between

CODE = "channel_order"
# For the labels that a reader gives, the other orders in which such files have come.
KNOWN_ORDERS: dict[tuple[str, ...], dict[str, tuple[str, ...]]] = {
    HEADSET_CHANNELS: {"NeuraDock's earlier order": ("PO4", "O2", "T6", "Oz", "T5", "O1", "PO3")},
}

# Above most blinks and drift, and below most muscle and the mains.
_BAND_HZ = (8.0, 30.0)
_PIECE_S = 2.0
_LEAST_PIECES, _MOST_PIECES = 8, 60
# With fewer, too little is left once each channel's average is out.
_LEAST_CHANNELS = 5
# Correlations that differ by less than this, or by less than three standard errors, say nothing of positions.
_LEAST_PATTERN = 0.02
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
    if len(rows) < _LEAST_CHANNELS or recording.rate_hz <= 2 * _BAND_HZ[1]:
        return None
    rows, correlations = _correlations(recording, rows)
    good = [at for at, row in enumerate(rows) if recording.channels[row] not in (*bad, *recording.bad_channels)]
    good_rows = [rows[at] for at in good]
    pattern = _pattern(correlations[:, good][:, :, good])
    # A known order is one guess, and needs less evidence, so it is also tried with the bad channels in.
    notice = _known_order(recording.channels, good_rows, pattern)
    notice = notice or _known_order(recording.channels, rows, _pattern(correlations))
    if notice or pattern is None:
        return notice
    nearness = _nearness([recording.channels[row] for row in good_rows])
    swap = _two_swapped(recording.channels, good_rows, pattern, nearness)
    return swap or _poor_fit(recording.channels, good_rows, _fit(pattern, nearness))


def _piece_starts(recording: Recording, length: int) -> list[int]:
    """Spread evenly over the recording, and clear of its gaps and the joins between trials."""
    total, trial = recording.data_uv.shape[1], recording.trial_sample_count
    spans = [(start, start + trial) for start in range(0, total, trial)] if trial else between(recording.gaps, total)
    starts = [at for start, stop in spans for at in range(start, stop - length + 1, length)]
    return [starts[at] for at in np.linspace(0, len(starts) - 1, min(len(starts), _MOST_PIECES)).astype(int)]


def _correlations(recording: Recording, rows: list[int]) -> tuple[list[int], Floats]:
    """The rows that have a signal, and their correlations in the band, as pieces × channels × channels."""
    length = min(round(_PIECE_S * recording.rate_hz), recording.trial_sample_count or recording.data_uv.shape[1])
    frequencies_hz = np.fft.rfftfreq(length, 1 / recording.rate_hz)
    in_band = (frequencies_hz >= _BAND_HZ[0]) & (frequencies_hz <= _BAND_HZ[1])
    starts, taper = _piece_starts(recording, length), np.hanning(length)
    if len(starts) < _LEAST_PIECES or not in_band.any():
        return [], np.zeros((0, 0, 0))
    with np.errstate(all="ignore"):
        pieces = (recording.data_uv[rows, start : start + length] for start in starts)
        spectra = np.array([np.fft.rfft((piece - piece[:, :1]) * taper)[:, in_band] for piece in pieces])
        power = (np.abs(spectra) ** 2).sum(axis=2)
    has_signal = np.isfinite(power) & (power > 0)
    live = has_signal.mean(axis=0) > 0.5
    spectra = spectra[has_signal[:, live].all(axis=1)][:, live]
    if len(spectra) < _LEAST_PIECES or not live.any():
        return [], np.zeros((0, 0, 0))
    # Every frequency gets an equal say, so that one rhythm, which has one source, does not decide.
    spectra /= np.maximum(np.median(np.abs(spectra), axis=(0, 1)), np.finfo(float).tiny)
    spectra /= np.linalg.norm(spectra, axis=2, keepdims=True)
    return np.compress(live, rows).tolist(), (spectra @ spectra.conj().swapaxes(1, 2)).real


def _centred(table: Floats) -> Floats:
    """What is left of a table of pairs when the best term for each channel is taken out (U-centring)."""
    count = table.shape[-1]
    is_pair = 1 - np.eye(count)
    sums = (table * is_pair).sum(axis=-1, keepdims=True)
    total = sums.sum(axis=-2, keepdims=True)
    return (table - (sums + sums.swapaxes(-1, -2)) / (count - 2) + total / (count - 1) / (count - 2)) * is_pair


def _pattern(correlations: Floats) -> Floats | None:
    """How much more alike each pair is than its channels' other pairs. None if that is no more than chance."""
    if correlations.shape[1] < _LEAST_CHANNELS:
        return None
    pieces = _centred(correlations)
    pattern = _centred(np.median(correlations, axis=0))
    standard_error = np.sqrt(pieces.var(axis=0).mean() / len(pieces))
    return pattern if pattern.std() > max(_LEAST_PATTERN, 3 * standard_error) else None


def _nearness(sites: Sequence[str]) -> Floats:
    positions = np.array([POSITIONS[site] for site in sites])
    return _centred(-np.arccos(np.clip(positions @ positions.T, -1, 1)))


def _fit(pattern: Floats, nearness: Floats) -> float:
    return float((pattern * nearness).sum() / max(np.linalg.norm(pattern) * np.linalg.norm(nearness), 1e-12))


def _known_order(channels: tuple[str, ...], rows: list[int], pattern: Floats | None) -> Notice | None:
    if pattern is None:
        return None
    for title, order in KNOWN_ORDERS.get(channels, {}).items():
        fit, other_fit = (_fit(pattern, _nearness([names[row] for row in rows])) for names in (channels, order))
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
