"""How each file of a study is read, given one set of flags for a folder that may mix formats."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inion.errors import InionError
from inion.formats.origin import unit_doubt
from inion.formats.registry import format_of, read
from inion.recording.layout import split_channels
from inion.recording.model import Recording
from inion.recording.montage import POSITIONS
from inion.recording.neuradock_order import Fits, clear_order, has_assumed_order, order_fits
from inion.recording.sites import channel_names

_FACTS = ("rate_hz", "channels", "unit")
_LACK_OF_REASON = {"needs_rate": "rate_hz", "needs_channels": "channels", "needs_unit": "unit"}
# The files that may hold NeuraDock's columns as they came.
_NEURADOCK_SUFFIXES = (".txt", ".txt.gz", ".csv", ".inion")


@dataclass
class _Survey:
    """What a file says without the flags: the facts that it lacks and, if it is NeuraDock's, how its orders fit."""

    lacks: set[str] = field(default_factory=set)
    is_neuradock: bool = False
    fits: Fits | None = None


def study_readings(paths: Iterable[Path], keywords: Mapping[str, Any]) -> dict[Path, dict[str, Any]]:
    """For each file, the keywords of `inion.read`.

    A rate, unit or list of channels goes to the files that lack that fact. If none does, it is a correction, and goes
    to all. A flag of one format goes to the files that take it. All of NeuraDock's files get one order.
    """
    stated = {name: value for name, value in keywords.items() if value is not None}
    readings = {path: dict(stated) for path in paths}
    for name in stated.keys() & {"time_unit", "marker_column", "xdf_stream"}:
        _give_only_to([path for path in readings if name in getattr(format_of(path), "takes", ())], name, readings)
    has_facts = not stated.keys().isdisjoint(_FACTS)
    surveys = {path: _survey(path, own) for path, own in readings.items() if has_facts or _may_be_neuradock(path)}
    for name in stated.keys() & set(_FACTS):
        _give_only_to([path for path, survey in surveys.items() if name in survey.lacks], name, readings)
    if of_neuradock := [path for path, survey in surveys.items() if survey.is_neuradock]:
        order = stated.get("neuradock_order") or clear_order(surveys[path].fits for path in of_neuradock)
        for path in of_neuradock:
            if "=" in str(readings[path].get("channels", "=")):
                readings[path]["neuradock_order"] = order
        _give_only_to(of_neuradock, "neuradock_order", readings)
    return readings


def _give_only_to(paths: list[Path], name: str, readings: dict[Path, dict[str, Any]]) -> None:
    """With no paths, every file keeps the keyword, and so says that it was not used."""
    for path in readings.keys() - set(paths) if paths else ():
        readings[path].pop(name, None)


def _may_be_neuradock(path: Path) -> bool:
    from inion.formats.inion.store import read_header
    from inion.formats.text.dialect import sniff
    from inion.formats.text.neuradock import is_neuradock

    if not path.name.lower().endswith(_NEURADOCK_SUFFIXES):
        return False
    try:
        if path.suffix.lower() != ".inion":
            return is_neuradock(sniff(path))
        return any(each.fact == "channel_order" for each in read_header(path).assumed)
    except (InionError, OSError):  # Reading the recording will say why.
        return False


def _survey(path: Path, stated: Mapping[str, Any]) -> _Survey:
    """Read the file without the stated facts, and add each one only when the file cannot be read without it."""
    survey = _Survey()
    keywords = {name: value for name, value in stated.items() if name not in (*_FACTS, "events", "neuradock_order")}
    while True:
        try:
            recording = read(path, **keywords, **{name: stated[name] for name in survey.lacks})
            break
        except InionError as error:
            untried = [name for name in _FACTS if name in stated and name not in survey.lacks]
            if not untried:
                return _Survey()  # A file that cannot be read says nothing of whom the flags are for.
            asked = _LACK_OF_REASON.get(error.reason)
            survey.lacks.update([asked] if asked in untried else untried)
    assumed = {each.fact for each in recording.assumed}
    if _needs_names(recording, split_channels(stated.get("channels")) or ()):
        survey.lacks.add("channels")
    if "unit" in assumed or unit_doubt(recording.data_uv, recording.rate_hz):
        survey.lacks.add("unit")
    if has_assumed_order(recording):
        survey.is_neuradock, survey.fits = True, order_fits(recording)
    return survey


def _needs_names(recording: Recording, entries: tuple[str, ...]) -> bool:
    """Whether the file has the signals that OLD=NEW pairs name or, for a whole list, whether its names are no sites."""
    if entries and "=" in entries[0]:
        signals = [*recording.channels, *(each.name for each in recording.auxiliary)]
        signals += [name for each in recording.unused for name in each.names]
        old_names = channel_names(entry.rpartition("=")[0] for entry in entries)
        return {name.casefold() for name in old_names} <= {name.casefold() for name in signals}
    is_assumed = any(each.fact in ("channel_names", "channel_order") for each in recording.assumed)
    return is_assumed or any(name not in POSITIONS for name in recording.channels)
