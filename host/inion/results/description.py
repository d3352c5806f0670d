"""A result in words and tables. Reports, the terminal, the live page and the agent all work from this alone."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from inion.figures.plot import Plot


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: str = ""


@dataclass(frozen=True)
class Link:
    """A table's cell that leads somewhere in the page. In Markdown it is its text alone."""

    text: str
    target: str


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str | Link]]


@dataclass(frozen=True)
class Chart:
    """A figure that is yet to be drawn. `draw` gives None if it finds nothing to show."""

    name: str
    caption: str
    draw: Callable[[], Plot | None]


@dataclass(frozen=True)
class Description:
    # What the measurements mean, in a few sentences.
    findings: Sequence[str]
    # With none, a report shows the tables of quality in their place.
    measurements: Sequence[Paragraph | Table] = ()
    limits: Sequence[str] = ()
    # The sentences of Methods that follow those on the quality gate.
    methods: Sequence[str] = ()
    # The user's own names for the conditions, if the workflow has any.
    conditions: Sequence[str] = ()
    # For each recording, or under "" for all, a clause on what became of its samples: "9 of 10 windows are valid".
    yields: Mapping[str, str] = field(default_factory=dict)
    # Sentences for `ask`, by the topics that the pack's entries name under `figures`.
    answers: Mapping[str, str] = field(default_factory=dict)
    # Counts that stand for long lists, which a language model is never sent.
    derived: Mapping[str, Any] = field(default_factory=dict)


def shown(value: float | None, spec: str = ".3g", unit: str = "") -> str:
    """A figure as a table shows it, with no exponent."""
    if value is None:
        return "not measured"
    return f"{value:{',.0f' if spec == '.3g' and abs(value) >= 999.5 else spec}}{unit}"


def p_in_words(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
