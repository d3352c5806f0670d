"""Whole waveforms or maps, as a workflow gives them to a study and gets them back for all its people."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from inion.measures.statistics import Sample
from inion.recording.model import Floats


class ConditionWaves(NamedTuple):
    """`values` has sites along its first axis and times along its last."""

    values: Floats
    trial_count: int
    rejected_count: int


@dataclass(frozen=True, eq=False)
class Waves:
    """One person's. `settings` is the workflow's own part of their result, with the values taken out of it."""

    sites: Sequence[str]
    times_s: Floats
    conditions: Mapping[str, ConditionWaves]
    settings: Any


class GrandAverage(NamedTuple):
    """`values` has people along its first axis. The counts are over all of them."""

    values: Floats
    trial_count: int
    rejected_count: int


class WaveContrast(NamedTuple):
    """A difference within people is one sample, and one between groups is two."""

    condition: str
    baseline: str
    samples: Sequence[Sample]


@dataclass(frozen=True, eq=False)
class PeoplesWaves:
    sites: Sequence[str]
    times_s: Floats
    averages: Mapping[str, GrandAverage]
    contrasts: Sequence[WaveContrast]
    # Each person's `Waves.settings`.
    settings: Sequence[Any]
