"""A recording read with its BIDS side files, which win over what the signal file says."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from inion.errors import InionError
from inion.formats.about import About
from inion.formats.bids.side_files import CHANNELS, EVENTS, SIDECAR, applicable
from inion.formats.origin import unit_doubt
from inion.formats.renaming import finish_layout, rearranged
from inion.formats.text.decoding import read_text
from inion.formats.text.small_table import heading_key, is_missing, number, read_small_table
from inion.recording.auxiliary import KINDS, AuxiliaryChannel, auxiliary_kind
from inion.recording.layout import Layout
from inion.recording.model import Recording
from inion.recording.sites import channel_names, uv_per_unit
from inion.unused import Unused

# The sidecar's key for the fields of a Recording that neither BIDS nor BDF has a place for, and those fields.
OWN_KEY = "Inion"
OWN_FIELDS = (
    *("started_at", "measured_rate_hz", "malformed_row_share", "trial_sample_count", "impedances", "origin"),
    *("marker_delay_s", "marker_jitter_s", "assumed", "unused", "notes", "made_by"),
)
_KIND_OF_TYPE = {kind.in_bids: name for name, kind in KINDS.items()} | {"HEOG": "eog", "VEOG": "eog"}
_CUTOFF_KEY = re.compile(r"cutoff|freq|hz|(?:high|low)pass(?:filter)?$")


@dataclass(frozen=True)
class _Channel:
    """A row of channels.tsv."""

    type: str
    unit: str
    is_bad: bool
    high_pass_hz: float | None
    low_pass_hz: float | None


def read_with_side_files(
    path: Path, layout: Layout, read: Callable[[Path, Layout], Recording], takes: tuple[str, ...]
) -> Recording:
    """The recording that `read` gives, with its side files and all of the layout. `read` honours `takes`."""
    sidecar, channels = _sidecar(path), _channels(path)
    if layout.events is None:
        layout = replace(layout, events=next(reversed(applicable(path, EVENTS)), None))
    # The table has the file's own names, so the user's are given after it.
    for_reader = replace(layout, channels=None) if channels else layout
    rate_hz = _positive(sidecar.get("SamplingFrequency"))
    if "rate_hz" in takes and layout.rate_hz is None:
        for_reader = replace(for_reader, rate_hz=rate_hz)
    recording = read(path, for_reader)
    units = {uv_per_unit(row.unit): row.unit for name, row in channels.items() if name in recording.channels}
    if len(units) == 1 and None not in units and "unit" in takes and layout.unit is None and _lacks_unit(recording):
        # Two units cannot both give values like EEG, so the table's matters only where the file's does not.
        recording = read(path, replace(for_reader, unit=units.popitem()[1]))
    if rate_hz and abs(rate_hz / recording.rate_hz - 1) > 1e-3:
        why = f"it gives a rate of {rate_hz:g} Hz, and the signal file's {recording.rate_hz:g} Hz was used"
        recording = replace(recording, unused=(*recording.unused, Unused("file", (SIDECAR,), why, in_doubt=True)))
    if channels:
        recording = _with_channels(recording, channels)
        takes = tuple(name for name in takes if name != "channels")
    return finish_layout(_with_sidecar(recording, sidecar), layout, takes)


def _lacks_unit(recording: Recording) -> bool:
    is_assumed = any(each.fact == "unit" for each in recording.assumed)
    return is_assumed or unit_doubt(recording.data_uv, recording.rate_hz) is not None


def _sidecar(path: Path) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for side in applicable(path, SIDECAR):
        try:
            merged |= dict(json.loads(read_text(side)))
        except (ValueError, TypeError, RecursionError) as error:
            raise InionError(f"{side} is not a JSON object: {error}.") from error
    return merged


def _channels(path: Path) -> dict[str, _Channel]:
    """By name, as Inion spells it."""
    if not (sides := applicable(path, CHANNELS)):
        return {}
    table = read_small_table(sides[-1], lambda keys: "name" in keys)
    if table is None:
        raise InionError(f"{sides[-1]} has no column headed name.")
    places = [table.column(key) for key in ("name", "type", "units", "status", "lowcutoff", "highcutoff")]
    rows = [["" if at is None or is_missing(row.cells[at]) else row.cells[at] for at in places] for row in table.rows]
    channels = {}
    for name, (_, kind, unit, status, *cutoffs) in zip(channel_names(row[0] for row in rows), rows, strict=True):
        low_hz, high_hz = map(_positive, cutoffs)
        if low_hz and high_hz and low_hz > high_hz:  # Earlier versions of BIDS described the two the other way round.
            low_hz, high_hz = high_hz, low_hz
        channels[name] = _Channel(kind.upper(), unit, status.lower() == "bad", low_hz, high_hz)
    return channels


def _with_channels(recording: Recording, rows: dict[str, _Channel]) -> Recording:
    signals = [AuxiliaryChannel(name, "eeg", "uV") for name in recording.channels] + list(recording.auxiliary)
    eeg, auxiliary = {}, {}
    for at, signal in enumerate(signals):
        row = rows.get(signal.name)
        kind = _kind(row.type, signal) if row and row.type else signal.kind
        if kind == "eeg":
            eeg[at] = signal.name
        else:
            auxiliary[at] = AuxiliaryChannel(signal.name, kind, signal.unit or (row.unit if row else ""))
    if not eeg:
        raise InionError(f"its {CHANNELS} gives none of its channels the type EEG.")
    recording = rearranged(recording, eeg, auxiliary)
    names = [signal.name for signal in signals]
    bad = [name for name in names if (rows[name].is_bad if name in rows else name in recording.bad_channels)]
    unused = list(recording.unused)
    listed = {name for each in unused for name in each.names}
    if absent := [name for name, row in rows.items() if name not in {*names, *listed} and row.type != "TRIG"]:
        in_doubt = any(rows[name].is_bad or rows[name].type != "EEG" for name in absent)
        unused.append(Unused("row", tuple(absent), f"{CHANNELS} names channels that the signal file lacks", in_doubt))
    of_eeg = [rows[name] for name in recording.channels if name in rows]
    recording = replace(recording, bad_channels=bad, unused=unused)
    return _with_band(recording, [row.high_pass_hz for row in of_eeg], [row.low_pass_hz for row in of_eeg])


def _kind(bids_type: str, signal: AuxiliaryChannel) -> str:
    if bids_type == "EEG":
        return "eeg"
    kind = _KIND_OF_TYPE.get(bids_type) or auxiliary_kind(bids_type) or "misc"
    # BIDS has no type of its own for an accelerometer in an EEG file.
    is_more_exact = kind == "misc" and signal.kind in KINDS and KINDS[signal.kind].in_bids == "MISC"
    return signal.kind if is_more_exact else kind


def _with_sidecar(recording: Recording, sidecar: dict[str, Any]) -> Recording:
    if not sidecar:
        return recording
    filters = [sidecar.get("HardwareFilters"), sidecar.get("SoftwareFilters")]
    cutoffs = [(keys, _positive(value)) for each in filters for keys, value in _leaves(each, "", "")]
    high_passes_hz = [hz for keys, hz in cutoffs if re.search("highpass|lowcut|bandpass.*low", keys)]
    low_passes_hz = [hz for keys, hz in cutoffs if re.search("lowpass|highcut|antialias|bandpass.*(?:high|upp)", keys)]
    recording = _with_band(recording, high_passes_hz, low_passes_hz)
    recording = replace(recording, mains_hz=_positive(sidecar.get("PowerLineFrequency")) or recording.mains_hz)
    if OWN_KEY not in sidecar:
        return recording
    try:
        about = About.model_validate(sidecar[OWN_KEY])
        own = {name: getattr(about, name) for name in OWN_FIELDS if name in about.model_fields_set}
        own |= {name: (*getattr(about, name), *getattr(recording, name)) for name in ("notes", "unused")}
        return replace(recording, **own)
    except (ValueError, InionError):
        unused = Unused("file", (SIDECAR,), f"its {OWN_KEY} field does not fit the signal file", in_doubt=True)
        return replace(recording, unused=(*recording.unused, unused))


def _leaves(value: object, keys: str, last_key: str) -> Iterator[tuple[str, object]]:
    """Each cutoff among a sidecar's filters, with the keys that lead to it. BIDS leaves their spelling free."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, keys + heading_key(key), heading_key(key))
    elif _CUTOFF_KEY.search(last_key) and not re.search("transition|rolloff|width|sampl|notch|stop", keys):
        yield keys, value


def _with_band(
    recording: Recording, high_passes_hz: list[float | None], low_passes_hz: list[float | None]
) -> Recording:
    """The signal has been through every filter that any of its files states, so the narrowest band holds."""
    nyquist_hz = recording.rate_hz / 2
    highs, lows = (
        [hz for hz in stated if hz and hz < nyquist_hz]
        for stated in ([*high_passes_hz, recording.high_pass_hz], [*low_passes_hz, recording.low_pass_hz])
    )
    return replace(recording, high_pass_hz=max(highs, default=None), low_pass_hz=min(lows, default=None))


def _positive(value: object) -> float | None:
    found = number(re.sub(r"(?i)\s*hz$", "", str(value)))
    return found if found and found > 0 else None
