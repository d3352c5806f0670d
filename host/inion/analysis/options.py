"""What a user may choose about an analysis.

An options class is a frozen dataclass whose fields are made by `option`. Each field is a keyword of `inion.analyze` and
a flag of `inion analyze`, so a workflow gets both by naming its class.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self, TypeVar, get_args

from inion.analysis.option_values import (
    Range,
    named_values,
    names,
    number_between,
    one_of,
    parse_trials,
    range_within,
    ranges,
    site_pair,
    sites_and_spans,
    switch,
    texts,
)
from inion.dsp import BANDS_HZ
from inion.errors import InionError

_Value = TypeVar("_Value")
ProfileName = Literal["default", "published"]
FIGURE_FORMATS = ("png", "svg")
# Spectra are kept up to here, clear of the mains.
TOP_HZ = 45.0
# The 1/f background is fitted from 3 to 30 Hz, and needs room on both sides of alpha.
_ALPHA_WITHIN_HZ = (5.0, 20.0)
# The reference that is the mean of all good channels.
AVERAGE = "average"
WITHIN_HELP = (
    "A factor that varies within a person: task, session, or a column of the table of people or of the events."
)


@dataclass(frozen=True)
class OptionSpec:
    help: str
    # From what a user types or passes to the field's value. It raises an InionError that says what is expected.
    parse: Callable[[Any], Any]
    metavar: str | None = None
    repeatable: bool = False
    # The flag of an option that takes no value. It turns the default round.
    switch_flag: str | None = None


def option(
    default: _Value, help: str, parse: Callable[[Any], _Value], metavar: str | None = None, *, repeatable: bool = False
) -> _Value:
    return field(default=default, metadata={"spec": OptionSpec(help, parse, metavar, repeatable)})


def switch_option(default: bool, flag: str, help: str) -> bool:
    return field(default=default, metadata={"spec": OptionSpec(help, switch, switch_flag=flag)})


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _bands(given: Any) -> tuple[tuple[str, Range], ...]:
    parse = named_values(range_within(0.5, TOP_HZ, "A band, in hertz,", "alpha=7-12"), "alpha=7-12")
    bands = {name.casefold(): edges for name, edges in parse(given)}
    for name, (low_hz, high_hz) in bands.items():
        if not name.isidentifier():
            raise InionError(f"A band's name is letters, digits and _, not {name!r}.")
        if high_hz - low_hz < 1:
            raise InionError(f"The {name} band must be at least 1 Hz wide.")
        if name == "alpha" and not _ALPHA_WITHIN_HZ[0] <= low_hz < high_hz <= _ALPHA_WITHIN_HZ[1]:
            raise InionError(f"The alpha band must lie between {_ALPHA_WITHIN_HZ[0]:g} and {_ALPHA_WITHIN_HZ[1]:g} Hz.")
    return tuple(bands.items())


@dataclass(frozen=True)
class OptionGroup:
    @classmethod
    def specs(cls) -> dict[str, OptionSpec]:
        return {each.name: each.metadata["spec"] for each in fields(cls)}

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """From those of the given values that are this class's. None stands for the default."""
        specs = cls.specs()
        chosen = {name: value for name, value in given.items() if name in specs and value is not None}
        return cls(**{name: specs[name].parse(value) for name, value in chosen.items()})

    def stated(self) -> dict[str, Any]:
        """The values that differ from their defaults."""
        return {each.name: value for each in fields(self) if (value := getattr(self, each.name)) != each.default}


@dataclass(frozen=True)
class Options(OptionGroup):
    """The options of every workflow. From `sites` on they are the researcher's edits, which a file can also hold."""

    profile: ProfileName = option(
        "default", "`published` gives NeuraDock's numbers.", one_of(get_args(ProfileName), "profile"), "NAME"
    )
    mains_hz: int | None = option(
        None, "Check this mains frequency, instead of both.", one_of((50, 60), "mains frequency in Hz"), "50|60"
    )
    exclude_trials: tuple[int, ...] = option(
        (), "Trials of an .npy batch to leave out, from 1.", parse_trials, "1,8-10"
    )
    site_contrast: tuple[str, ...] = option((), "Measure the first site less the second.", site_pair, "C3-C4")
    sites: tuple[str, ...] = option((), "The channels to estimate from.", names, "O1,Oz,O2", repeatable=True)
    bad: tuple[str, ...] = option((), "Channels to leave out as bad.", names, "O1", repeatable=True)
    keep: tuple[str | Range, ...] = option(
        (),
        "Channels, or spans in seconds, to use whatever the checks find.",
        sites_and_spans,
        "Oz|6-7",
        repeatable=True,
    )
    reject: tuple[Range, ...] = option(
        (),
        "A span to leave out, in seconds from the start of the file.",
        ranges(range_within(0, math.inf, "A span to reject, in seconds,", "10-40")),
        "10-40",
        repeatable=True,
    )
    crop: Range | None = option(
        None, "Analyse only these seconds.", range_within(0, math.inf, "A crop, in seconds,", "5-65"), "5-65"
    )
    reference: tuple[str, ...] = option(
        (), "Subtract the mean of all good channels, or of those named.", names, "average|TP9,TP10"
    )
    band: tuple[tuple[str, Range], ...] = option(
        (), "Move a band's edges, or add a band.", _bands, "alpha=7-12", repeatable=True
    )
    filter: Range | None = option(
        None,
        "Band-pass the signal before estimating, in hertz.",
        range_within(0.01, 1000, "A filter's pass band, in hertz,", "1-20"),
        "1-20",
    )

    def __post_init__(self) -> None:
        sites, pair = ({name.casefold() for name in names} for names in (self.sites, self.site_contrast))
        if sites and pair and sites != pair:
            raise InionError("--site-contrast names the sites itself. Leave out --sites.")

    @property
    def bands_hz(self) -> dict[str, Range]:
        return BANDS_HZ | dict(self.band)

    @property
    def highest_measured_hz(self) -> float:
        """Steady mains above this changes no estimate."""
        return TOP_HZ

    def site_weights(self, site_count: int) -> list[float]:
        """What makes one value of those at the sites: their mean or, with --site-contrast, their difference."""
        return [1.0, -1.0] if self.site_contrast else [1 / site_count] * site_count

    @property
    def kept_channels(self) -> tuple[str, ...]:
        return tuple(each for each in self.keep if isinstance(each, str))

    @property
    def kept_spans(self) -> tuple[Range, ...]:
        return tuple(each for each in self.keep if not isinstance(each, str))

    @property
    def has_average_reference(self) -> bool:
        return self.reference == (AVERAGE,)


@dataclass(frozen=True)
class WindowOptions(Options):
    """The options of a workflow that cuts the signal into windows."""

    window_s: float = option(
        4.0, "The length of a window. Default: 4.", number_between(1, 60, "A window's length", "s"), "SECONDS"
    )
    step_s: float = option(
        1.0,
        "The time from one window to the next. Default: 1.",
        number_between(0.1, 3600, "The step between windows", "s"),
        "SECONDS",
    )


@dataclass(frozen=True)
class ReportOptions(OptionGroup):
    """What is written beside the numbers."""

    figures: bool = switch_option(True, "--no-figures", "Draw no figures, and leave out the viewer.")
    signal: bool = switch_option(True, "--no-signal", "Leave out the viewer, and the figure of the traces.")
    embed_signal: bool = switch_option(False, "--embed-signal", "Put the viewer's samples into report.html itself.")
    clean_signal: bool = switch_option(
        False, "--clean-signal", "In a study too, write each clean signal and average wave."
    )
    figure_format: str = option("png", "Default: png.", one_of(FIGURE_FORMATS, "format of the figures"), "png|svg")

    def __post_init__(self) -> None:
        if self.embed_signal and not (self.signal and self.figures):
            raise InionError("--embed-signal needs the viewer, which --no-signal and --no-figures leave out.")


@dataclass(frozen=True)
class Design(OptionGroup):
    """What a study sets against what. A change of design measures nothing again."""

    within: tuple[str, ...] = option((), WITHIN_HELP, names, "COLUMN", repeatable=True)
    between: tuple[str, ...] = option(
        (),
        "A column of the table of people. Groups give a contrast, and a score a correlation.",
        names,
        "COLUMN",
        repeatable=True,
    )
    pool: tuple[str, ...] = option(
        (), "Pool a person's sessions, or tasks, as if they were runs.", names, "session|task", repeatable=True
    )
    baseline: tuple[str, ...] = option(
        (),
        "What the other conditions are contrasted with, or a factor's baseline, as in session=pre.",
        texts,
        "NAME",
        repeatable=True,
    )
    exclude_people: tuple[str, ...] = option((), "People to leave out of the group.", names, "03,07", repeatable=True)

    def __post_init__(self) -> None:
        if unknown := {name.casefold() for name in self.pool} - {"session", "task"}:
            raise InionError(f"--pool takes session or task, not {min(unknown)!r}.")
        named = [name.casefold() for name in (*self.within, *self.between, *self.pool)]
        if twice := [name for name in named if named.count(name) > 1]:
            raise InionError(f"{twice[0]} can be only one of --within, --between and --pool.")
        if len(self.baselines) < len(self.baseline):
            raise InionError("--baseline is given twice for one factor.")

    @property
    def baselines(self) -> dict[str, str]:
        """Each baseline by its factor, in lower case. One that names no factor is that of the conditions."""
        factors = {name.casefold() for name in (*self.within, *self.between, "session", "task", "condition")}
        found = {}
        for text in self.baseline:
            factor, _, level = (part.strip() for part in text.partition("="))
            is_of_a_factor = level and factor.casefold() in factors
            found[factor.casefold() if is_of_a_factor else "condition"] = level if is_of_a_factor else text
        return found

    @property
    def is_across_files(self) -> bool:
        """Whether the design sets recordings against each other, and not only the events within them."""
        return bool(self.between or self.pool or {"session", "task"} & {name.casefold() for name in self.within})
