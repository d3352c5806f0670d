"""A stated layout, applied to a recording that has been read already."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from inion.formats.events_table import read_events
from inion.recording.layout import Layout
from inion.recording.model import Recording


def apply_layout(recording: Recording, layout: Layout, taken: Iterable[str] = ()) -> Recording:
    """Name the channels as stated, and note what else was stated in vain. The fields in `taken` are done already."""
    stated = {name for name, value in vars(layout).items() if value is not None} - set(taken)
    if "channels" in stated:
        recording = _renamed(recording, layout)
    if layout.events is not None:
        markers, unused = read_events(Path(layout.events))
        recording = replace(recording, markers=tuple(markers), unused=(*recording.unused, *unused))
    flags = sorted("--" + name.replace("_", "-") for name in stated - {"channels", "rate_hz", "events"})
    notes = [f"{flag} does not apply to this kind of file, and was not used." for flag in flags]
    if "rate_hz" in stated and layout.rate_hz != recording.rate_hz:
        notes.append(f"The file's own rate of {recording.rate_hz:g} Hz was used, not the {layout.rate_hz:g} Hz given.")
    return replace(recording, notes=(*recording.notes, *notes))


def _renamed(recording: Recording, layout: Layout) -> Recording:
    labels = recording.channels
    picked = layout.pick(labels, range(len(labels)))
    notes = layout.naming_notes(labels, picked)
    if left_out := [label for at, label in enumerate(labels) if at not in picked]:
        notes.append(f"Channels were left out by --channels: {', '.join(left_out)}.")
    rows = list(picked) if left_out else slice(None)
    return replace(
        recording,
        data_uv=recording.data_uv[rows],
        flags=recording.flags[rows],
        channels=tuple(picked.values()),
        step_uv=recording.step_uv and tuple(recording.step_uv[at] for at in picked),
        rails_uv=recording.rails_uv and tuple(recording.rails_uv[at] for at in picked),
        bad_channels=tuple(name for at, name in picked.items() if labels[at] in recording.bad_channels),
        notes=(*recording.notes, *notes),
    )
