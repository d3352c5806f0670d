"""The one reading of an LSL stream's description, for a live stream and for one in an XDF file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from inion.errors import InionError
from inion.formats.text.small_table import number
from inion.recording.auxiliary import auxiliary_kind
from inion.recording.events import Floats
from inion.recording.exchange.selection import Offered, SignalSelection, kind_or_misc, select
from inion.recording.layout import Layout
from inion.recording.sites import is_interpolation_flag, is_other_signal, is_trigger, printable, site, uv_per_unit

# The elements of each <channel> that are read.
CHANNEL_FIELDS = ("label", "name", "type", "unit", "scaling_factor")
# MNE-LSL gives a unit as a power of ten of the volt.
_UNIT_OF_POWER = {"0": "V", "-3": "mV", "-6": "uV", "-9": "nV"}
_NO_UNIT = ("", "-", "?", "n/a", "na", "none", "unknown")
_EEG_TYPES = ("", "eeg", "exg")


@dataclass(frozen=True)
class StreamChannel:
    """A channel as the stream describes it. `factor` turns its values into its `unit`."""

    label: str
    type: str
    unit: str
    factor: float


@dataclass(frozen=True)
class StreamReading:
    """How a stream's samples become EEG, auxiliary values and events."""

    selection: SignalSelection
    # For the EEG channels and then the auxiliary ones, the factor to µV or to their own unit.
    scales: tuple[float, ...]
    # The EEG channels that name no unit, and that `scales` takes for µV.
    unitless: tuple[str, ...]
    # The places of the channels of event codes, and of those that say that a sample was filled in.
    triggers: tuple[int, ...]
    fill_flags: tuple[int, ...]

    def values(self, samples: np.ndarray) -> Floats:
        """The EEG in µV and under it the auxiliary channels, from samples × channels. A filled sample is NaN."""
        values = np.ascontiguousarray(samples[:, [*self.selection.eeg, *self.selection.auxiliary]].T, np.float64)
        values *= np.array(self.scales)[:, np.newaxis]
        values[:, (samples[:, list(self.fill_flags)] > 0.5).any(axis=1)] = np.nan
        return values


def stream_channels(described: Sequence[Mapping[str, str]], count: int) -> list[StreamChannel]:
    """A stream's channels, from CHANNEL_FIELDS of each. A description of another number of channels is no use."""
    channels = []
    for at, fields in enumerate(described if len(described) == count else [{}] * count, 1):
        label, name, kind, unit, factor = (printable(fields.get(field, "")).strip() for field in CHANNEL_FIELDS)
        unit = "" if unit.lower() in _NO_UNIT else _UNIT_OF_POWER.get(unit, unit)
        channels.append(StreamChannel(label or name or f"ch{at}", kind.lower(), unit, number(factor) or 1.0))
    return channels


def is_unlabelled(channels: Sequence[StreamChannel]) -> bool:
    return all(channel.label == f"ch{at}" and not channel.type for at, channel in enumerate(channels, 1))


def unlabelled_error(count: int) -> InionError:
    return InionError(
        f"its {count} channels have no labels, and not all need be EEG. Name each with --channels, with - for one to "
        "leave out. A Unicorn's first 8 of 17 are EEG.",
        "needs_channels",
    )


def read_description(channels: Sequence[StreamChannel], stream_type: str, layout: Layout) -> StreamReading:
    """Raises an InionError if the description leaves open which channels are EEG, or gives them an unknown unit."""
    if is_unlabelled(channels) and stream_type.lower() not in _EEG_TYPES and layout.channels is None:
        raise unlabelled_error(len(channels))
    labels = [channel.label for channel in channels]
    triggers = [at for at, each in enumerate(channels) if is_trigger(each.label) or is_trigger(each.type)]
    fill_flags = [at for at, label in enumerate(labels) if is_interpolation_flag(label)]
    plain = [at for at, label in enumerate(labels) if not is_other_signal(label) and at not in triggers]
    typed = [at for at, channel in enumerate(channels) if channel.type == "eeg"]
    eeg = [at for at in plain if channels[at].type in _EEG_TYPES or _is_untyped_site(channels[at])] or plain
    offered = [Offered(each.label, each.unit, _kind(each)) for each in channels]
    selection = select(offered, layout, eeg, plain, typed, range(len(labels)), read_otherwise=triggers + fill_flags)
    scales = [channels[at].factor * (layout.uv_per_unit or _uv_per_unit(channels[at].unit)) for at in selection.eeg]
    return StreamReading(
        selection,
        (*scales, *(channels[at].factor for at in selection.auxiliary)),
        tuple(name for at, name in selection.eeg.items() if not channels[at].unit and layout.unit is None),
        tuple(at for at in triggers if at not in selection.eeg),
        tuple(fill_flags),
    )


def _is_untyped_site(channel: StreamChannel) -> bool:
    return site(channel.label) is not None and auxiliary_kind(channel.type) is None


def _kind(channel: StreamChannel) -> str | None:
    by_label = kind_or_misc(channel.label)
    return auxiliary_kind(channel.type) or by_label if by_label == "misc" else by_label


def _uv_per_unit(unit: str) -> float:
    scale = uv_per_unit(unit or "uV")
    if scale is None:
        raise InionError(f"its unit, {unit!r}, is not one of voltage. State the true one with --unit.", "needs_unit")
    return scale
