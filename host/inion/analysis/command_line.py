"""The keywords of `inion.analyze` as the arguments of `inion analyze`, and arguments as a line for the user's shell."""

import glob
import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from inion.analysis.options import OptionSpec, flag_of

# More files than this are given by a wildcard, if one matches them and no others.
_MOST_FILES_NAMED = 12


def _text(value: Any, between_numbers: str = "-") -> str:
    if isinstance(value, float):
        return f"{value:.10g}"
    if not isinstance(value, tuple | list):
        return str(value)
    if len(value) == 2 and all(isinstance(end, float) for end in value):
        return ("," if value[0] < 0 else between_numbers).join(map(_text, value))
    return ",".join(map(_text, value))


def _values(name: str, value: Any, spec: OptionSpec | None) -> Iterator[str]:
    """One text for each time that the flag is given."""
    if isinstance(value, Mapping):
        yield ",".join(f"{old}={new}" for old, new in value.items())
    elif spec is None or not isinstance(value, tuple):
        yield _text(value)
    elif name == "site_contrast":
        yield "-".join(value)
    elif not spec.repeatable:
        yield _text(value, "," if spec.metavar == "START,END" else "-")
    elif all(isinstance(item, str) for item in value) and name != "baseline":
        yield _text(value)
    else:
        for item in value:
            is_named = isinstance(item, tuple) and isinstance(item[0], str)
            yield f"{item[0]}={_text(item[1])}" if is_named else _text(item)


def flags(keywords: Mapping[str, Any], specs: Mapping[str, OptionSpec]) -> list[str]:
    """`keywords` are as a plan's `keywords()` gives them."""
    arguments = []
    for name, value in keywords.items():
        spec = specs.get(name)
        if spec and spec.switch_flag:
            arguments.append(spec.switch_flag)
        else:
            arguments += [part for text in _values(name, value, spec) for part in (flag_of(name), text)]
    return arguments


def shell_line(arguments: Sequence[str]) -> str:
    return subprocess.list2cmdline(arguments) if os.name == "nt" else shlex.join(arguments)


def files_in_a_line(paths: Sequence[Path]) -> str:
    names = [os.path.join(os.curdir, path) if str(path).startswith("-") else str(path) for path in paths]
    pieces = [re.split(r"(\d+)", name) for name in names]
    if len(names) > _MOST_FILES_NAMED and len(set(map(len, pieces))) == 1:
        pattern = "".join(column[0] if len(set(column)) == 1 else "*" for column in zip(*pieces, strict=True))
        if re.fullmatch(r"[\w./\\:*-]+", pattern) and sorted(glob.glob(pattern)) == sorted(names):
            return pattern
    return shell_line(names)
