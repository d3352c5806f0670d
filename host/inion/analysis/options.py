"""What a user may choose about an analysis.

An options class is a frozen dataclass whose fields are made by `option`. Each field is a keyword of `inion.analyze` and
a flag of `inion analyze`, so a workflow gets both by naming its class.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self, TypeVar, get_args

from inion.analysis.option_values import (
    Range,
    named_values,
    names,
    number_between,
    one_of,
    parse_trials,
    range_within,
    ranges,
)
from inion.dsp import BANDS_HZ
from inion.errors import InionError
from inion.quality.profiles import ProfileName

_Value = TypeVar("_Value")
# Spectra are kept up to here, clear of the mains.
TOP_HZ = 45.0
# The 1/f background is fitted from 3 to 30 Hz, and needs room on both sides of alpha.
_ALPHA_WITHIN_HZ = (5.0, 20.0)


@dataclass(frozen=True)
class OptionSpec:
    help: str
    # From what a user types or passes to the field's value. It raises an InionError that says what is expected.
    parse: Callable[[Any], Any]
    metavar: str | None = None
    repeatable: bool = False


def option(
    default: _Value, help: str, parse: Callable[[Any], _Value], metavar: str | None = None, *, repeatable: bool = False
) -> _Value:
    return field(default=default, metadata={"spec": OptionSpec(help, parse, metavar, repeatable)})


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
class Options:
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
    sites: tuple[str, ...] = option((), "The channels to estimate from.", names, "O1,Oz,O2", repeatable=True)
    bad: tuple[str, ...] = option((), "Channels to leave out as bad.", names, "O1", repeatable=True)
    keep: tuple[str, ...] = option(
        (), "Channels to use however noisy the quality checks find them.", names, "Oz", repeatable=True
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

    @property
    def bands_hz(self) -> dict[str, Range]:
        return BANDS_HZ | dict(self.band)

    @classmethod
    def specs(cls) -> dict[str, OptionSpec]:
        return {each.name: each.metadata["spec"] for each in fields(cls)}

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """From those of the given values that are this class's. None stands for the default."""
        specs = cls.specs()
        chosen = {name: value for name, value in given.items() if name in specs and value is not None}
        return cls(**{name: specs[name].parse(value) for name, value in chosen.items()})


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
