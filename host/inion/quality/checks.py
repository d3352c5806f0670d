"""The table of quality checks. Each holds its own measure, limits and wording, for files, streams and reports alike.

A check fails a second of a channel in any of three ways: the headset's flag, a test that needs no limit, or a measure
over its threshold. To add one, call `register_check`.
"""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from inion.notice import Notice
from inion.quality.own_signal import TONE_BAND_HZ
from inion.quality.seconds import FLAT_S, LINE_RATIO, MAINS_UV2, MIN_RMS_UV, MUSCLE_BAND_HZ, Mask, Seconds
from inion.recording.events import OWN_FLAG_BITS
from inion.recording.model import Flag, Floats


@dataclass(frozen=True)
class Limit:
    """`factor` times what is typical of the channel in this recording, but from `floor` to `ceiling`.

    A channel that is typically over `outlier` times the montage would hide its own noise, and gets the montage's limit.
    """

    floor: float
    factor: float = 0.0
    ceiling: float = math.inf
    outlier: float | None = None
    # What is typical is this quantile of the channel's seconds.
    quantile: float = 0.5


@dataclass(frozen=True)
class Threshold:
    """One measure of a second, and how high it may be."""

    name: str
    # What is measured, as Methods words it before "over 60 µV".
    subject: str
    unit: str
    measure: Callable[[Seconds], Floats]
    # The limit on an unknown amplifier, and that on the headset. One with no headset's limit is on the own signal.
    relative: Limit
    headset: Limit | None = None
    # The same alone, as it stands beside a measured value, where the subject will not do.
    label: str = ""
    # For each second: what is added to the limit, and the least that the limit can be.
    allowance: Callable[[Seconds], Floats] | None = None
    least: Callable[[Seconds], Floats] | None = None
    # Thresholds are listed in this order, and otherwise in that of the checks.
    position: int = 0


@dataclass(frozen=True)
class Check:
    name: str
    title: str
    cause: str
    remedy: str
    # The headset's flag that also fails this check.
    flag: Flag | None = None
    # A test that needs no limit, and how Methods words it.
    test: Callable[[Seconds], Mask] | None = None
    stated: str = ""
    thresholds: tuple[Threshold, ...] = ()
    # Even one second of this means that something is wrong with the equipment or the file.
    is_fault: bool = False

    def notice(self, finding: str, channels: Sequence[str] = (), code: str | None = None) -> Notice:
        """What a check rejects is counted by the grade, so its notice is no further doubt."""
        return Notice(code or self.name, finding, tuple(channels), self.cause, self.remedy, in_doubt=False)


CHECKS: list[Check] = []
# Each check's bit in a second's verdict.
BIT: dict[str, int] = {}


def register_check(check: Check) -> Check:
    """Add a check. They stand in the order of diagnosis: a fault that fails several is named after the first."""
    BIT[check.name] = 1 << len(CHECKS)
    CHECKS.append(check)
    return check


def failed_checks(bits: int) -> list[Check]:
    return [check for check in CHECKS if bits & BIT[check.name]]


def title_of(name: str) -> str:
    """The words for a check's name, or for another reason in a stored result."""
    return next((check.title for check in CHECKS if check.name == name), name.replace("_", " "))


def thresholds(relative: bool, ignored: Collection[str] = ()) -> Iterator[tuple[Check, Threshold, Limit]]:
    """The thresholds in force on an unknown amplifier, or on the headset, each with its check and limit."""
    pairs = [(check, threshold) for check in CHECKS if check.name not in ignored for threshold in check.thresholds]
    for check, threshold in sorted(pairs, key=lambda pair: pair[1].position):
        if limit := threshold.relative if relative else threshold.headset:
            yield check, threshold, limit


# The headset's limits. The published ones apply after a 1-50 Hz filter, which passes a quarter of the power at 50 Hz
# and 95 % of that at 20-40 Hz. On the unfiltered signal its 10 and 20 µV² are 40 and 21. The limit on half a second of
# mains lets a 10 µV burst (50 µV²) be caught on a quiet channel, whatever its timing and phase. The largest step in
# clean dry-electrode recordings is about 50 µV.
#
# The relative limits. Clean seconds of EEGMMI reach about 2.5 times their channel's median in amplitude, and 5 times in
# power. On the own signal they reach twice their median in amplitude, and 4 times in the power of a tone.
GAP = register_check(
    Check(
        "gap",
        "lost samples",
        "the recorder was paused, or the link dropped for longer than it could recover",
        "keep the laptop close to the amplifier and away from other radios",
        test=lambda seconds: seconds.lost,
    )
)
MARKED_BAD = register_check(
    Check(
        "marked_bad",
        "spans marked as bad",
        "the protocol was paused, or the span was rejected by hand or has a BAD_ annotation",
        "remove the mark if it is wrong",
    )
)
NON_FINITE = register_check(
    Check(
        "non_finite",
        "missing values",
        "the file has empty or infinite cells",
        "export it again from the original",
        test=lambda seconds: ~np.isfinite(seconds.stats.rms) & ~seconds.lost,
        stated="lost or missing samples",
        is_fault=True,
    )
)
LEAD_OFF = register_check(
    Check(
        "lead_off",
        "lead-off",
        "the electrode is not touching the scalp",
        "part the hair, reseat the electrode and check its lead",
        Flag.LEAD_OFF,
        stated="the headset's flags",
        is_fault=True,
    )
)
CLIPPED = register_check(
    Check(
        "clipped",
        "clipping",
        "the amplifier is saturated, usually by a loose electrode or reference",
        "reseat the electrode and the reference, and let them settle",
        Flag.CLIPPED,
        test=lambda seconds: seconds.railed | (seconds.plateau & ~seconds.flat),
        stated="clipping",
        is_fault=True,
    )
)
FLATLINE = register_check(
    Check(
        "flatline",
        "flatline",
        "the input is shorted or disconnected, or the file is padded",
        "check the lead and its connector",
        Flag.FLAT,
        test=lambda seconds: seconds.flat & ~seconds.railed,
        stated=f"flatlines of {FLAT_S:g} s",
        is_fault=True,
    )
)
LOW_VARIANCE = register_check(
    Check(
        "low_variance",
        "too little signal",
        "the electrode is bridged to the reference, or the unit is wrong",
        "dry the skin between the electrodes, and check the file's unit",
        test=lambda seconds: seconds.faint & ~seconds.flat,
        stated=f"an RMS under {MIN_RMS_UV:g} µV",
        is_fault=True,
    )
)
OWN_FLAG = register_check(
    Check(
        "own_flag",
        "a flag of the headset's own",
        "this headset's firmware has a check that Inion's lacks, and the recording's flags name it",
        "ask whoever changed the firmware what that flag means",
        Flag(sum(OWN_FLAG_BITS)),
    )
)
# It rejects nothing by itself. `gate.judge` adds it where the head moved and one of the checks below failed.
MOVEMENT = register_check(
    Check(
        "movement",
        "head movement",
        "the headset's accelerometer felt the head move",
        "sit still, support the head and tighten the band",
    )
)
# Steady mains lies above the bands, and is reported but not rejected. Mains that comes and goes shows a loose
# electrode, so the limit follows the channel's quieter seconds.
_MAINS_LIMIT = Limit(MAINS_UV2, 6, quantile=0.25)
_MAINS = Threshold(
    "line_noise",
    "mains power",
    "µV²",
    lambda seconds: np.maximum(seconds.mains_uv2(50), seconds.mains_uv2(60)),
    relative=_MAINS_LIMIT,
    headset=_MAINS_LIMIT,
    least=lambda seconds: LINE_RATIO * seconds.beside_mains_uv2,
)
LINE_NOISE = register_check(
    Check(
        "line_noise",
        "mains noise",
        "contact is poor, or mains cables are near",
        "reseat the electrode and the bias lead, and move away from chargers and cables",
        thresholds=(
            _MAINS,
            Threshold(
                "mains_burst",
                "half a second of it",
                "µV²",
                lambda seconds: seconds.mains_burst_uv2[0],
                relative=Limit(28, 6),
                headset=Limit(28, 3.5),
                label="mains power in half a second",
                least=lambda seconds: LINE_RATIO * seconds.mains_burst_uv2[1],
            ),
            Threshold(
                "own_mains",
                "mains power",
                "µV²",
                lambda seconds: seconds.own["own_mains"],
                relative=Limit(25, 3.5),
                least=lambda seconds: seconds.own["own_mains_bar"],
                position=1,
            ),
        ),
    )
)
SUDDEN_STEP = register_check(
    Check(
        "sudden_step",
        "sudden step",
        "the electrode slipped or its lead was pulled",
        "tighten the band and fix the leads",
        Flag.STEP,
        thresholds=(
            Threshold(
                "sudden_step",
                "a step",
                "µV",
                lambda seconds: seconds.quiet_stats.max_step,
                relative=Limit(60, 3, 1000, outlier=24),
                headset=Limit(60),
                allowance=lambda seconds: seconds.alpha_allowances["sudden_step"],
            ),
            Threshold(
                "own_step", "a step", "µV", lambda seconds: seconds.own["own_step"], relative=Limit(60, 2.5), position=3
            ),
        ),
    )
)
OWN_AMPLITUDE = Threshold(
    "own_amplitude",
    "three samples",
    "µV",
    lambda seconds: seconds.own["own_amplitude"],
    relative=Limit(100, 3),
    label="amplitude",
    position=4,
)
EXTREME_AMPLITUDE = register_check(
    Check(
        "extreme_amplitude",
        "extreme amplitude",
        "the head or the electrode moved",
        "sit still and tighten the band",
        Flag.EXTREME,
        thresholds=(
            Threshold(
                "extreme_amplitude",
                "three samples",
                "µV",
                lambda seconds: seconds.quiet_stats.peak,
                relative=Limit(100, 3, 1000, outlier=24),
                headset=Limit(100),
                label="amplitude",
                allowance=lambda seconds: seconds.alpha_allowances["extreme_amplitude"],
            ),
            OWN_AMPLITUDE,
        ),
    )
)
MUSCLE = register_check(
    Check(
        "emg_or_high_frequency",
        "muscle activity",
        "the neck or jaw is tense",
        "support the head, relax the jaw and do not talk",
        thresholds=(
            Threshold(
                "emg_or_high_frequency",
                "muscle power",
                "µV²",
                lambda seconds: seconds.band_uv2(*MUSCLE_BAND_HZ),
                relative=Limit(21, 6, 10_000, outlier=48),
                headset=Limit(21),
                allowance=lambda seconds: seconds.alpha_allowances["emg_or_high_frequency"],
            ),
            Threshold(
                "own_tone",
                f"a {TONE_BAND_HZ[0]}-{TONE_BAND_HZ[1]} Hz tone",
                "µV²",
                lambda seconds: seconds.own["own_tone"],
                relative=Limit(28, 4.5),
                allowance=lambda seconds: seconds.alpha_allowances["own_tone"],
                position=2,
            ),
        ),
    )
)
