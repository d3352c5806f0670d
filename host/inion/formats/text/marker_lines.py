"""Markers that a logger wrote as lines of their own, between the rows of samples."""

import re
from collections.abc import Sequence

from inion.formats.text.small_table import is_missing
from inion.plural import counted

# Not a spreadsheet's error, such as #DIV/0! or #N/A.
_COMMENT = re.compile(r"(?!#[A-Z/0]+[!?]|#N/A)(?:[#%]+|//)\s*(.*)", re.DOTALL)
_WORD = re.compile(r"[\[<(*=\s]*[^\W\d]")


def line_marker(cells: Sequence[str], row_width: int) -> str | None:
    """The text of a comment, or of a short line that starts with a word, perhaps after its time. Otherwise None."""
    filled = [cell.strip() for cell in cells]
    while filled and not filled[-1]:
        filled.pop()
    if not filled:
        return None
    if comment := _COMMENT.fullmatch(", ".join(filled)):
        return comment[1].lstrip(", ")
    if len(filled) < row_width:
        for at, cell in enumerate(filled[:2]):
            if _WORD.match(cell) and not is_missing(cell):
                return ", ".join(filled[at:])
    return None


def line_markers_note(count: int) -> list[str]:
    """A note, if there were any."""
    return [f"{counted(count, 'line')} of text between the rows became markers."] if count else []
