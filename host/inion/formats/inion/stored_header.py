"""A header as any release stored it, brought up to date. Nothing else knows how earlier headers differ."""

from typing import Any

from pydantic import TypeAdapter

from inion.formats.inion.header import Header
from inion.recording.events import Assumption
from inion.recording.neuradock_order import UNDECIDED
from inion.recording.signal import HEADSET_CHANNELS, SampleOrigin, ads1299_signal

_GAINS = (1, 2, 4, 6, 8, 12, 24)
_FIELDS = TypeAdapter(dict[str, Any])
# Headers with no `origin` or `assumed` gave those facts only in these notes.
_REPLAY_NOTES = ("Replayed ", "Played from a file by BrainFlow")
_DEFAULT_NAMES_NOTE = "The channels have BrainFlow's default names for this board, and may have been elsewhere."


def parse_header(stored: str | bytes) -> Header:
    """Raises pydantic's ValidationError for one that is impossible."""
    fields = _FIELDS.validate_json(stored)
    match fields:
        # Version 1 of the file knew only the ADS1299, and named its gain in place of a signal.
        case {"channels": [*channels], "gain": gain, "hardware": hardware, "rate_hz": rate_hz} if gain in _GAINS:
            fields["signal"] = vars(ads1299_signal(tuple(channels), gain, hardware, rate_hz))
    header = Header.model_validate(fields)
    if "origin" in fields:
        return header
    assumed = tuple(Assumption("channel_names", note, "export") for note in header.notes if note == _DEFAULT_NAMES_NOTE)
    if header.signal.hardware == "neuradock" and header.signal.channels == HEADSET_CHANNELS and not header.synthetic:
        assumed += (UNDECIDED,)
    return header.model_copy(update={"origin": _origin(header), "assumed": assumed})


def _origin(header: Header) -> SampleOrigin:
    if any(note.startswith(_REPLAY_NOTES) for note in header.notes):
        return "replay"
    return "virtual" if header.synthetic else "live"
