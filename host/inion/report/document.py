"""A report as a list of elements, and its two renderings. All text is escaped here, so callers pass plain strings."""

import base64
import hashlib
import html
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from inion.results.description import Link, Paragraph, Table


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Picture:
    path: str
    caption: str
    # A page that is not to hold the EEG leaves such a picture out.
    shows_signal: bool = False


@dataclass(frozen=True)
class Banner:
    """A verdict that must be seen first. `tone` is "good", "usable" or "unusable", and gives its colour."""

    tone: str
    lead: str
    text: str


@dataclass(frozen=True)
class SignalViewer:
    """The pan-and-zoom view of a recording, which only the page has. `name` is what links to it start with.

    `content` is what the checks found. `samples` is the EEG, which lies beside the page unless it is embedded.
    """

    name: str
    content: Mapping[str, Any]
    samples: Mapping[str, Any]


Element = Heading | Paragraph | Bullets | Table | Picture | Banner | SignalViewer | Link
SIGNAL_FILE = "signal.js"

_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
# An underscore inside a word is not emphasis; a colon or dot is escaped only where it would make a link.
_MARKUP = re.compile(r"[<>&\\`*\[\]|~#$]|(?<!\w)_|_(?!\w)|:(?=//)|(?<=www)\.")
# A table of over twice this many rows shows these, and the rest when it is opened.
_ROWS_IN_VIEW = 15
_MEDIA_TYPES = {"png": "image/png", "svg": "image/svg+xml"}


def file_prefix(recording: str) -> str:
    """What the files and arrays of one of several recordings start with: "rest_"."""
    return recording and f"{recording.lower().replace(' ', '_')}_"


def _plain(text: str | Link) -> str:
    text = text.text if isinstance(text, Link) else text
    return _MARKUP.sub(lambda found: _ENTITIES.get(found[0], f"\\{found[0]}"), " ".join(text.split()))


def to_markdown(elements: Sequence[Element]) -> str:
    parts = []
    for element in elements:
        match element:
            case Heading(text, level):
                parts.append(f"{'#' * level} {_plain(text)}")
            case Paragraph(text, lead) | Banner(_, lead, text):
                parts.append(f"**{_plain(lead)}** {_plain(text)}" if lead else _plain(text))
            case Bullets(items) if items:
                parts.append("\n".join(f"- {_plain(item)}" for item in items))
            case Table(header, rows) if rows:
                lines = [map(_plain, header), ["---"] * len(header), *(map(_plain, row) for row in rows)]
                parts.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
            case Picture(path, caption):
                parts.append(f"![{_plain(caption)}]({path})\n\n*{_plain(caption)}*")
    return "\n\n".join(parts) + "\n"


def _tags(name: str, texts: Sequence[str | Link]) -> str:
    def content(text: str | Link) -> str:
        if isinstance(text, Link):
            return f'<a href="{html.escape(text.target)}">{html.escape(text.text)}</a>'
        return html.escape(text)

    return "".join(f"<{name}>{content(text)}</{name}>" for text in texts)


def _table(header: Sequence[str], rows: Sequence[Sequence[str | Link]]) -> str:
    body = "\n".join(f"<tr>{_tags('td', row)}</tr>" for row in rows)
    return f'<div class="wide"><table><thead><tr>{_tags("th", header)}</tr></thead>\n{body}</table></div>'


def _html(element: Element, pictures: Mapping[str, bytes]) -> str:
    match element:
        case Heading(text, level):
            return _tags(f"h{level}", [text])
        case Paragraph(text, lead):
            return f"<p>{_tags('strong', [lead]) + ' ' if lead else ''}{html.escape(text)}</p>"
        case Banner(tone, lead, text):
            return f'<p class="banner {html.escape(tone)}">{_tags("strong", [lead])} {html.escape(text)}</p>'
        case Link():
            return _tags("nav", [element])
        case Bullets(items) if items:
            return f"<ul>{_tags('li', items)}</ul>"
        case Table(header, rows) if len(rows) > 2 * _ROWS_IN_VIEW:
            more = _tags("summary", [f"The other {len(rows) - _ROWS_IN_VIEW:,} rows"])
            return (
                f"{_table(header, rows[:_ROWS_IN_VIEW])}<details>{more}{_table(header, rows[_ROWS_IN_VIEW:])}</details>"
            )
        case Table(header, rows) if rows:
            return _table(header, rows)
        case Picture(path, caption):
            source = f"data:{_MEDIA_TYPES[path[-3:]]};base64,{base64.b64encode(pictures[path]).decode()}"
            image = f'<img src="{source}" alt="{html.escape(caption)}">'
            return f"<figure>{image}{_tags('figcaption', [caption])}</figure>"
    return ""


def _json_pieces(content: Mapping[str, Any]) -> Iterator[str]:
    """It can be megabytes, so it is never made one string. With no < in it, no text of a user's can end an element."""
    for piece in json.JSONEncoder(separators=(",", ":"), allow_nan=False).iterencode(content):
        yield piece.replace("<", "\\u003c")


def _viewer_pieces(viewer: SignalViewer, embeds_signal: bool) -> Iterator[str]:
    yield f'<div class="viewer" id="{viewer.name}">{_page_file("viewer.html")}<script type="application/json">'
    yield from _json_pieces({**viewer.content, "samples": viewer.samples if embeds_signal else None})
    yield "</script></div>\n"


def signal_script(viewers: Iterable[SignalViewer]) -> Iterator[str]:
    """The samples as a script, which is the one kind of file that a page opened from the disk may load."""
    yield "globalThis.inionSamples = "
    yield from _json_pieces({viewer.name: viewer.samples for viewer in viewers})
    yield ";\n"


def _page_file(name: str) -> str:
    return (files("inion.report") / "page" / name).read_text("utf-8")


def to_html(elements: Sequence[Element], pictures: Mapping[str, bytes]) -> str:
    return "".join(html_pieces(elements, pictures))


def html_pieces(
    elements: Sequence[Element], pictures: Mapping[str, bytes], embeds_signal: bool = False
) -> Iterator[str]:
    """One page, which may run nothing but the viewer's own script, and load nothing but the viewer's samples."""
    title = next(element.text for element in elements if isinstance(element, Heading))
    policy, scripts = "default-src 'none'; img-src data:; style-src 'unsafe-inline'", []
    if any(isinstance(element, SignalViewer) for element in elements):
        script = '"use strict";\n' + "".join(map(_page_file, ("samples.js", "edits.js", "painter.js", "viewer.js")))
        policy += f"; script-src 'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
        scripts = [f"<script>{script}</script>\n"]
        if not embeds_signal:
            policy += " 'self' file:"
            scripts.insert(0, f'<script src="{SIGNAL_FILE}"></script>\n')
    yield '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
    yield f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
    yield '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
    yield f"{_tags('title', [title])}\n<style>\n{_page_file('style.css')}</style>\n"
    for element in elements:
        if isinstance(element, SignalViewer):
            yield from _viewer_pieces(element, embeds_signal)
        elif isinstance(element, Picture) and element.shows_signal and not embeds_signal:
            continue
        elif text := _html(element, pictures):
            yield text + "\n"
    yield from scripts
    yield "</html>\n"
