"""Text files: NeuraDock's rows, or a table."""

from dataclasses import replace
from pathlib import Path

from inion.formats.renaming import finish_layout
from inion.formats.text.columns import find_header, stated_header
from inion.formats.text.dialect import sniff
from inion.formats.text.neuradock import is_neuradock, read_neuradock
from inion.formats.text.table import read_table
from inion.recording.layout import Layout
from inion.recording.model import Recording
from inion.recording.sites import site


def read_text_file(path: Path, layout: Layout) -> Recording:
    """Read a .csv, .tsv or .txt file."""
    dialect = sniff(path)
    header = find_header(dialect)
    names = layout.names_in_order
    if header is None:
        names_every_column = len(names) >= dialect.width
    else:
        names_every_column = len(names) == len(header.names) > len(header.signals)
    if names_every_column:
        return read_table(path, dialect, stated_header(names, header), replace(layout, channels=None))
    names_sites = header is not None and any(site(name) for name in header.names)
    if header is None or (
        not names_sites and path.name.lower().endswith((".txt", ".txt.gz")) and is_neuradock(dialect)
    ):
        # The caller sees to the rate and the events, as for a table.
        return finish_layout(read_neuradock(path, dialect), replace(layout, events=None, rate_hz=None))
    return read_table(path, dialect, header, layout)
