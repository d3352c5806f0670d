"""The header of a CSV: which line it is, and what each column is for."""

import re
from dataclasses import dataclass, field
from itertools import chain, repeat

from inion.recording.dialect import Dialect
from inion.recording.row_times import SECONDS_PER_UNIT
from inion.recording.sites import is_other_signal, printable, site, uv_per_unit
from inion.recording.spreadsheet import from_text

# How R, pandas, BIDS and spreadsheets write a missing value.
_MISSING = {"", "nan", "na", "n/a", "#n/a", "<na>", "null", "none"}
_TITLE = re.compile(
    rf"(.*?)\s*(?:[(\[](.*)[)\]]|(?:[_ /]|(?<=time)|(?<=stamp))([nuµμm]?v|{'|'.join(SECONDS_PER_UNIT)}))?",
    re.IGNORECASE | re.DOTALL,
)
_ROLES = {
    "time": re.compile(
        r"t|sec(?:ond)?s?|elapsed|(?:(?:date|unix|epoch|lsl|elapsed|sample|system|host|device|local|utc)[ _]?)?"
        r"time(?:[ _]?stamp)?s?(?:[ _](?:utc|unix)|:\d+hz)?"
    ),
    "marker": re.compile(
        r"(?:marker|event|element|annotation|label|note|comment|trigger|stim)s?(?: ?\d| channel)?|sti ?\d+"
    ),
    "onset": re.compile(r"marker_onset"),
    "duration": re.compile(r"marker_duration"),
    "index": re.compile(r"|#|n|id|index|row|unnamed.*|samples?.*|counter|packet.*|date"),
}
_STATED_RATE = re.compile(
    r"\b(?:sampl(?:e|ing)[ _]?(?:rate|frequency)|fs|sfreq|srate)(?:[ _]?\(?hz\)?)?[\s:=,;|]+"
    r"([1-9]\d{1,4}(?:[.,]\d\d?|\.\d+)?)\s*(?:hz|$)",
    re.IGNORECASE,
)
# Caps with more electrodes than sites number them, as in A1 to D32, and a few of those names are sites too.
_NUMBERED = re.compile(r"[A-Z]\d+")


@dataclass
class Columns:
    line: int
    names: list[str]
    units: list[str]
    roles: dict[str, int] = field(default_factory=dict)
    channels: list[int] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def find_header(dialect: Dialect) -> Columns | None:
    """The line above the numbers that names the most sites, or else the last that is wide enough."""
    found = []
    for line, cells in enumerate(dialect.preamble, 1):
        if sum(not is_missing(cell) for cell in cells) < max(1, dialect.width - 1) or "HEADER_DEF" in cells[0].upper():
            continue
        if cells[0] in ("#", "%") and len(cells) == dialect.width + 1:  # As numpy.savetxt marks its header.
            cells = cells[1:]
        titles = [_TITLE.fullmatch(from_text(cell).strip().lstrip("#% ")) for cell in cells]
        columns = Columns(line, [t[1] for t in titles if t], [t[2] or t[3] or "" for t in titles if t])
        below = [cell.strip(" ()[]") for cell in next(iter(dialect.preamble[line:]), [])]
        if any(map(uv_per_unit, below)):  # The units have a row of their own.
            columns.units = [
                unit or other for unit, other in zip(columns.units, chain(below, repeat("")), strict=False)
            ]
        site_count = _assign_roles(columns)
        # A row in an opening gap starts with its time, and may hold a marker's text.
        if columns.channels and (site_count or not re.fullmatch(r"[-\d.,: ]+", cells[0])):
            found.append((site_count, line, columns))
    return max(found, key=lambda entry: entry[:2])[2] if found else None


def stated_rate_hz(dialect: Dialect, columns: Columns) -> float | None:
    """A rate in a title above the header, as in `%Sample Rate = 250 Hz`. Of two, either may be another sensor's."""
    titles = (dialect.separator.join(cells).rstrip(dialect.separator) for cells in dialect.preamble[: columns.line - 1])
    rates_hz = {float(rate.replace(",", ".")) for title in titles for rate in _STATED_RATE.findall(title)}
    return rates_hz.pop() if len(rates_hz) == 1 else None


def _assign_roles(columns: Columns) -> int:
    """Returns the number of columns that name a site."""
    others, further_markers = [], []
    for at, name in enumerate(columns.names):
        role = next((role for role, pattern in _ROLES.items() if pattern.fullmatch(name.lower())), None)
        if role is None:
            others.append(at)
        elif columns.roles.setdefault(role, at) != at and role == "marker":
            further_markers.append(at)
    site_count = sum(site(columns.names[at]) is not None for at in others)
    if site_count:
        columns.channels = [at for at in others if site(columns.names[at]) or _NUMBERED.fullmatch(columns.names[at])]
    else:
        columns.channels = [at for at in others if not is_other_signal(columns.names[at])]
    left_out = (printable(columns.names[at]) for at in others + further_markers if at not in columns.channels)
    columns.left_out = list(dict.fromkeys(left_out))
    return site_count
