"""One wearer's calibration: the scores of windows in which they did not confirm, and the test that follows."""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from inion.errors import InionError
from inion.output import replacing
from inion.recording.posterior import POSTERIOR
from inion.recording.signal import Hardware
from inion.routing import binding, conformal
from inion.routing.windows import FrequencyRange, Window, signature_length

VERSION = 2
DEFAULT_ALPHA = 0.005
_SINCE_VERSION_2 = {"band_hz", "sites", "signature", "headset", "made_at"}
# The threshold is raised by this many standard deviations of the stretches' medians. It is a choice, not a theorem,
# and it can only make the gate stricter.
_DRIFT_DEVIATIONS = 0.5
# The windows of the hold whose closure is tried when utility is estimated: as many as in an average challenge.
_USUAL_HELD_WINDOWS = 4
_MOST_BYTES = 16 << 20
# On a scale from rest (0) to the answer's own mean (1): the least for the two held windows that are next to a cue, and
# the most for the two open ones. Looser levels give more utility, and let more guesses through: see
# docs/evidence/route-gate.md.
EDGE_LEVELS = (0.25, 0.7)


class _Versioned(BaseModel):
    inion_calibration_version: int


class Calibration(_Versioned):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    inion_calibration_version: int = VERSION
    score: Literal["alpha_log_determinant"] = "alpha_log_determinant"
    person: str
    hardware: Hardware
    alpha: Annotated[float, Field(gt=0, le=0.5)]
    # Eyes open: a list for each run, in time order.
    open_scores: list[list[float]]
    # Attempts to confirm as (before, after), with None for a window that failed quality. They set nothing.
    closures: Sequence[tuple[float | None, float | None]] = []
    # True if the eyes closed at a cue. Otherwise they were closed steadily, and `before` is from an eyes-open window.
    cued: bool = False
    # The defaults of these two are what version 1 always used.
    band_hz: FrequencyRange = (8.0, 13.0)
    sites: Annotated[tuple[str, ...], Field(min_length=1)] = POSTERIOR
    # What binds it to a wearer, a headset and a day. Each is None where it is not known, as in version 1.
    signature: binding.Signature | None = None
    headset: str | None = None
    made_at: datetime | None = None

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        if self.signature and len(self.signature.centres[0]) != signature_length(len(self.sites)):
            raise ValueError("the signature is not of these sites")
        if not 0 < self.band_hz[0] < self.band_hz[1]:
            raise ValueError("the band is empty")
        return self

    @cached_property
    def scores(self) -> list[float]:
        return [score for run in self.open_scores for score in run]

    @cached_property
    def identity(self) -> str:
        """A calibration of version 1 keeps the identity that its old logs name."""
        newer = _SINCE_VERSION_2 if self.inion_calibration_version == 1 else None
        return hashlib.sha256(self.model_dump_json(exclude=newer).encode()).hexdigest()[:16]

    @cached_property
    def drift_margin(self) -> float:
        runs = [run for run in self.open_scores if len(run) >= binding.LEAST_STRETCH_WINDOWS]
        parts = [part for run in runs for part in binding.stretches(run)]
        return _DRIFT_DEVIATIONS * float(np.std([np.median(part) for part in parts], ddof=1)) if len(parts) > 1 else 0.0

    @cached_property
    def threshold(self) -> float | None:
        """For a single window. None when there are too few windows for α, and nothing is then accepted."""
        return None if conformal.least_count(self.alpha) > len(self.scores) else self.threshold_for(1)

    def threshold_for(self, count: int) -> float:
        """For the mean of `count` windows: the conformal threshold among the means of as many in a row at rest."""
        if count not in self._thresholds:
            means = np.mean([np.roll(self.scores, shift) for shift in range(count)], axis=0)
            plain = conformal.threshold(means.tolist(), self.alpha)
            self._thresholds[count] = np.inf if plain is None else plain + self.drift_margin
        return self._thresholds[count]

    @cached_property
    def _thresholds(self) -> dict[int, float]:
        return {}

    @cached_property
    def resting_score(self) -> float:
        return float(np.median(self.scores))

    @cached_property
    def highest_before(self) -> float:
        return max(self.scores) + self.drift_margin

    @cached_property
    def least_rise(self) -> float:
        """How much the score usually changes from one window to the next. Slow drift cancels in it."""
        steps = [step for run in self.open_scores for step in np.diff(run)]
        return float(np.sqrt(np.mean(np.square(steps)))) if steps else 0.0

    @cached_property
    def _resting_range(self) -> binding.RestingRange:
        return binding.RestingRange(self.scores)

    def fits(self, resting: Sequence[Window]) -> bool:
        """Whether these clean windows, taken outside any closure that was asked for, are like those calibrated."""
        if not resting or not self.scores:
            return True
        if self.signature and not binding.signature_fits(self.signature, resting):
            return False
        return self._resting_range.fits([window.score(self.band_hz) for window in resting])

    def verdict(self, before: float, after: float) -> str:
        """On a one-step challenge, as a key of REASONS. The tests on `before` only refuse more."""
        if self.threshold is None:
            return "no_calibration"
        if not before <= self.highest_before:
            return "early_confirmation"
        if not after > self.threshold:
            return "not_confirmed"
        return "confirmed" if after - before > self.least_rise else "no_rise"

    def two_step_verdict(
        self,
        waiting: Sequence[float],
        held: Sequence[float],
        evidence: Sequence[float],
        reopened: float,
        levels: tuple[float, float] = EDGE_LEVELS,
    ) -> str:
        """On the scores of a whole challenge, as a key of REASONS. `evidence` is those of `held` that were clean.

        The threshold asks whether the eyes were closed. The rest asks whether they closed and opened at the cues.
        """
        if self.threshold is None:
            return "no_calibration"
        if not max(waiting) <= self.highest_before:
            return "early_confirmation"
        if not fmean(evidence) > self.threshold_for(len(evidence)):
            return "not_confirmed"
        rise = fmean(evidence) - self.resting_score
        least_closed, most_open = (self.resting_score + level * rise for level in levels)
        if not (waiting[-1] < most_open and held[0] > least_closed):
            return "no_rise"
        if not (held[-1] > least_closed and reopened < min(most_open, self.highest_before)):
            return "no_fall"
        return "confirmed"

    @cached_property
    def utility(self) -> float | None:
        """The share of challenges that would pass if they were pieced together from `closures`. None without any."""
        if not self.closures:
            return None
        passed = 0
        for first in range(len(self.closures)):
            chosen = [self.closures[(first + step) % len(self.closures)] for step in range(_USUAL_HELD_WINDOWS)]
            opened = [before for before, _ in chosen if before is not None]
            held = [after for _, after in chosen if after is not None]
            if opened and 2 * len(held) >= len(chosen):
                passed += self.two_step_verdict(opened[:1], held, held, opened[-1]) == "confirmed"
        return passed / len(self.closures)

    def at(self, alpha: float) -> "Calibration":
        return Calibration.model_validate(self.model_dump() | {"alpha": alpha})

    def save(self, path: Path) -> None:
        with replacing(path) as scratch:
            scratch.write_text(self.model_dump_json() + "\n", encoding="utf-8", newline="\n")


def load_calibration(path: Path) -> Calibration:
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES).removeprefix(b"\xef\xbb\xbf")
        if (version := _Versioned.model_validate_json(data).inion_calibration_version) > VERSION:
            raise InionError(f"{path} is a calibration of version {version}. Update Inion.", "newer_version")
        return Calibration.model_validate_json(data)
    except OSError as error:
        raise InionError(
            f"{path}: {error.strerror}. Nothing is routed without a calibration: run `inion gate calibrate`.",
            "no_calibration",
        ) from error
    except ValidationError as error:
        raise InionError(f"{path} is not a calibration, as `inion gate calibrate` writes them.") from error
