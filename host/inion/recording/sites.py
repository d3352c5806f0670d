"""Channel names and units as files really spell them."""

import re
from collections import Counter
from collections.abc import Iterable

from inion.recording.auxiliary import auxiliary_kind

# The rows of the 10-10 system, in their usual spelling; A and M are the ear and the mastoid.
_ROWS = {row.upper(): row for row in ("Fp", "AF", "F", "FT", "FC", "T", "C", "TP", "CP", "P", "PO", "O", "I", "N")}
_ROWS |= {"A": "A", "M": "M"}
_SITE = re.compile(r"([A-Z]{1,2})(Z|10|[1-9])")
_EEG_PREFIX = re.compile(r"^(?:EEG|RAW)[\s_:.-]*(?=[A-Z])", re.IGNORECASE)
_COMMON_REFERENCE = re.compile(r"\s*[-_:/]\s*(?:REF\d?|LE|AVG|AV|AR|CAR|[AM][12]|A1A2)$", re.IGNORECASE)
# Triggers, and makers' housekeeping: counters, clocks, validity, contact quality and band powers.
_HOUSEKEEPING = re.compile(
    r"STATUS|TRIG|STIM|MARKER|BATTERY|COUNTER|TIME_?STAMP|INTERPOLATE|VALIDATION|RAW_?CQ"
    r"|^(?:OTHER|NOT USED|SYNC$|(?:CQ|EQ|POW|PM)[._])",
    re.IGNORECASE,
)
_TRIGGER = re.compile(
    r"status|trig(?:ger)?s?|stim|sti ?\d+|markers?(?:[ _]?value(?:int)?)?|hardware_?marker|marker_?hardware",
    re.IGNORECASE,
)

_UV_PER_UNIT = {"nv": 1e-3, "uv": 1.0, "microvolt": 1.0, "mv": 1e3, "millivolt": 1e3, "v": 1e6, "volt": 1e6}


def site(label: str) -> str | None:
    """The scalp site that `O1..`, `EEG O1-REF` or `oz` names. A bipolar pair such as `Pz-Oz` names none."""
    bare = _COMMON_REFERENCE.sub("", _EEG_PREFIX.sub("", label.strip()).rstrip(". "))
    match = _SITE.fullmatch(bare.upper())
    if match is None or match[1] not in _ROWS:
        return None
    return _ROWS[match[1]] + match[2].lower()


def channel_names(labels: Iterable[str]) -> tuple[str, ...]:
    """Sites in their usual spelling and other labels as they are. A repeated name gets `#2`, `#3`, ..."""
    names: list[str] = []
    seen: Counter[str] = Counter()
    for label in labels:
        name = site(label) or printable(_EEG_PREFIX.sub("", label.strip())) or "unnamed"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return tuple(names)


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def is_other_signal(label: str) -> bool:
    """Whether the label says that this is not EEG."""
    return is_housekeeping(label) or auxiliary_kind(label) is not None


def is_housekeeping(label: str) -> bool:
    """Whether the label is that of a counter, a clock, a trigger or the like, and not of anything measured."""
    return _HOUSEKEEPING.search(label) is not None


def is_interpolation_flag(label: str) -> bool:
    """Whether the label is that of Emotiv's signal, which says that a sample was filled in."""
    return re.fullmatch(r"(?:eeg\.)?(?:is_?)?interpolated?", label.strip().lower()) is not None


def is_trigger(label: str) -> bool:
    """Whether the label is that of a channel of event codes."""
    return _TRIGGER.fullmatch(label.strip()) is not None


def uv_per_unit(unit: str) -> float | None:
    # Micro is the only prefix outside ASCII, in whatever code page it was written.
    spelling = re.sub(r"^[^\x00-\x7f]+(?=v)", "u", unit.strip().lower())
    # Programs that tidy headings split uV into two words.
    spelling = re.sub(r"^([num])[_ ](?=v$)", r"\1", spelling)
    return _UV_PER_UNIT.get(spelling.removesuffix("s"))
