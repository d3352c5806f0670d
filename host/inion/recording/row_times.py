"""What a CSV's time column and sample counter say: the rate, and where rows are missing."""

import math
import re
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inion.errors import InionError
from inion.recording.limits import check_rate, check_size
from inion.recording.model import Floats

Counts = NDArray[np.int64]

SECONDS_PER_UNIT = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "µs", "μs", "microseconds"), 1e-6),
    "ns": 1e-9,
}
_ADVICE = "Pass --rate-hz to take the rows as evenly spaced."
# As pandas writes a duration, and as a spreadsheet shortens a clock to minutes and seconds.
_DURATION = re.compile(r"(?:(\d{1,5}) days? (\d\d):)?(\d\d?):(\d\d(?:\.\d+)?)")
# Enough rows to hold a few of the bursts in which a radio or a serial port delivers them.
_NEAR_ROWS = 256
# A host's clock strays from the sample clock by less than this.
_MOST_JITTER_S = 1.0
# A rate that was given is the nominal one if the times agree with it this well.
_NOMINAL_WITHIN = 0.01


class Timing(NamedTuple):
    rate_hz: float
    # Samples missing after each row but the last, and where that number comes from a jittering clock.
    missing: Counts
    estimated: NDArray[np.bool_]
    notes: list[str]


def seconds(cell: str) -> float:
    """A time that is not a plain number. Infinity where it is no time at all."""
    if match := _DURATION.fullmatch(cell.strip().replace(",", ".")):
        days, hours, minutes, rest_s = (float(part or 0) for part in match.groups())
        return ((days * 24 + hours) * 60 + minutes) * 60 + rest_s
    try:
        when = datetime.fromisoformat(cell.strip())
    except ValueError:
        return math.inf
    return (when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp()


def counted_missing(index: Floats) -> Counts | None:
    """Rows missing after each row, if the column counts samples: on and on, or round and round in a byte."""
    if len(index) < 2 or not np.isfinite(index).all() or (index != np.rint(index)).any():
        return None
    steps = np.diff(index)
    if index.min() >= 0 and index.max() == 255:
        steps %= 256
    if steps.min() < 1 or np.median(steps) != 1:
        return None
    check_size(1, len(index), steps.sum() - len(steps))
    return steps.astype(np.int64) - 1


def timing(times: Floats, lines: Counts, unit: str, given_hz: float | None, counted: Counts | None) -> Timing:
    if not np.isfinite(times).all():
        line = lines[np.isfinite(times).argmin()]
        raise InionError(f"line {line}: the time is not a number, HH:MM:SS or an ISO date and time. {_ADVICE}")
    if len(times) < 2 or np.ptp(times) == 0:
        raise InionError(f"its times do not advance from row to row. {_ADVICE}")
    unit_s, notes = _unit_s(times, unit, given_hz)
    steps_s = np.diff(times) * unit_s
    if times.max() <= 86_400:
        steps_s[steps_s < -43_200] += 86_400  # A clock passing midnight.
    if (back := steps_s < -_MOST_JITTER_S).any():
        raise InionError(
            f"line {lines[back.argmax() + 1]}: the time goes back. Put each recording in a file of its own, and "
            f"trials in an .npy batch. Or: {_ADVICE}"
        )
    found = _even(steps_s) or _jittered(steps_s, counted)
    if found is None:
        line = lines[np.abs(steps_s - np.median(steps_s)).argmax() + 1]
        raise InionError(f"line {line}: the times are not evenly spaced. {_ADVICE}")
    rate_hz = given_hz if given_hz and abs(given_hz / found.rate_hz - 1) < _NOMINAL_WITHIN else found.rate_hz
    check_rate(rate_hz)
    return found._replace(rate_hz=float(rate_hz), notes=notes + found.notes)


def _unit_s(times: Floats, unit: str, given_hz: float | None) -> tuple[float, list[str]]:
    if unit.lower() in SECONDS_PER_UNIT:
        return SECONDS_PER_UNIT[unit.lower()], []
    usual = float(np.median(np.diff(times)))
    for unit_s in (1.0, 1e-3, 1e-6, 1e-9):
        if 1e9 < times[0] * unit_s < 4e9 and usual * unit_s < 0.5:  # Unix time, from 2001 to 2096.
            return unit_s, []
    for unit_s in (1e-3, 1e-6, 1e-9, 1 / given_hz) if given_hz and not unit else ():
        if given_hz and abs(usual * unit_s * given_hz - 1) < 0.2:
            return unit_s, []
    if usual < 0.5 and (not unit or ":" in unit or unit.lower() == "utc"):
        return 1.0, []
    if unit:
        raise InionError(f"the time column's unit {unit!r} is not s, ms, us or ns. {_ADVICE}")
    # A step of one may count samples or seconds. In no other unit do these steps give a rate that EEG is taken at.
    if 0.5 < usual <= 10 and abs(usual - 1) > 0.01:
        return 1e-3, ["The times name no unit, and were read as milliseconds."]
    raise InionError(f"its times step by {usual:g} and name no unit. Head the column time_ms or time_us. Or: {_ADVICE}")


def _rounded_hz(fitted_hz: float, duration_s: float, within_samples: float) -> float:
    """Printed times are rounded: a whole rate is taken if it misplaces no sample by more than they could."""
    whole_hz = round(fitted_hz)
    return whole_hz if abs(whole_hz - fitted_hz) * duration_s < within_samples else round(fitted_hz, 6)


def _fit(times_s: Floats, places: Counts, stretch: Counts, period_s: float, wait_s: float) -> tuple[float, Floats]:
    """The one slope of all the stretches between gaps, and each row's distance from it. Stalled rows have no say."""
    late_s = times_s - places * period_s
    late_s -= np.concatenate(
        [np.full(len(part), np.median(part)) for part in np.split(late_s, np.flatnonzero(np.diff(stretch)) + 1)]
    )
    near = np.abs(late_s) <= max(wait_s, 4 * np.median(np.abs(late_s)))
    counts = np.maximum(np.bincount(stretch, near), 1)
    x, y = (each - (np.bincount(stretch, each * near) / counts)[stretch] for each in (places, late_s))
    slope_s = float((x * y) @ near / max((x * x) @ near, 1))
    return period_s + slope_s, y - x * slope_s


def _even(steps_s: Floats) -> Timing | None:
    """Times that lie on the sample clock, so that every jump is a whole number of steps."""
    if (usual_s := np.median(steps_s)) <= 0:
        return None
    single_s = steps_s[(steps_s > 0) & (steps_s < 1.5 * usual_s)]
    rate_hz = _rounded_hz(float(1 / single_s.mean()), single_s.sum(), 0.5)
    samples = steps_s * rate_hz
    absent = samples.sum() - len(samples)
    # Rows stamped as they arrive in bursts would pass for a very high rate, with nearly every sample lost.
    bursts = absent > len(samples) and np.count_nonzero(samples > 1.5) > 2 + len(samples) / 1000
    if bursts or (samples < 0.5).any() or (np.abs(samples - np.rint(samples)) > 0.35).any():
        return None
    check_size(1, len(samples) + 1, absent)
    return Timing(rate_hz, np.rint(samples).astype(np.int64) - 1, np.zeros(len(samples), bool), [])


def _jittered(steps_s: Floats, counted: Counts | None) -> Timing | None:
    """Times of arrival. Rows are lost where every later one is later than the rate can explain."""
    if len(steps_s) < 2 * _NEAR_ROWS:
        return None
    known = np.zeros(len(steps_s), np.int64) if counted is None else counted
    times_s, places = np.append(0, np.cumsum(steps_s)), np.append(0, np.cumsum(known + 1))
    blocks = np.arange(len(steps_s) // _NEAR_ROWS * _NEAR_ROWS).reshape(-1, _NEAR_ROWS)
    # The longest ordinary wait for a row.
    wait_s = float(np.quantile(steps_s[blocks].max(axis=1), 0.25, method="lower"))
    ordinary = steps_s <= 1.5 * wait_s
    period_s = steps_s[ordinary].sum() / max(1, (known[ordinary] + 1).sum())
    # From the least delayed row of each block to that of the next, most slopes are clear of gaps and stalls.
    prompt = blocks[:, 0] + (times_s - places * period_s)[blocks].argmin(axis=1)
    if len(prompt) > 3:
        period_s = float(np.median(np.diff(times_s[prompt]) / np.diff(places[prompt])))
    if not 0 < wait_s < _MOST_JITTER_S or period_s <= 0:
        return None
    jumps = np.flatnonzero(steps_s > wait_s + period_s / 2)
    lost, late_s = np.zeros(len(steps_s)), times_s
    for _ in range(2):  # The second time with the fitted period.
        late_s = times_s - places * period_s
        lost[:] = 0
        for at in jumps[np.argsort(-steps_s[jumps], kind="stable")]:
            # A laptop that only stalled delivers the backlog at once, so look beyond it.
            first, stop = max(0, at + 1 - _NEAR_ROWS), at + _NEAR_ROWS + int(min(len(lost), steps_s[at] / period_s))
            unexplained_s = late_s[first : stop + 1] - np.append(0, np.cumsum(lost[first:stop])) * period_s
            before, after = np.split(unexplained_s, [at + 1 - first])
            lasts = after.min() > np.median(before) + wait_s / 2
            shift_s = float(min(np.median(after[:_NEAR_ROWS]) - np.median(before), steps_s[at] + wait_s))
            lost[at] = max(0, round(shift_s / period_s)) if lasts else 0
        period_s, late_s = _fit(times_s, places, np.append(0, np.cumsum(lost > 0)), period_s, wait_s)
        if period_s <= 0:
            return None
    jitter_s = float(np.ptp(np.quantile(late_s, [0.1, 0.9])))
    if jitter_s > 2 * _MOST_JITTER_S:
        return None
    check_size(1, len(times_s), lost.sum())
    rate_hz = _rounded_hz(1 / period_s, places[-1] * period_s, max(0.5, jitter_s / period_s))
    note = f"The times jitter by {jitter_s * 1000:.3g} ms, so the rate was fitted to them: {rate_hz:g} Hz."
    if counted is None:
        note += f" A loss of under about {max(wait_s, jitter_s) * 1000:.3g} ms cannot be seen."
    return Timing(rate_hz, known + lost.astype(np.int64), lost > 0, [note])
