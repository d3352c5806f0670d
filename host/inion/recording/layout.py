"""What a user can state about a file whose layout cannot be known from the file alone."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from inion.errors import InionError
from inion.plural import counted
from inion.recording.limits import check_rate
from inion.recording.sites import channel_names, printable, uv_per_unit

UNITS = ("V", "mV", "uV", "nV")
TIME_UNITS = ("s", "ms", "us", "ns")
LEAVE_OUT = "-"


@dataclass(frozen=True)
class Layout:
    """The keywords of `inion.read`, which explains them. None is "as the file says"."""

    rate_hz: float | None = None
    channels: tuple[str, ...] | None = None
    unit: str | None = None
    time_unit: str | None = None
    marker_column: str | None = None
    xdf_stream: str | None = None
    events: str | os.PathLike[str] | None = None
    neuradock_order: str | None = None

    def __post_init__(self) -> None:
        if self.rate_hz is not None:
            check_rate(self.rate_hz)
        if self.unit is not None and uv_per_unit(self.unit) is None:
            raise InionError(f"--unit is one of {', '.join(UNITS)}, not {self.unit!r}.")
        if self.time_unit not in (None, *TIME_UNITS):
            raise InionError(f"--time-unit is one of {', '.join(TIME_UNITS)}, not {self.time_unit!r}.")

    @property
    def uv_per_unit(self) -> float | None:
        """Microvolts in the stated unit, if one was stated."""
        return uv_per_unit(self.unit) if self.unit else None

    @property
    def names_in_order(self) -> tuple[str, ...]:
        """`channels`, if it gives a name for every signal and not OLD=NEW pairs."""
        return self.channels if self.channels and "=" not in self.channels[0] else ()

    @property
    def stated(self) -> list[str]:
        """The names of the fields that were given."""
        return [name for name, value in vars(self).items() if value is not None]

    def pick(self, labels: Sequence[str], eeg: Sequence[int], *wider: Sequence[int]) -> tuple[dict[int, str], set[int]]:
        """The signals to read, as their places in `labels` and their names, and the places of those left out by name.

        `eeg` are the places of those that the reader takes for EEG. Stated names go to them, or else to the first of
        the `wider` choices that has as many signals as there are names.
        """
        if self.channels is None:
            picked = {at: labels[at] for at in eeg}
        elif all("=" in entry for entry in self.channels):
            picked = {at: labels[at] for at in eeg}
            for entry in self.channels:
                old, _, new = entry.rpartition("=")
                picked[_place_of(old, labels)] = new.strip()
        elif any("=" in entry for entry in self.channels):
            raise InionError("--channels takes a name for every signal, or OLD=NEW pairs, but not both.")
        else:
            picked = _in_order(self.channels, labels, [eeg, *wider])
        declined = {at for at in picked if self.channels is not None and picked[at] == LEAVE_OUT}
        picked = {at: picked[at] for at in sorted(picked.keys() - declined)}
        names = channel_names(picked.values())
        if self.channels is not None:
            _check_stated(picked, labels)
        return dict(zip(picked, names, strict=True)), declined

    def naming_notes(self, labels: Sequence[str], picked: dict[int, str]) -> list[str]:
        """A note of the names that the user changed, so that a report shows them."""
        own = dict(zip(picked, channel_names(labels[at] for at in picked), strict=True))
        changes = [f"{own[at]} as {name}" for at, name in picked.items() if name != own[at]]
        return [f"Channels were named by --channels: {', '.join(changes)}."] if changes else []


def flag(field: str) -> str:
    """The command line's name for a field of Layout."""
    return "--" + field.replace("_", "-")


def split_channels(channels: str | Sequence[str] | None) -> tuple[str, ...] | None:
    """The entries of `--channels`, from a list or from text with commas."""
    if channels is None:
        return None
    entries = tuple(entry.strip() for entry in (channels.split(",") if isinstance(channels, str) else channels))
    if not entries or not all(entry and not entry.endswith("=") for entry in entries):
        raise InionError(f"--channels has an empty name. Write {LEAVE_OUT} for a signal to leave out.")
    return entries


def _listed(labels: Sequence[str], places: Sequence[int]) -> str:
    shown = [printable(labels[at]) for at in places[:20]]
    return ", ".join(shown) + (", ..." if len(places) > len(shown) else "")


def _place_of(label: str, labels: Sequence[str]) -> int:
    wanted = channel_names([label])[0].casefold()
    for at, name in enumerate(channel_names(labels)):
        if name.casefold() == wanted:
            return at
    raise InionError(f"--channels names {label!r}, which it lacks. It has: {_listed(labels, range(len(labels)))}.")


def _in_order(names: Sequence[str], labels: Sequence[str], choices: Sequence[Sequence[int]]) -> dict[int, str]:
    for places in choices:
        if len(places) == len(names):
            return dict(zip(places, names, strict=True))
    counts = {len(places): f"{len(places)} ({_listed(labels, places)})" for places in reversed(choices) if places}
    expected = " or ".join(counts[count] for count in sorted(counts))
    raise InionError(f"--channels gives {counted(len(names), 'name')}, and it has signals for {expected}.")


def _check_stated(picked: dict[int, str], labels: Sequence[str]) -> None:
    if not picked:
        raise InionError("--channels leaves out every signal.")
    own = channel_names(labels)
    names = {at: channel_names([label])[0] for at, label in picked.items()}
    for at, name in names.items():
        was_changed = picked[at] != labels[at] and name != own[at]
        if was_changed and list(names.values()).count(name) > 1:
            raise InionError(f"--channels gives two signals the name {name}.")
