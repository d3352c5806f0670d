"""A result in words and tables. Reports, the terminal, the live page and the agent all work from this alone."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The parts of measures' names that are not written in lower case.
_SPELLINGS = {"hz": "Hz", "db": "(dB)", "uv": "(µV)", "snr": "SNR", "iaf": "alpha frequency in"}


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
    draw: Callable[[], Figure | None]
    # Whether it shows the samples themselves.
    shows_signal: bool = False


@dataclass(frozen=True)
class RejectedEpoch:
    """Times are in seconds along the recording of that name. `can_be_kept` says that --keep would overrule it."""

    recording: str
    onset_s: float
    start_s: float
    end_s: float
    condition: str
    why: str
    site: str | None
    swing_uv: float | None
    can_be_kept: bool


@dataclass(frozen=True)
class Description:
    # What the measurements mean, in a few sentences.
    findings: Sequence[str]
    # With none, a report shows the tables of quality in their place.
    measurements: Sequence[Paragraph | Table] = ()
    limits: Sequence[str] = ()
    # The sentences of Methods that follow those on the quality gate.
    methods: Sequence[str] = ()
    # The sites that it was measured at, and the sentences on its intervals and tests. A group has its own of both.
    sites: Sequence[str] = ()
    tests: Sequence[str] = ()
    # The user's own names for the conditions, if the workflow has any.
    conditions: Sequence[str] = ()
    # For each recording, or under "" for all, a clause on what became of its samples: "9 of 10 windows are valid".
    yields: Mapping[str, str] = field(default_factory=dict)
    # Sentences for `ask`, by the topics that the pack's entries name under `figures`.
    answers: Mapping[str, str] = field(default_factory=dict)
    # The stretches that the workflow itself rejected.
    rejected_epochs: Sequence[RejectedEpoch] = ()
    # Counts that stand for long lists, which a language model is never sent.
    derived: Mapping[str, Any] = field(default_factory=dict)


def shown(value: float | None, spec: str = ".3g", unit: str = "") -> str:
    """A figure as a table shows it, with no exponent."""
    if value is None:
        return "not measured"
    return f"{value:{',.0f' if spec == '.3g' and abs(value) >= 999.5 else spec}}{unit}"


def p_in_words(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def measure_label(measure: str) -> str:
    """`snr_db_at_13_hz` reads "SNR (dB) at 13 Hz"."""
    words = re.sub(r"(?<=\d)_(-?[\d.]+)ms$", r" to \1 ms", measure).split("_")
    return " ".join(_SPELLINGS.get(word, word) for word in words)
