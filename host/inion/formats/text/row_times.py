"""What a CSV's time column and sample counter say: the rate, and where rows are missing."""

import math
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inion.errors import InionError
from inion.plural import counted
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
_DECIMAL = re.compile(r"[0-9]+\.[0-9]+")
# As pandas writes a duration, and as a spreadsheet shortens a clock to minutes and seconds.
_DURATION = re.compile(r"(?:(\d{1,5}) days? (\d\d):)?(\d\d?):(\d\d(?:\.\d+)?)")
# Enough rows to hold a few of the bursts in which a radio or a serial port delivers them.
_NEAR_ROWS = 256
# A host's clock strays from the sample clock by less than this.
_MOST_JITTER_S = 1.0
# A lasting delay of less than this, with no sample lost, is a clock being adjusted.
_LEAST_PAUSE_S = 0.5
# Rounding moves a printed time on the sample clock by no more than this share of a step.
_OFF_CLOCK = 0.35
# A rate that was given is the nominal one if the times agree with it this well.
_NOMINAL_WITHIN = 0.01
# A rate from a few blocks of rows is known to about this share.
_ROUND_WITHIN = 0.002
# Emotiv counts to 127, and the Ganglion to 200. A shorter cycle is some other column.
_SHORTEST_TURN = 100
# How closely a jump of the clock must match whole turns of an unbroken counter, to be taken for their loss.
_TURN_WITHIN_SAMPLES = 3


class Timing(NamedTuple):
    rate_hz: float
    # Samples missing after each row but the last, and where that number comes from a jittering clock.
    missing: Counts
    estimated: NDArray[np.bool_]
    notes: list[str]
    # The rows that follow a pause or a join of unknown length.
    break_rows: tuple[int, ...] = ()


class SampleCounter(NamedTuple):
    # Samples missing after each row but the last.
    missing: Counts
    # The count at which it starts again, if it does.
    period: int | None
    # Whether the amplifier counted. A row's number runs on over a loss.
    from_device: bool


def seconds(cell: str) -> float:
    """A time that is not a plain number. Infinity where it is no time at all."""
    with_point = cell.strip().replace(",", ".")
    # A spreadsheet may keep a long timestamp as text, and so with another decimal mark than the table's.
    if _DECIMAL.fullmatch(with_point):
        return float(with_point)
    if match := _DURATION.fullmatch(with_point):
        days, hours, minutes, rest_s = (float(part or 0) for part in match.groups())
        return ((days * 24 + hours) * 60 + minutes) * 60 + rest_s
    try:
        when = datetime.fromisoformat(cell.strip())
    except ValueError:
        return math.inf
    return (when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp()


def sample_counter(index: Floats, headed_as_samples: bool) -> SampleCounter | None:
    """What the column says, if it counts samples: on and on, or round and round."""
    if len(index) < 2 or not np.isfinite(index).all() or (index != np.rint(index)).any():
        return None
    # OpenBCI's Daisy counts packets, of which a sample takes two.
    if (stride := np.median(np.diff(index))) == 2 and not np.ptp(index % stride):
        index = index // stride
    steps, period = np.diff(index), None
    whole_turn = index.max() - index.min() + 1
    if index.min() >= 0 and index.max() == 255:
        period = 256
    elif index.min() in (0, 1) and whole_turn >= _SHORTEST_TURN and (steps == 1 - whole_turn).any():
        period = int(whole_turn)
    if period:
        steps %= period
    if steps.min() < 1 or np.median(steps) != 1:
        return None
    check_size(1, len(index), steps.sum() - len(steps))
    return SampleCounter(steps.astype(np.int64) - 1, period, headed_as_samples)


def timing(
    times: Floats, line_of: Callable[[int], int], unit: str, given_hz: float | None, counter: SampleCounter | None
) -> Timing:
    """The rate and the losses. A device's counter outranks the times, and even times outrank a rate that was given."""
    if not np.isfinite(times).all():
        line = line_of(int(np.isfinite(times).argmin()))
        raise InionError(f"line {line}: the time is not a number, HH:MM:SS or an ISO date and time. {_ADVICE}")
    if len(times) < 2 or np.ptp(times) == 0:
        raise InionError(f"its times do not advance from row to row. {_ADVICE}")
    unit_s, notes = _unit_s(times, unit, given_hz)
    steps_s = np.diff(times)
    steps_s *= unit_s
    if times.max() <= 86_400:
        steps_s[steps_s < -43_200] += 86_400  # A clock passing midnight.
    counted = None if counter is None else counter.missing
    steady_hz = _steady_hz(steps_s, counted) if given_hz else None
    borne_out = bool(given_hz and steady_hz and abs(given_hz / steady_hz - 1) < _NOMINAL_WITHIN)
    if given_hz and borne_out and counter and counter.from_device:
        return _at_known_rate(steps_s, given_hz, counter, notes)
    if (back := steps_s < -_MOST_JITTER_S).any():
        raise InionError(
            f"line {line_of(int(back.argmax()) + 1)}: the time goes back. Put each recording in a file of its own, and "
            f"trials in an .npy batch. Or: {_ADVICE}"
        )
    found = _even(steps_s)
    if found is None:
        found, steady_hz = _jittered(steps_s, counted), steady_hz or _steady_hz(steps_s, counted)
        # A fit spreads the jumps that it misses over the whole recording, and takes those that it finds for losses.
        is_sound = found and steady_hz and abs(found.rate_hz / steady_hz - 1) < _ROUND_WITHIN
        if steady_hz and counter and counter.from_device and not (is_sound and found and not found.estimated.any()):
            rate_hz = _rounded_hz(steady_hz, 1, steady_hz * _ROUND_WITHIN)
            check_rate(rate_hz)
            notes.append(f"Between their jumps, the times give a rate of {rate_hz:g} Hz.")
            return _at_known_rate(steps_s, rate_hz, counter, notes)
        if given_hz and borne_out and not is_sound and not (counted is not None and counted.any()):
            return _at_known_rate(steps_s, given_hz, None, notes)
    if found is None:
        line = line_of(int(np.abs(steps_s - np.median(steps_s)).argmax()) + 1)
        raise InionError(f"line {line}: the times are not evenly spaced. {_ADVICE}")
    rate_hz = given_hz if given_hz and abs(given_hz / found.rate_hz - 1) < _NOMINAL_WITHIN else found.rate_hz
    if rate_hz < 1:
        raise InionError(f"its times give a sampling rate of {rate_hz:g} Hz. State their unit with --time-unit.")
    check_rate(rate_hz)
    return found._replace(rate_hz=float(rate_hz), notes=notes + found.notes)


def jump_rows(times: Floats) -> tuple[int, ...]:
    """The rows at which times that give no rate go back or leap, as where two recordings were joined."""
    steps = np.diff(times)
    with np.errstate(invalid="ignore"):
        rising = steps[np.isfinite(steps) & (steps > 0)]
        leaps = np.isfinite(steps) & (np.abs(steps) > _NEAR_ROWS * np.median(rising)) if len(rising) else steps < 0
    return tuple((np.flatnonzero(leaps) + 1).tolist())


def _unit_s(times: Floats, unit: str, given_hz: float | None) -> tuple[float, list[str]]:
    if unit.lower() in SECONDS_PER_UNIT:
        return SECONDS_PER_UNIT[unit.lower()], []
    # Rows that come in bursts share a time.
    usual = float(np.median(np.diff(times), overwrite_input=True) or np.ptp(times) / (len(times) - 1))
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
    raise InionError(f"its times step by {usual:g} and name no unit. Pass --time-unit. Or: {_ADVICE}")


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


def _steady_hz(steps_s: Floats, counted: Counts | None) -> float | None:
    """The rate between stalls and jumps: the usual slope from the least delayed row of each block to the next's."""
    if len(steps_s) < 3 * _NEAR_ROWS:
        return None
    times_s = np.append(0, np.cumsum(steps_s))
    places = np.arange(len(times_s)) if counted is None else np.append(0, np.cumsum(counted + 1))
    blocks = np.arange(len(times_s) // _NEAR_ROWS * _NEAR_ROWS).reshape(-1, _NEAR_ROWS)
    period_s = np.median(np.diff(times_s[blocks[:, 0]]) / np.diff(places[blocks[:, 0]]))
    slopes_s = np.zeros(0)
    for _ in range(3):
        prompt = blocks[:, 0] + (times_s - places * period_s)[blocks].argmin(axis=1)
        slopes_s = np.diff(times_s[prompt]) / np.diff(places[prompt])
        period_s = np.quantile(slopes_s, 0.5, method="lower")
    near_s = slopes_s[np.abs(slopes_s - period_s) < 0.05 * period_s]
    return float(1 / np.median(near_s)) if len(near_s) >= max(2, len(slopes_s) / 3) else None


def _at_known_rate(steps_s: Floats, rate_hz: float, counter: SampleCounter | None, notes: list[str]) -> Timing:
    """A lasting delay is a loss, unless a counter runs on through it. Then it can only be a loss of whole turns."""
    missing = np.zeros(len(steps_s), np.int64) if counter is None else counter.missing.copy()
    estimated = np.zeros(len(steps_s), bool)
    late = np.append(0, np.cumsum(steps_s * rate_hz - missing - 1))
    blocks = steps_s[: len(steps_s) // _NEAR_ROWS * _NEAR_ROWS].reshape(-1, _NEAR_ROWS)
    wait_s = float(np.quantile(blocks.max(axis=1), 0.25, method="lower"))
    least = max(_TURN_WITHIN_SAMPLES, 0.05 * rate_hz)
    since, clock_jumps = 0, (np.flatnonzero(steps_s < -_MOST_JITTER_S) + 1).tolist()
    for at in np.flatnonzero(steps_s > wait_s + 0.5 / rate_hz).tolist():
        # A laptop that only stalled delivers the backlog at once, so look beyond it.
        stop = at + 1 + _NEAR_ROWS + int(min(len(late), steps_s[at] * rate_hz))
        delay = late[at + 1 : stop].min() - late[max(since, at + 1 - _NEAR_ROWS) : at + 1].min()
        if delay < least:
            continue
        since, lost = at + 1, round(delay) if counter is None else 0
        if counter and counter.period:
            lost = counter.period * round(delay / counter.period)
            if not missing[at] and abs(delay - lost) > _TURN_WITHIN_SAMPLES:
                lost = 0
        check_size(1, len(late), lost)
        estimated[at] = lost > 0 and not (missing[at] and abs(delay - lost) < least)
        if not lost and not missing[at] and delay > _LEAST_PAUSE_S * rate_hz:
            clock_jumps.append(at + 1)
        missing[at] += lost
    if clock_jumps:
        notes.append(
            f"The times jump {counted(len(clock_jumps), 'time')} where the sample counter runs on. "
            "That may be a pause, so it is a break."
        )
    if estimated.any():
        notes.append(
            f"The length of {counted(int(estimated.sum()), 'gap')} is an estimate, from a lasting delay in the times."
        )
    return Timing(float(rate_hz), missing, estimated, notes, tuple(clock_jumps))


def _even(steps_s: Floats) -> Timing | None:
    """Times that lie on the sample clock, so that every jump is a whole number of steps."""
    if (usual_s := np.median(steps_s)) <= 0:
        return None
    is_single = (steps_s > 0) & (steps_s < 1.5 * usual_s)
    single_s = float(steps_s[is_single].sum())
    rate_hz = _rounded_hz(int(is_single.sum()) / single_s, single_s, 0.5)
    # Only the steps that are not of one sample are looked at, as a long recording has millions of the others.
    odd = np.flatnonzero((steps_s < (1 - _OFF_CLOCK) / rate_hz) | (steps_s > (1 + _OFF_CLOCK) / rate_hz))
    samples, absent = steps_s[odd] * rate_hz, steps_s.sum() * rate_hz - len(steps_s)
    # Rows stamped as they arrive in bursts would pass for a very high rate, with nearly every sample lost.
    bursts = absent > len(steps_s) and np.count_nonzero(samples > 1.5) > 2 + len(steps_s) / 1000
    if bursts or (samples < 0.5).any() or (np.abs(samples - np.rint(samples)) > _OFF_CLOCK).any():
        return None
    check_size(1, len(steps_s) + 1, absent)
    missing = np.zeros(len(steps_s), np.int64)
    missing[odd] = np.rint(samples) - 1
    return Timing(rate_hz, missing, np.zeros(len(steps_s), bool), [])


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
