"""What a workflow must provide, and how one is found by its name."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Any, Generic, TypeVar

from inion.analysis.clean_signal import CleanSignal
from inion.analysis.options import Options
from inion.errors import InionError
from inion.notice import Notice
from inion.recording.model import Marker
from inion.recording.posterior import posterior_sites
from inion.results.across_people import PeoplesWaves, Waves
from inion.results.description import Chart, Description
from inion.results.identity import Identity
from inion.results.measured import Measured
from inion.results.model import Result, ResultModel
from inion.workflows import PACKAGES

OwnOptions = TypeVar("OwnOptions", bound=Options)
OwnResult = TypeVar("OwnResult", bound=Result)


class Workflow(ABC, Generic[OwnOptions, OwnResult]):
    # The same as its package's.
    name: str
    title: str
    summary: str
    # Its fields are the workflow's flags and keywords.
    options: type[OwnOptions]
    result: type[OwnResult]
    # The names of the recordings that it takes, in order. A single recording has no name.
    roles: tuple[str, ...] = ("",)
    # Whether it takes any number of one person's recordings instead, and pools them. Its result is a PooledResult.
    pools: bool = False
    # Whether it estimates anything from the signal, and so needs good sites, their true names and the unit.
    estimates: bool = True
    # The measure that a study's front page leads with.
    main_measure: str = ""
    # Quality checks that do not matter to it, by name.
    ignored_checks: tuple[str, ...] = ()
    # Whether its measures are voltages, whose mean over the channels of the reference is zero.
    measures_voltages: bool = False
    # What `across_people` gives, for a workflow that has `waves`.
    group_part: type[ResultModel] | None = None

    def arrange(self, identities: Sequence[Identity], options: OwnOptions) -> Sequence[int]:
        """The order in which the recordings that were given take the roles."""
        return range(len(identities))

    def sites(self, channels: Sequence[str]) -> tuple[str, ...]:
        """The channels to estimate from, unless the user names others."""
        return tuple(channels)

    def stimulus_hz(self, markers: Sequence[Marker], options: OwnOptions) -> tuple[float, ...]:
        """The frequencies of a flicker, which the quality checks must not read as muscle or mains."""
        return ()

    def find_bad_sites(self, signals: Iterable[CleanSignal], options: OwnOptions) -> Notice | None:
        """A notice that names further channels to leave out of everything, the reference included."""
        return None

    @abstractmethod
    def measure(self, signals: Sequence[CleanSignal], options: OwnOptions) -> Measured:
        """The signals all have the same channels. It raises NothingToMeasure if they are too poor."""

    @abstractmethod
    def describe(self, result: OwnResult) -> Description: ...

    def figures(self, result: OwnResult, signals: Sequence[CleanSignal]) -> Iterable[Chart]:
        """The charts of the result, with the one that shows its finding first.

        Import their module in here, as a run without figures never needs matplotlib.
        """
        return ()

    def waves(self, result: OwnResult) -> Waves | None:
        """Whole waveforms or maps, for a study to average and contrast as it does single measures."""
        return None

    def across_people(self, waves: PeoplesWaves) -> ResultModel | None:
        """The group's own part of group.json, which the next two are given."""
        return None

    def describe_group(self, part: Any) -> Description:
        return Description(findings=[])

    def group_figures(self, part: Any) -> Iterable[Chart]:
        return ()


class PosteriorWorkflow(Workflow[OwnOptions, OwnResult]):
    """A workflow on the sites over the back of the head, so that a blink at Fp1 costs it nothing."""

    main_measure = "log_alpha_power"

    def sites(self, channels: Sequence[str]) -> tuple[str, ...]:
        if found := posterior_sites(channels):
            return found
        raise InionError(
            f"The {self.name} workflow needs a posterior site, such as O1, Oz or POz, and this recording has none. "
            "Name the channels to use with --sites. The quality and psd workflows work on any montage.",
            "missing_sites",
        )


def find_workflow(name: str) -> Workflow[Any, Any]:
    if name not in PACKAGES:
        raise InionError(f"There is no workflow {name!r}. Choose from {', '.join(PACKAGES)}.")
    return import_module(f"{PACKAGES[name]}.workflow").WORKFLOW


def all_workflows() -> list[Workflow[Any, Any]]:
    return [find_workflow(name) for name in PACKAGES]
