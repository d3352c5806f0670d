"""The account of a source's signals. Each becomes EEG or an auxiliary channel, is read for events, or is listed.

A reader describes every signal that it has, and makes its Recording from `SignalSelection.fields`. So whatever it
does not read is in `Recording.unused`, without the reader having to say so.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from inion.errors import InionError
from inion.recording.auxiliary import AuxiliaryChannel, auxiliary_kind
from inion.recording.events import Floats
from inion.recording.layout import Layout
from inion.recording.sites import channel_names, is_housekeeping, printable, site
from inion.unused import Unused, UnusedKind


@dataclass(frozen=True)
class Offered:
    """A signal as its source describes it. `kind` is a key of KINDS if it can be kept as an auxiliary channel."""

    label: str
    unit: str = ""
    kind: str | None = None
    # Why it is left out, if it is not taken for EEG and has no kind.
    why_not: str = "only EEG and known kinds of sensor are kept"


@dataclass(frozen=True)
class SignalSelection:
    """The signals to read, by their places among those offered."""

    eeg: dict[int, str]
    auxiliary: dict[int, AuxiliaryChannel]
    unused: tuple[Unused, ...]
    notes: tuple[str, ...]

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(self.eeg.values())

    def fields(
        self, data_uv: Floats, rate_hz: float, auxiliary: Iterable[Floats] = (), **others: Any
    ) -> dict[str, Any]:
        """The fields of the Recording of these rows of EEG and of auxiliary values, with any of its other fields."""
        kept = (channel.holding(values) for channel, values in zip(self.auxiliary.values(), auxiliary, strict=True))
        return others | {
            "data_uv": data_uv,
            "channels": self.channels,
            "rate_hz": rate_hz,
            "auxiliary": tuple(kept),
            "notes": (*self.notes, *others.get("notes", ())),
            "unused": (*self.unused, *others.get("unused", ())),
        }


def kind_or_misc(label: str) -> str | None:
    """The kind of a signal that its format vouches is a measurement. None for a counter, a clock or the like."""
    return None if is_housekeeping(label) else auxiliary_kind(label) or "misc"


def select(
    offered: Sequence[Offered],
    layout: Layout,
    eeg: Sequence[int],
    *wider: Sequence[int],
    read_otherwise: Collection[int] = (),
    noun: UnusedKind = "channel",
) -> SignalSelection:
    """`eeg` and `wider` are as for `Layout.pick`. `read_otherwise` are the places of times, triggers and the like."""
    labels = [signal.label for signal in offered]
    picked, declined = layout.pick(labels, eeg, *wider)
    own_names = channel_names(labels)
    channels, auxiliary = {}, {}
    left_out: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for at, signal in enumerate(offered):
        name = picked.get(at, own_names[at])
        # A signal that the user calls EOG is one, whatever the file calls it.
        stated_kind = auxiliary_kind(name) if at in picked and (name != own_names[at] or at not in eeg) else None
        if stated_kind not in (None, "misc"):
            auxiliary[at] = AuxiliaryChannel(name, stated_kind, layout.unit or signal.unit)
        elif at in picked:
            channels[at] = name
        elif at in declined:
            left_out["--channels says so", False].append(name)
        elif at in read_otherwise:
            continue
        elif signal.kind is not None and name not in picked.values():
            auxiliary[at] = AuxiliaryChannel(name, signal.kind, signal.unit)
        elif is_housekeeping(signal.label):
            left_out["the amplifier's housekeeping is not kept", False].append(name)
        else:
            left_out[signal.why_not, site(signal.label) is not None].append(name)
    if not channels:
        found = printable(", ".join(labels[:40]))
        raise InionError(f"it has no EEG channel. Name some with --channels. It has: {found}.", "needs_channels")
    unused = tuple(Unused(noun, tuple(names), why, in_doubt) for (why, in_doubt), names in left_out.items())
    return SignalSelection(channels, auxiliary, unused, tuple(layout.naming_notes(labels, picked)))
