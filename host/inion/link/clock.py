"""Fits the headset's sample clock to the host's. No I/O.

A sample can arrive late but never early. So of all (sample, arrival) points, the true line is the one that lies under
them all and closest to them: an edge of their lower convex hull (Moon, Skelly and Towsley, 1999). Delays, bursts and
resent frames do not move it. The link's least delay cannot be seen from here, and stays in the result.
"""

from bisect import bisect_right
from collections import deque

# The chip's oscillator drifts with temperature, so the line follows the last minute alone.
_WINDOW_S = 60.0
_POINT_EVERY_S = 0.5
_LEAST_SPAN_S = 2.0
# The ADS1299's clock is within 2.5 %. A slope beyond this is a backlog, not a clock.
_MOST_ERROR = 0.03
# Older times are looked up in a trail of the line's past positions.
_KNOT_EVERY_S = 10.0
_RATE_SPAN_S = 20.0
# An arrival this much later than the line says nothing of the clock, and a minute of them would drag the line along.
# The allowance grows by the drift that is possible since the line was last confirmed.
_BACKLOG_S = 0.25
_MOST_DRIFT = 0.002

_Point = tuple[float, float]


class ClockFit:
    """Samples are numbered along the stream, and may be fractions."""

    def __init__(self, rate_hz: float) -> None:
        self._rate_hz = rate_hz
        self._period_s = 1 / rate_hz
        self._drift = _MOST_ERROR
        self._points: deque[_Point] = deque()
        self._anchor: _Point | None = None
        self._knots: list[_Point] = []
        self._first_knot = 0
        self._longest_s = 0.0
        # How often the line has been fitted: twice a second.
        self.fits = 0
        self.measured_rate_hz: float | None = None

    def add(self, sample: int, at_s: float) -> None:
        points, per_bucket = self._points, _POINT_EVERY_S * self._rate_hz
        if points:
            late_s = at_s - self._time_on_line_s(sample)
            allowance_s = _BACKLOG_S + self._drift * (at_s - points[-1][1])
            if late_s > allowance_s:
                return
            if late_s < -allowance_s and len(self._knots) > self._first_knot:
                self.restart()  # the host's clock stood still, as it does while a laptop sleeps
        if points and sample // per_bucket <= points[-1][0] // per_bucket:
            if at_s - points[-1][1] < (sample - points[-1][0]) * self._period_s:
                points[-1] = (sample, at_s)
            if at_s < self._time_on_line_s(sample):
                self._anchor = (sample, at_s)
            return
        points.append((sample, at_s))
        while sample - points[0][0] > _WINDOW_S * self._rate_hz:
            points.popleft()
        self._fit()

    def restart(self) -> None:
        """The numbering has a break of unknown length. The rate carries over it."""
        if self._points:
            self._knots.append((self._points[-1][0], self._time_on_line_s(self._points[-1][0])))
        self._points.clear()
        self._first_knot = len(self._knots)

    def time_s(self, sample: float) -> float | None:
        """None until something has arrived."""
        return None if self._anchor is None else self._time_on_line_s(sample)

    def sample_at(self, at_s: float) -> float | None:
        if self._anchor is None:
            return None
        knots = self._knots
        if not knots or at_s >= knots[-1][1]:
            return self._anchor[0] + (at_s - self._anchor[1]) / self._period_s
        after = bisect_right(knots, at_s, key=lambda knot: knot[1])
        if after == 0:
            return knots[0][0] + (at_s - knots[0][1]) / self._period_s
        (sample, time_s), (next_sample, next_time_s) = knots[after - 1], knots[after]
        return sample + (at_s - time_s) * (next_sample - sample) / (next_time_s - time_s)

    def is_final(self, at_s: float) -> bool:
        """Whether `sample_at` will always give the same for this time."""
        return bool(self._knots) and at_s < self._knots[-1][1]

    def _time_on_line_s(self, sample: float) -> float:
        assert self._anchor is not None
        return self._anchor[1] + (sample - self._anchor[0]) * self._period_s

    def _fit(self) -> None:
        self.fits += 1
        points = self._points
        span_s = (points[-1][0] - points[0][0]) / self._rate_hz
        if span_s >= _LEAST_SPAN_S:
            hull = _lower_hull(points)
            middle = (points[0][0] + points[-1][0]) / 2
            after = bisect_right(hull, middle, key=lambda point: point[0])
            (sample, at_s), (next_sample, next_at_s) = hull[after - 1], hull[after]
            period_s = (next_at_s - at_s) / (next_sample - sample)
            if abs(period_s * self._rate_hz - 1) <= _MOST_ERROR:
                self._period_s = period_s
                self._drift = _MOST_DRIFT if span_s >= _KNOT_EVERY_S else _MOST_ERROR
        self._anchor = min(points, key=lambda point: point[1] - point[0] * self._period_s)
        if span_s >= 2 * _KNOT_EVERY_S:
            # The line is truest well inside its points.
            is_first = len(self._knots) == self._first_knot
            self._leave_knot(points[0][0] if is_first else points[-1][0] - _KNOT_EVERY_S * self._rate_hz)

    def _leave_knot(self, sample: float) -> None:
        knots, at_s = self._knots, self._time_on_line_s(sample)
        in_this_run = len(knots) > self._first_knot
        if knots and at_s - knots[-1][1] < (_KNOT_EVERY_S if in_this_run else 0):
            return
        knots.append((sample, at_s))
        first_sample, first_s = knots[self._first_knot]
        if at_s - first_s >= max(_RATE_SPAN_S, self._longest_s):
            self._longest_s = at_s - first_s
            self.measured_rate_hz = (sample - first_sample) / self._longest_s


def _lower_hull(points: deque[_Point]) -> list[_Point]:
    hull: list[_Point] = []
    for x, y in points:
        while len(hull) > 1:
            (x0, y0), (x1, y1) = hull[-2:]
            if (y1 - y0) * (x - x0) < (y - y0) * (x1 - x0):
                break
            hull.pop()
        hull.append((x, y))
    return hull
