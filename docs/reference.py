"""Write reference.md from the docstrings of the public names: `python docs/reference.py`."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import inion

PAGE = Path(__file__).with_suffix(".md")
# A class has further members, which Inion's own modules use.
PUBLIC_MEMBERS = {
    "Gate": ("run", "start", "feed", "propose", "request", "context", "decline", "renew", "close"),
    "Recording": ("sample_count", "duration_s", "crop", "pick", "to_mne", "from_mne"),
    "Result": ("to_dataframe", "to_csv", "plot", "to_mne"),
}
_HEAD = """# Python reference

`make docs` writes this page from the docstrings. `help(inion.NAME)` also has examples.
"""


def parameters_of(value: Any) -> list[inspect.Parameter]:
    """Those that a user gives. A result is never made by hand."""
    if isinstance(value, property) or value is inion.Result:
        return []
    return [each for each in inspect.signature(value).parameters.values() if each.name != "self"]


def _sections(value: Any) -> dict[str, str]:
    summary, *parts = re.split(r"\n(\w+)\n-{3,}\n", inspect.getdoc(value) or "")
    return {"": summary} | dict(zip(parts[::2], parts[1::2], strict=True))


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _entry(name: str) -> Iterator[str]:
    value = getattr(inion, name)
    sections = _sections(value)
    yield f"## inion.{name}\n\n{sections[''].strip()}\n"
    if parameters := re.findall(r"(?m)^(\S.*)\n((?: +.*\n?)+)", sections.get("Parameters", "")):
        yield "| Parameter | Is |\n|---|---|"
        yield from (f"| `{names}` | {_one_line(text)} |" for names, text in parameters)
        yield ""
    if returns := sections.get("Returns"):
        described = re.sub(r"^\w+\n", "", returns)
        yield f"Returns: {_one_line(described)}\n"
    if name in PUBLIC_MEMBERS:
        yield "| Member | Is |\n|---|---|"
        for member_name in PUBLIC_MEMBERS[name]:
            member = getattr(value, member_name)
            call = f"({', '.join(each.name for each in parameters_of(member))})" if callable(member) else ""
            yield f"| `{member_name}{call}` | {_sections(member)[''].splitlines()[0]} |"
        yield ""


def reference() -> str:
    return "\n".join([_HEAD, *(line for name in sorted(inion.__all__, key=str.swapcase) for line in _entry(name))])


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8", newline="\n")
