"""One wearer's calibration: how their signal shows closed eyes, flashing codes, or both.

It decides how often an honest answer is understood. α does not depend on it, so one that is old or another person's
makes the gate slow or deaf, and no less safe.
"""

import hashlib
import json
from datetime import datetime
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from inion.errors import InionError
from inion.formats.text.decoding import read_text
from inion.home import home
from inion.measures.codes import FlashModel, FlashSettings
from inion.output import replacing
from inion.recording.posterior import POSTERIOR
from inion.recording.signal import Hardware, Signal
from inion.routing.challenges.rule import conformal_least_count, conformal_threshold
from inion.routing.closure import ALPHA_BAND_HZ, ClosureTrace, FrequencyRange

VERSION = 3
DEFAULT_ALPHA = 0.005
# The level of the split-conformal threshold that closed eyes must also pass.
CONFORMAL_ALPHA = 0.1
LEAST_OPEN_WINDOWS = conformal_least_count(CONFORMAL_ALPHA)


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Tryout(_Stored):
    """How challenges went on parts of the calibration that the fit had not seen. `mean_s` is of those confirmed."""

    confirmed: int
    tried: Annotated[int, Field(gt=0)]
    mean_s: float | None


class EyesCalibration(_Stored):
    """The scores are those of windows of 2 s."""

    open_scores: Annotated[list[float], Field(min_length=1)]
    closed_scores: list[float] = []
    band_hz: FrequencyRange = ALPHA_BAND_HZ
    trace: ClosureTrace = ClosureTrace()
    tryout: Tryout | None = None

    @model_validator(mode="after")
    def _check_band(self) -> Self:
        if not 0 < self.band_hz[0] < self.band_hz[1]:
            raise ValueError("the band is empty")
        return self

    @cached_property
    def threshold(self) -> float:
        """The split-conformal threshold, or the highest score if there are too few for one."""
        threshold = conformal_threshold(self.open_scores, CONFORMAL_ALPHA)
        return max(self.open_scores) if threshold is None else threshold

    @cached_property
    def switch_threshold(self) -> float:
        """For the eye switch, which watches all the time and so must be stricter."""
        halfway = (median(self.open_scores) + median(self.closed_scores or self.open_scores)) / 2
        return max(*self.open_scores, halfway)


class CodeCalibration(_Stored):
    """A FlashModel, as it is stored."""

    whitening: list[list[list[float]]]
    responses: list[list[float]]
    settings: FlashSettings
    tryout: Tryout | None = None

    @classmethod
    def of(cls, model: FlashModel) -> Self:
        return cls(whitening=model.whitening.tolist(), responses=model.responses.tolist(), settings=model.settings)

    @cached_property
    def model(self) -> FlashModel:
        return FlashModel(np.array(self.whitening), np.array(self.responses), self.settings)


class Calibration(_Stored):
    inion_calibration_version: int = VERSION
    person: str
    hardware: Hardware
    alpha: Annotated[float, Field(gt=0, le=0.5)] = DEFAULT_ALPHA
    sites: Annotated[tuple[str, ...], Field(min_length=1)] = POSTERIOR
    headset: str | None = None
    made_at: datetime | None = None
    eyes: EyesCalibration | None = None
    codes: CodeCalibration | None = None

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        if self.codes:
            whitening, responses, count = self.codes.model.whitening, self.codes.model.responses, len(self.sites)
            if whitening.shape[:2] != (count, count) or not whitening.size:
                raise ValueError("the filter is not of these sites")
            if responses.shape[1:] != (count,) or len(responses) % 2:
                raise ValueError("the responses are not of these sites")
            if not (0 < self.codes.settings.low_hz < 40 and self.codes.settings.timing_s > 0):
                raise ValueError("the settings are out of range")
        return self

    @cached_property
    def identity(self) -> str:
        """What the log calls it."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]

    def mismatch(self, signal: Signal) -> str | None:
        """Why it cannot be used on this signal, if it cannot."""
        if signal.hardware != self.hardware:
            return f"The calibration is for {self.hardware!r} hardware, and this stream is from {signal.hardware!r}."
        if absent := [name for name in self.sites if name not in signal.channels]:
            return f"The calibration reads {', '.join(absent)}, which this stream lacks."
        return None

    def save(self, path: Path) -> None:
        with replacing(path) as scratch:
            scratch.write_text(self.model_dump_json() + "\n", encoding="utf-8", newline="\n")


def _migrated(fields: dict[str, Any]) -> dict[str, Any]:
    """Versions 1 and 2 hold closed eyes alone, with a list of scores for each run. Version 1 read 8 to 13 Hz."""
    eyes = {
        "open_scores": [score for run in fields["open_scores"] for score in run],
        "closed_scores": [after for _, after in fields.get("closures", ()) if after is not None],
        "band_hz": fields.get("band_hz", (8.0, 13.0)),
    }
    return fields | {"inion_calibration_version": VERSION, "eyes": eyes}


def usual_calibration() -> Path:
    """Where `inion gate calibrate` writes, and where the gate looks, unless they are told otherwise."""
    return home() / "calibration.json"


def load_calibration(path: Path) -> Calibration:
    if not path.is_file():
        raise InionError(
            f"{path} does not exist. Nothing is routed without a calibration: run `inion gate calibrate`.",
            "no_calibration",
        )
    try:
        fields = json.loads(read_text(path))
        if (version := fields["inion_calibration_version"]) > VERSION:
            raise InionError(f"{path} is a calibration of version {version}. Update Inion.", "newer_version")
        return Calibration.model_validate(fields if version == VERSION else _migrated(fields))
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise InionError(f"{path} is not a calibration, as `inion gate calibrate` writes them.") from error
