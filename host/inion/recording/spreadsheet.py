"""Text that stays text when a spreadsheet opens the CSV."""

# A cell that starts with one of these is run as a formula, or could be once its quotes or spaces are taken off.
# The apostrophe is here so that the escape can be undone.
_ESCAPED = ("=", "+", "-", "@", "\t", "\r", "\n", " ", '"', "'")


def as_text(cell: str) -> str:
    return f"'{cell}" if cell.startswith(_ESCAPED) else cell


def from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_ESCAPED) else cell
