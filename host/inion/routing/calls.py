"""An assistant's call: its arguments frozen, written out for the wearer, and checked for the gate's own files."""

import json
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from inion.errors import InionError

# About a minute's reading, which fits a laptop's screen.
MOST_CHARACTERS = 1200
MOST_LINES = 16
# Characters that Unicode counts as letters, marks or symbols, though they draw nothing.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")
# More marks than this on one letter can be piled up to cover the line above.
_MOST_MARKS = 3
# Nobody can follow brackets that are nested deeper.
_DEEPEST = 12
_COULD_BE_PATH = re.compile("[^\0\ud800-\udfff]{1,4096}")
# An argument with one of these words in its name says where a tool works, and not what it works on.
_WORKPLACE_WORDS = {"repo", "repository", "cwd", "workdir", "working", "workspace"}
# A tool whose name begins with one of these only tells what a folder holds.
_LISTING_VERBS = {"list", "ls", "tree", "stat", "find", "search"}


def printable(text: str) -> str:
    """The text with each character that hides, covers or reorders text written as an escape, such as \\u202e."""
    shown, mark_count = [], 0
    for character in text:
        mark_count = mark_count + 1 if unicodedata.category(character).startswith("M") else 0
        is_plain = character.isprintable() and not _BLANK.match(character) and mark_count <= _MOST_MARKS
        shown.append(character if is_plain else character.encode("unicode_escape").decode())
    return "".join(shown)


@dataclass(frozen=True)
class FrozenArguments:
    """Arguments as JSON text. What is shown, what is logged and what is run are all read from this one text."""

    text: str

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "FrozenArguments":
        try:
            return cls(json.dumps(dict(arguments), allow_nan=False))
        except (TypeError, ValueError, RecursionError) as error:
            raise InionError(f"A call's arguments must be names with values that JSON can hold: {error}") from error

    def thawed(self) -> dict[str, Any]:
        """A new copy of the arguments."""
        return json.loads(self.text)

    @cached_property
    def canonical(self) -> str:
        """The same text for the same arguments in any order."""
        return json.dumps(self.thawed(), sort_keys=True)

    @cached_property
    def lines(self) -> list[str]:
        """One line for each argument. A value is JSON, so it cannot start a line that passes for another argument."""
        return [
            printable(f"{name if name.isidentifier() else json.dumps(name)}: {json.dumps(value, ensure_ascii=False)}")
            for name, value in self.thawed().items()
        ]

    @property
    def is_readable(self) -> bool:
        # JSON spends at most twelve characters on one, so longer text need not be written out to be refused.
        if len(self.text) > 12 * MOST_CHARACTERS:
            return False
        if len(self.lines) > MOST_LINES or sum(map(len, self.lines)) > MOST_CHARACTERS:
            return False
        return all(depth <= _DEEPEST for depth, _ in _parts(self.thawed()))


def _parts(arguments: object) -> Iterator[tuple[int, object]]:
    """Every name and value at any depth, with that depth."""
    pending = [(0, arguments)]
    while pending:
        depth, value = pending.pop()
        yield depth, value
        if isinstance(value, dict):
            pending += [(depth + 1, part) for part in (*value, *value.values())]
        elif isinstance(value, list):
            pending += [(depth + 1, part) for part in value]


def _plain(path: str | Path) -> str:
    return unicodedata.normalize("NFC", str(path)).replace("\\", "/").casefold()


def _words(name: str) -> list[str]:
    """Those of a name such as repo_path or repoPath."""
    return [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def _texts(value: object) -> set[str]:
    """Every text at any depth, also as it reads if it is a URL."""
    given = {part for _, part in _parts(value) if isinstance(part, str)}
    return given | {unquote(text).removeprefix("file://") for text in given}


def _paths(texts: Iterable[str]) -> list[str]:
    return [os.path.expanduser(text.strip()) for text in texts if _COULD_BE_PATH.fullmatch(text) and text.strip()]


def _place(*parts: str | Path) -> str:
    return _plain(os.path.realpath(os.path.join(*parts))).rstrip("/") + "/"


class ProtectedPaths:
    """The gate's own files and settings folder. `bases` are the folders from which a tool may take a relative path.

    A file is known by its name wherever that stands, numbered copies too, and by any link or path that leads to it.
    """

    def __init__(self, files: Iterable[Path], settings: Path, bases: Iterable[Path]) -> None:
        files = list(files)
        self._places = tuple(_place(path) for path in (*files, settings))
        spellings = [each for path in (*files, settings) for each in (Path(os.path.abspath(path)), path.resolve())]
        self._enclosing = {_place(folder) for path in spellings for folder in path.parents}
        self._bases = list(dict.fromkeys(bases))
        names = [rf"(?<![\w.-]){re.escape(_plain(path.stem))}(-\d+)?{re.escape(_plain(path.suffix))}" for path in files]
        folders = [re.escape(_plain(folder)) for folder in (settings.absolute(), settings.resolve())]
        self._mention = re.compile(rf"({'|'.join([*names, *folders])})(?![\w-])")

    def are_named(self, arguments: Mapping[str, Any]) -> bool:
        texts = _texts(dict(arguments))
        if any(self._mention.search(_plain(text)) for text in texts):
            return True
        paths = _paths(texts)
        # One argument may be the folder that another is relative to, as a repository is for its files.
        bases = [*self._bases, *[path for path in paths if os.path.isabs(path) and os.path.isdir(path)][:MOST_LINES]]
        return any(self._leads_there(base, path) for base in bases for path in paths)

    def are_enclosed(self, tool: str, arguments: Mapping[str, Any]) -> bool:
        """Whether the call acts on a whole folder that holds them, as moving, copying or deleting it would.

        Any tool may work inside such a folder, and one that lists may name it. What is not known to do so is refused.
        """
        if _LISTING_VERBS.intersection(_words(tool)[:1]):
            return False
        workplaces, targets = [], []
        for name, value in arguments.items():
            is_workplace = isinstance(value, str) and _WORKPLACE_WORDS.intersection(_words(name))
            (workplaces if is_workplace else targets).extend(_paths(_texts(value)))
        bases = [os.path.join(base, workplace) for base in self._bases for workplace in workplaces]
        bases = list(filter(os.path.isdir, bases)) or self._bases
        return any(_place(base, target) in self._enclosing for base in bases for target in targets)

    def _leads_there(self, base: str | Path, path: str) -> bool:
        # A bare word counts only if it is a file. Otherwise a tool that runs in the settings folder could get no text.
        if not (os.path.dirname(path) or os.path.lexists(os.path.join(base, path))):
            return False
        return _place(base, path).startswith(self._places)
