"""What a workflow must provide, and how one is found by its name."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from importlib import import_module
from typing import Any, Generic, TypeVar

from inion.analysis.options import Options
from inion.errors import InionError
from inion.notice import Notice
from inion.quality.grade import GradeReason, worst
from inion.quality.screening import Screened
from inion.recording.model import Recording
from inion.recording.posterior import posterior_sites
from inion.results.description import Chart, Description
from inion.results.model import RecordingPart, Result
from inion.results.totals import total_quality, total_recording
from inion.workflows import PACKAGES

ItsOptions = TypeVar("ItsOptions", bound=Options)
ItsResult = TypeVar("ItsResult", bound=Result)


class Workflow(ABC, Generic[ItsOptions, ItsResult]):
    # The same as its package's.
    name: str
    title: str
    summary: str
    # Its fields are the workflow's flags and keywords.
    options: type[ItsOptions]
    result: type[ItsResult]
    # The names of the recordings that it takes, in order. A single recording has no name.
    inputs: tuple[str, ...] = ("",)
    # Whether it takes any number of one person's recordings instead, and pools them. Its result is a PooledResult.
    pools: bool = False
    # The measure that a study's front page leads with.
    main_measure: str = ""
    # Quality checks that do not matter to it, by name.
    ignored_checks: tuple[str, ...] = ()

    def sites(self, channels: Sequence[str]) -> tuple[str, ...]:
        """The channels to estimate from, unless the user names others."""
        return tuple(channels)

    def stimulus_hz(self, recording: Recording, options: ItsOptions) -> tuple[float, ...]:
        """The frequencies of a flicker, which the quality gate must not read as muscle or mains."""
        return ()

    @abstractmethod
    def compute(self, recordings: Mapping[str, Screened], options: ItsOptions) -> ItsResult:
        """It ends with `self.finish`."""

    @abstractmethod
    def describe(self, result: ItsResult) -> Description: ...

    def figures(self, result: ItsResult, recordings: Mapping[str, Screened]) -> Iterable[Chart]:
        """The charts of the result. Import their module in here, as a run without figures never needs it."""
        return ()

    def finish(
        self,
        parts: Mapping[str, RecordingPart],
        options: ItsOptions,
        notices: Sequence[Notice],
        grades: Sequence[GradeReason] = (),
        **fields: Any,
    ) -> ItsResult:
        """The result, from the workflow's own notices and fields. Any of `grades` can lower the signal's grade."""
        if len(parts) == 1:
            (part,) = parts.values()
            recording, quality = part.recording, part.quality
        else:
            recording, quality = total_recording(parts), total_quality(parts)
        grade = worst([GradeReason(quality.grade or "good", quality.grade_reason or ""), *grades])
        quality = quality.model_copy(update={"grade": grade.grade, "grade_reason": grade.reason})
        shared = {
            "workflow": self.name,
            "status": "warning" if notices or quality.notices else "pass",
            "warnings": list(map(str, notices)),
            "notices": [*quality.notices, *notices],
            # As results.json will give them back.
            "settings": json.loads(json.dumps(asdict(options))),
            "recording": recording,
            "quality": quality,
            "recordings": parts if len(parts) > 1 else {},
        }
        return self.result.model_validate(shared | fields)


class PosteriorWorkflow(Workflow[ItsOptions, ItsResult]):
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
