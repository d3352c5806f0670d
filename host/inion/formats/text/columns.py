"""The header of a CSV: which line it is, and what each column is for."""

import re
from dataclasses import dataclass, field, replace
from itertools import chain, repeat
from unicodedata import normalize

from inion.errors import InionError
from inion.formats.text.dialect import Dialect
from inion.formats.text.row_times import SECONDS_PER_UNIT
from inion.formats.text.small_table import is_missing
from inion.recording.auxiliary import KINDS, auxiliary_kind
from inion.recording.exchange.selection import Offered, SignalSelection, select
from inion.recording.layout import LEAVE_OUT, Layout
from inion.recording.sites import is_housekeeping, is_other_signal, printable, site, uv_per_unit
from inion.recording.spreadsheet import from_text
from inion.unused import Unused

_TITLE = re.compile(
    r"(.*?)\s*(?:[(\[](.*)[)\]]|(?:[_ /]|(?:(?<=time)|(?<=stamp))(?!s$))"
    rf"((?:[nuµμm][_ ]?)?v|{'|'.join(SECONDS_PER_UNIT)}))?",
    re.IGNORECASE | re.DOTALL,
)
_ROLES = {
    "time": re.compile(
        r"t|sec(?:ond)?s?|elapsed|(?:(?:date|unix|epoch|lsl|elapsed|sample|system|host|device|local|utc)[ _]?)?"
        r"time(?:[ _]?stamp)?s?(?:[ _](?:utc|unix)|:\d+hz)?"
    ),
    "marker": re.compile(
        r"(?:marker|event|element|annotation|label|note|comment|trigger|stim)s?(?: ?\d| channel)?|sti ?\d+"
        r"|(?:marker|event|trigger|stim)[ _]?(?:value(?:[ _]?int)?|code|id)"
    ),
    # Emotiv's and g.tec's columns, which say that a sample was filled in or is invalid, or that a trigger came.
    "invented": re.compile(r"(?:eeg\.)?(?:is_?)?interpolated?"),
    "valid": re.compile(r"(?:is_?)?valid|validation indicator"),
    "hardware_marker": re.compile(r"(?:eeg\.)?(?:marker[ _]?hardware|hardware[ _]?marker)"),
    "onset": re.compile(r"marker_onset"),
    "duration": re.compile(r"marker_duration"),
    "index": re.compile(r"|#|n|id|index|row|unnamed.*|samples?.*|(?:eeg\.)?counter|pack(?:et|age).*|date"),
}
_STATED_RATE = re.compile(
    r"\b(?:sampl(?:e|ing)[ _]?(?:rate|frequency)|sampling(?=:)|fs|sfreq|srate)(?:[ _]?\(?hz\)?)?[\s:=,;|]+(?:eeg_)?"
    r"([1-9]\d{1,4}(?:[.,]\d\d?|\.\d+)?)\s*(?:hz|$|;mot_|, ?(?:samples|subject):)",
    re.IGNORECASE,
)
# Caps with more electrodes than sites number them, as in A1 to D32, and a few of those names are sites too.
_NUMBERED = re.compile(r"[A-Z]\d+")


@dataclass
class Columns:
    """A header. `line` counts from 1, and is 0 where the user named the columns. The rest are places in `names`."""

    line: int
    names: list[str]
    units: list[str]
    roles: dict[str, int] = field(default_factory=dict)
    channels: list[int] = field(default_factory=list)
    # The columns that have no role: the channels, and the signals that are left out.
    signals: list[int] = field(default_factory=list)
    further_markers: list[int] = field(default_factory=list)
    auxiliary: list[int] = field(default_factory=list)

    @property
    def unheaded(self) -> int | None:
        """Where a last column with no heading would be, if no other holds the markers."""
        if "marker" in self.roles:
            return None
        last = len(self.names) - 1
        return last if re.fullmatch(r"|unnamed.*", self.names[last].lower()) else last + 1

    @property
    def has_device_counter(self) -> bool:
        """Whether the index column is headed as a count of samples taken, and not of rows written."""
        return "index" in self.roles and bool(re.search("sample|counter|pack", self.names[self.roles["index"]].lower()))


def find_header(dialect: Dialect) -> Columns | None:
    """The line above the numbers that names the most sites, or else the last that is wide enough."""
    found = []
    for line, row in enumerate(dialect.preamble, 1):
        cells = _labels_in_one_cell(row) or row
        if sum(not is_missing(cell) for cell in cells) < max(1, dialect.width - 1) or "HEADER_DEF" in cells[0].upper():
            continue
        if found and re.match(r"#\s*marker\b", cells[0], re.IGNORECASE):
            continue
        if cells[0] in ("#", "%") and len(cells) == dialect.width + 1:  # As numpy.savetxt marks its header.
            cells = cells[1:]
        titles = [_TITLE.fullmatch(normalize("NFKC", from_text(cell)).strip().lstrip("#% ")) for cell in cells]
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


def _labels_in_one_cell(cells: list[str]) -> list[str]:
    """Emotiv's TestBench has one line of facts above its rows, and one of those lists the columns."""
    return next((cell.split(":", 1)[1].split() for cell in cells if cell.strip().lower().startswith("labels:")), [])


def stated_header(names: tuple[str, ...], found: Columns | None = None) -> Columns:
    """The header of a table whose every column the user has named."""
    columns = Columns(found.line if found else 0, list(names), found.units if found else [""] * len(names))
    _assign_roles(columns)
    columns.channels = [at for at in columns.signals if names[at] != LEAVE_OUT and not auxiliary_kind(names[at])]
    if not columns.channels:
        raise InionError("--channels leaves out every signal.")
    return columns


def apply_stated(columns: Columns, layout: Layout) -> SignalSelection:
    """Change `columns` as the user stated. Returns what becomes of each column."""
    if layout.marker_column is not None:
        headings = [name.casefold() for name in columns.names]
        if (wanted := layout.marker_column.strip().casefold()) not in headings:
            found = printable(", ".join(columns.names))
            raise InionError(f"--marker-column names {layout.marker_column!r}, which it lacks. It has: {found}.")
        marker_at = headings.index(wanted)
        columns.further_markers += [columns.roles["marker"]] if "marker" in columns.roles else []
        columns.roles = {role: at for role, at in columns.roles.items() if at != marker_at} | {"marker": marker_at}
        for places in (columns.channels, columns.signals, columns.further_markers):
            places[:] = [at for at in places if at != marker_at]
    plain = [at for at in columns.signals if not is_other_signal(columns.names[at])]
    offered = [_offered(columns, at) for at in range(len(columns.names))]
    declined = [at for at, name in enumerate(columns.names) if name == LEAVE_OUT]
    otherwise = [*columns.roles.values(), *declined]
    selection = select(
        offered, layout, columns.channels, plain, columns.signals, read_otherwise=otherwise, noun="column"
    )
    columns.channels, columns.auxiliary = list(selection.eeg), list(selection.auxiliary)
    columns.roles = {role: at for role, at in columns.roles.items() if at not in selection.eeg}
    for at in selection.eeg:
        columns.units[at] = layout.unit or columns.units[at]
    if layout.time_unit and "time" in columns.roles:
        columns.units[columns.roles["time"]] = layout.time_unit
    elif layout.time_unit:
        unused = Unused("option", ("--time-unit",), "the table has no time column")
        return replace(selection, unused=(*selection.unused, unused))
    return selection


def _offered(columns: Columns, at: int) -> Offered:
    name, unit = columns.names[at], columns.units[at]
    kind, _, own_name = name.partition(":")
    if at in columns.further_markers:
        return Offered(name, why_not="one column of markers is read, which --marker-column chooses")
    if at not in columns.signals:
        return Offered(name, why_not="another column gives the same")
    if kind in KINDS and own_name:  # As Inion writes it.
        return Offered(own_name, unit, kind)
    return Offered(name, unit, None if is_housekeeping(name) else auxiliary_kind(name))


def stated_rate_hz(dialect: Dialect, columns: Columns) -> float | None:
    """A rate in a title above the header, as in `%Sample Rate = 250 Hz`. Of two, either may be another sensor's."""
    above = dialect.preamble[: columns.line] if columns.line else dialect.preamble
    titles = (dialect.separator.join(cells).rstrip(dialect.separator) for cells in above)
    rates_hz = {float(rate.replace(",", ".")) for title in titles for rate in _STATED_RATE.findall(title)}
    return rates_hz.pop() if len(rates_hz) == 1 else None


def _assign_roles(columns: Columns) -> int:
    """Returns the number of columns that name a site."""
    others, further_markers = columns.signals, columns.further_markers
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
        columns.channels = [
            at for at in others if not is_other_signal(columns.names[at]) and not _is_own_auxiliary(columns.names[at])
        ]
    return site_count


def _is_own_auxiliary(heading: str) -> bool:
    return heading.partition(":")[0] in KINDS
