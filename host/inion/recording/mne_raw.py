"""An MNE Raw as a Recording."""

from __future__ import annotations

from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import ValidationError

from inion.errors import InionError
from inion.plural import counted
from inion.recording.auxiliary import KINDS
from inion.recording.events import Floats, Marker
from inion.recording.exchange.annotations import from_annotations, with_sound_markers
from inion.recording.exchange.selection import Offered, kind_or_misc, select
from inion.recording.exchange.to_mne import DESCRIBED, DESCRIPTION_PREFIX, RawDescription, volts_per_unit
from inion.recording.exchange.triggers import biosemi_restarts, trigger_events
from inion.recording.layout import Layout
from inion.recording.limits import check_rate, check_size
from inion.recording.sites import is_other_signal, is_trigger, uv_per_unit

if TYPE_CHECKING:
    from mne.io import BaseRaw

    from inion.recording.model import Recording

# MNE's channel types that are potentials, and so can be named as channels.
_POTENTIALS = ("eeg", "eog", "emg", "ecg", "misc", "bio", "seeg", "ecog", "dbs")
_KIND_OF_TYPE = {kind.in_mne: name for name, kind in KINDS.items() if kind.in_mne not in ("misc", "bio")}
# By FIFF's numbers for volts, siemens and degrees Celsius.
_UNITS = {107: "uV", 110: "S", 114: "degC"}


def is_raw(value: object) -> bool:
    """Whether this is an MNE Raw. It does not import MNE."""
    return any(kind.__name__ == "BaseRaw" and kind.__module__.startswith("mne.") for kind in type(value).__mro__)


def read_raw(make: type[Recording], raw: BaseRaw, layout: Layout | None = None, stored_unit: str = "V") -> Recording:
    """The EEG in µV and the auxiliary channels, with annotations and triggers as markers. `raw` is not changed.

    `make` is the Recording class, whose own method calls this. `stored_unit` is what MNE took the file's values to
    be in, where the file does not say.
    """
    if not is_raw(raw):
        raise InionError(f"Expected an MNE Raw, and got {type(raw).__name__}. Epochs and averages are not continuous.")
    layout = layout or Layout()
    labels, types, rate_hz = raw.ch_names, raw.get_channel_types(), float(raw.info["sfreq"])
    check_rate(rate_hz)
    described = _description(raw.info["description"])
    offered = [_offered(raw, at, kind, described) for at, kind in enumerate(types)]
    # Most of MNE's readers call every channel EEG, whatever its label says.
    eeg = [at for at, kind in enumerate(types) if kind == "eeg" and not is_other_signal(labels[at])]
    potentials = [at for at, kind in enumerate(types) if kind in _POTENTIALS]
    stim = [at for at, kind in enumerate(types) if kind == "stim" or (kind == "misc" and is_trigger(labels[at]))]
    selection = select(offered, layout, eeg, potentials, range(len(labels)), read_otherwise=stim)
    check_size(len(selection.eeg) + len(selection.auxiliary), raw.n_times)
    if not raw.n_times:
        raise InionError("it holds no sample.")

    data_uv = _values(raw, list(selection.eeg))
    data_uv *= [[_uv_per_value(raw, labels[at], layout, stored_unit)] for at in selection.eeg]
    auxiliary = [_values(raw, [at])[0] / volts_per_unit(each.unit) for at, each in selection.auxiliary.items()]
    stim = [at for at in stim if at not in selection.eeg]
    markers, notes = _annotations(raw), []
    if triggers := _triggers(raw, stim):
        markers = sorted(markers + triggers, key=lambda marker: marker.onset_s)
        notes.append(f"{counted(len(triggers), 'trigger')} in the stim channels became markers.")
    statuses = (_codes(raw, at) for at in stim if labels[at].lower() == "status")
    names = selection.eeg | {at: each.name for at, each in selection.auxiliary.items()}
    fields = selection.fields(
        data_uv,
        rate_hz,
        auxiliary,
        markers=markers,
        notes=notes,
        breaks=[at for status in statuses for at in biosemi_restarts(status)],
        bad_channels=[name for at, name in names.items() if labels[at] in raw.info["bads"]],
        **_facts(raw),
        **{name: getattr(described, name) for name in DESCRIBED},
    )
    recording = make(**fields)
    recording = with_sound_markers(from_annotations(recording))
    scales = [described.scales.get(labels[at]) for at in selection.eeg]
    step_uv, rails_uv = _scale_that_still_holds(recording.data_uv, scales)
    return replace(recording, step_uv=step_uv, rails_uv=rails_uv)


def _offered(raw: BaseRaw, at: int, channel_type: str, described: RawDescription) -> Offered:
    label = raw.ch_names[at]
    for own in described.auxiliary:
        if own.name == label and own.kind in KINDS:
            return Offered(label, own.unit, own.kind)
    in_file = _unit_in_file(raw, label)
    unit = "uV" if uv_per_unit(in_file) else _UNITS.get(int(raw.info["chs"][at]["unit"]), "")
    if in_file and not uv_per_unit(in_file) and unit != "S":
        unit = in_file
    kind = _KIND_OF_TYPE.get(channel_type)
    if channel_type in ("eeg", "misc", "bio"):
        kind = kind_or_misc(label)
    return Offered(label, unit, kind, f"MNE's type {channel_type} is not kept")


def _unit_in_file(raw: BaseRaw, label: str) -> str:
    return (raw._orig_units or {}).get(label, "").replace("n/a", "")


def _uv_per_value(raw: BaseRaw, label: str, layout: Layout, stored_unit: str) -> float:
    """A stated unit is that of the file's values, which MNE has already scaled by the unit that it took them for."""
    if layout.uv_per_unit is None:
        return 1e6
    return layout.uv_per_unit / volts_per_unit(_unit_in_file(raw, label) or stored_unit)


def _values(raw: BaseRaw, places: list[int]) -> Floats:
    values = np.asarray(raw.get_data(np.array(places), verbose="error"))
    if np.iscomplexobj(values):
        raise InionError("its samples are complex numbers, and not a voltage.")
    return values.astype(np.float64, copy=False)


def _facts(raw: BaseRaw) -> dict[str, Any]:
    """The Recording's fields that MNE's Info has too."""
    info, date = raw.info, raw.info["meas_date"]
    return {
        "started_at": date and datetime.fromtimestamp(date.timestamp() + raw.first_time, UTC),
        "high_pass_hz": float(info["highpass"]) if info["highpass"] > 0 else None,
        "low_pass_hz": float(info["lowpass"]) if 0 < info["lowpass"] < info["sfreq"] / 2 else None,
        "mains_hz": info["line_freq"],
    }


def _annotations(raw: BaseRaw) -> list[Marker]:
    # MNE counts from the start of the acquisition, which is before the first sample of a Raw that was cropped.
    found = raw.annotations
    onsets_s = (found.onset - raw.first_time).round(9).tolist()
    durations_s = np.nan_to_num(found.duration).tolist()
    columns = [
        {name: str(cell) for name, cell in extras.items() if cell is not None and str(cell) not in ("", "n/a", "nan")}
        for extras in found.extras
    ]
    return list(map(Marker, onsets_s, map(str, found.description), durations_s, columns))


def _codes(raw: BaseRaw, at: int) -> Any:
    return np.rint(np.nan_to_num(_values(raw, [at])[0])).astype(np.int64)


def _triggers(raw: BaseRaw, stim: list[int]) -> list[Marker]:
    # Neuromag's systems keep each line as a channel too, beside the channel that sums them.
    summed = [at for at in stim if raw.ch_names[at] in ("STI101", "STI 014")]
    found = []
    for at in summed[:1] or stim:
        codes = _codes(raw, at)
        if raw.ch_names[at].lower() == "status":  # BioSemi's upper byte is the amplifier's own state.
            codes &= 0xFFFF
        prefix = f"{raw.ch_names[at]}/" if len(stim) > 1 and not summed else ""
        samples, values = trigger_events(codes)
        onsets_s = (samples / raw.info["sfreq"]).tolist()
        found += [Marker(at_s, f"{prefix}{code}") for at_s, code in zip(onsets_s, values.tolist(), strict=True)]
    return found


StepAndRails = tuple[float, tuple[float, float]]


def _description(text: str | None) -> RawDescription:
    """What `to_raw` put in the description. A user may have written anything over it."""
    try:
        return RawDescription.model_validate_json((text or "").removeprefix(DESCRIPTION_PREFIX))
    except ValidationError:
        return RawDescription()


def _scale_that_still_holds(
    data_uv: Floats, scales: list[StepAndRails | None]
) -> tuple[tuple[float, ...] | None, tuple[tuple[float, float], ...] | None]:
    """The converter's step and rails, unless filtering or a new reference has moved the values off its counts."""
    known = [scale for scale in scales if scale]
    if len(known) < len(scales):
        return None, None
    for row, (step, (low, _)) in zip(data_uv[:, :: max(1, data_uv.shape[1] // 2000)], known, strict=True):
        counts = (row[np.isfinite(row)] - low) / step
        if (np.abs(counts - np.rint(counts)) > 0.1).any():
            return None, None
    return tuple(step for step, _ in known), tuple(rails for _, rails in known)
