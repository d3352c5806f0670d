"""A stated layout, applied to a recording that has been read already."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from inion.errors import InionError
from inion.formats.events_table import with_events
from inion.plural import listed
from inion.recording.auxiliary import AuxiliaryChannel
from inion.recording.exchange.annotations import with_sound_markers
from inion.recording.exchange.selection import Offered, select
from inion.recording.layout import Layout, flag
from inion.recording.model import Recording
from inion.recording.neuradock_order import restated, with_fitting_order, with_order
from inion.recording.sites import uv_per_unit
from inion.unused import Unused


def apply_layout(recording: Recording, layout: Layout) -> Recording:
    """A Recording in memory with the channels and events that are stated. Anything else stated is refused."""
    refuse_unhonoured(recording, layout)
    return finish_layout(recording, layout)


def refuse_unhonoured(recording: Recording, layout: Layout, taken: Collection[str] = ()) -> None:
    """Raise an InionError for what is stated in vain of a recording that came from no file."""
    if names := _in_vain(recording, layout, taken):
        raise InionError(
            f"{listed(names)} can be stated only for a file. This recording is in memory, in µV at "
            f"{recording.rate_hz:g} Hz, so change it before you pass it."
        )


def finish_layout(recording: Recording, layout: Layout, taken: Collection[str] = ()) -> Recording:
    """Do what is stated and is not in `taken`, which the reader has done. What does not apply is listed as unused."""
    unused = [_unused_option(name, recording, layout) for name in _in_vain(recording, layout, taken)]
    recording = replace(recording, unused=(*recording.unused, *unused))
    if layout.neuradock_order:
        recording = with_order(recording, layout.neuradock_order)
    elif not layout.names_in_order:
        recording = with_fitting_order(recording)
    if layout.channels and "channels" not in taken:
        recording = _renamed(recording, layout)
    if layout.names_in_order or len(layout.channels or ()) >= len(recording.channels):
        recording = restated(recording, {"channel_names", "channel_order"})
    if layout.events is not None:
        recording = with_events(recording, Path(layout.events))
    return with_sound_markers(recording)


def _in_vain(recording: Recording, layout: Layout, taken: Collection[str]) -> list[str]:
    honoured = {"channels", "events", *taken} - {"rate_hz"}
    if layout.rate_hz == recording.rate_hz:
        honoured.add("rate_hz")
    if any(each.fact == "channel_order" for each in recording.assumed):
        honoured.add("neuradock_order")
    return [name for name in layout.stated if name not in honoured]


def _unused_option(name: str, recording: Recording, layout: Layout) -> Unused:
    """The user believes something of the file that it contradicts, if the rate or the unit differs."""
    if name == "rate_hz":
        why = f"the file's own rate is {recording.rate_hz:g} Hz, and not the {layout.rate_hz:g} Hz given"
        return Unused("option", (flag(name),), why, in_doubt=True)
    in_doubt = name == "marker_column" or (name == "unit" and layout.uv_per_unit != 1)
    return Unused("option", (flag(name),), "it does not apply to this kind of file", in_doubt)


def _renamed(recording: Recording, layout: Layout) -> Recording:
    count = len(recording.channels)
    offered = [Offered(name, "uV") for name in recording.channels]
    offered += [Offered(each.name, each.unit, each.kind) for each in recording.auxiliary]
    selection = select(offered, replace(layout, unit=None), range(count), range(len(offered)))
    renamed = rearranged(recording, selection.eeg, selection.auxiliary)
    return replace(renamed, notes=(*recording.notes, *selection.notes), unused=(*recording.unused, *selection.unused))


def rearranged(recording: Recording, eeg: dict[int, str], auxiliary: dict[int, AuxiliaryChannel]) -> Recording:
    """The recording with these signals as its EEG and as its auxiliary channels.

    The keys are places among its channels followed by its auxiliary channels.
    """
    count = len(recording.channels)
    old_names = [*recording.channels, *(each.name for each in recording.auxiliary)]
    values = [*recording.data_uv, *(each.values for each in recording.auxiliary)]
    plain = replace(recording, auxiliary=(), bad_channels=())
    if max(eeg) >= count:
        # A channel that joins the EEG has no flags, counts or impedance.
        scales = [1.0] * count + [uv_per_unit(each.unit) or 1.0 for each in recording.auxiliary]
        flags = np.array([recording.flags[at] if at < count else 0 * recording.flags[0] for at in eeg])
        data_uv = np.array([values[at] * scales[at] for at in eeg])
        names = tuple(old_names[at] for at in eeg)
        plain = replace(plain, data_uv=data_uv, channels=names, flags=flags, step_uv=None, rails_uv=None, impedances=())
    elif len(eeg) < count:
        plain = plain.pick([old_names[at] for at in eeg])
    new_names = eeg | {at: each.name for at, each in auxiliary.items()}
    return replace(
        plain.renamed(eeg.values()),
        auxiliary=tuple(each.holding(values[at]) for at, each in auxiliary.items()),
        bad_channels=tuple(name for at, name in new_names.items() if old_names[at] in recording.bad_channels),
    )
