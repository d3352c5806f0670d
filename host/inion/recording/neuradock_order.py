"""Which electrode each of NeuraDock's seven columns is. Its files do not say, and its documents give three orders."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from inion.errors import InionError
from inion.recording.events import Assumption
from inion.recording.model import Recording
from inion.recording.signal import HEADSET_CHANNELS
from inion.recording.site_fit import band_correlations, fit_of, likeness_pattern, site_nearness

# From its current documents and the paper, from its earlier README and examples, and from its user manual.
ORDERS = {
    "current": HEADSET_CHANNELS,
    "earlier": ("PO4", "O2", "T6", "Oz", "T5", "O1", "PO3"),
    "manual": ("O1", "O2", "Oz", "PO3", "PO4", "CP5", "CP6"),
}
UNKNOWN = "unknown"
UNDECIDED = Assumption(
    "channel_order",
    "NeuraDock does not say which electrode each column is, and the signal does not show which of its orders holds "
    f"({'; '.join(','.join(order) for order in ORDERS.values())}). The first is assumed.",
    state_before="analysis",
)
# An order fits clearly if its fit is this high, and this far above the others'. See docs/evidence/files.md.
_LEAST_FIT, _LEAST_LEAD = 0.5, 0.3

Fits = dict[str, float]


def has_assumed_order(recording: Recording) -> bool:
    """Whether these are NeuraDock's seven columns as they came, under names that no user has stated."""
    return recording.channels in ORDERS.values() and any(each.fact == "channel_order" for each in recording.assumed)


def order_fits(recording: Recording) -> Fits | None:
    """How well each order fits the columns, up to 1. None if the signal is too short or shows no pattern."""
    rows, correlations = band_correlations(recording, list(range(len(recording.channels))))
    pattern = likeness_pattern(correlations)
    if pattern is None:
        return None
    return {name: fit_of(pattern, site_nearness([order[row] for row in rows])) for name, order in ORDERS.items()}


def clear_order(fits: Iterable[Fits | None]) -> str:
    """The order that these recordings fit clearly on average, or UNKNOWN. None of them may clearly fit another."""
    known = [each for each in fits if each is not None]
    if not known:
        return UNKNOWN
    best = _clearly_best({name: float(np.mean([each[name] for each in known])) for name in ORDERS})
    return best if {_clearly_best(each) for each in known} <= {best, UNKNOWN} else UNKNOWN


def _clearly_best(fits: Fits) -> str:
    best, second = sorted(fits, key=fits.__getitem__, reverse=True)[:2]
    return best if fits[best] >= max(_LEAST_FIT, fits[second] + _LEAST_LEAD) else UNKNOWN


def with_fitting_order(recording: Recording) -> Recording:
    """The recording in the order that its own signal clearly fits, if its order is undecided."""
    if not has_assumed_order(recording) or UNDECIDED not in recording.assumed:
        return recording
    fits = order_fits(recording)
    name = clear_order([fits])
    if fits is None or name == UNKNOWN:
        return recording
    why = f", which the signal fits ({fits[name]:.2f}, where 1 is perfect). The fit cannot tell left from right"
    return with_order(recording, name, why)


def with_order(recording: Recording, name: str, why: str = "") -> Recording:
    """NeuraDock's columns named in one of ORDERS, or left UNKNOWN. Any other recording comes back as it is."""
    if name not in (*ORDERS, UNKNOWN):
        raise InionError(f"--neuradock-order is one of {', '.join(ORDERS)}, not {name!r}.")
    if not has_assumed_order(recording):
        return recording
    channels, assumption = HEADSET_CHANNELS, UNDECIDED
    if name != UNKNOWN:
        channels = ORDERS[name]
        sentence = f"The columns are assumed to be in NeuraDock's {name} order, {', '.join(channels)}{why}."
        assumption = Assumption("channel_order", sentence)
    return restated(recording.renamed(channels), {"channel_order"}, assumption)


def restated(recording: Recording, facts: set[str], *assumptions: Assumption) -> Recording:
    """The recording without what it assumed of these facts, in `assumed` or in its notes, and with these instead."""
    sentences = {each.sentence for each in recording.assumed if each.fact in facts}
    kept = (each for each in recording.assumed if each.fact not in facts)
    notes = (note for note in recording.notes if note not in sentences)
    return replace(recording, assumed=(*kept, *assumptions), notes=(*notes, *(each.sentence for each in assumptions)))
