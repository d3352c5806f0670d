"""Finds the losses in another maker's stream, from its timestamps and, if it has one, its counter. No I/O.

A sample's *lateness* is its timestamp, less the time that its place in the stream accounts for. Timestamps often come
from a computer, so they jitter, and after a stall they are late until the backlog has been delivered. Only a loss makes
them late for good. So at a jump the samples are held back until the lateness has either gone or settled. What remains
is the length of the loss, and is an estimate. A counter makes it exact, where the two agree: the clock then only says
how often the counter wrapped. Where they disagree, the counter has started afresh.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from inion.link.source import Arrived, Event, Missing, Samples, SourceNote
from inion.recording.model import Floats, Marker
from inion.unused import Unused

# The usual lateness, and its jitter, are those of this much of the past.
_HISTORY_S = 1.0
# Lateness has settled when it has not fallen for this long. A backlog is given at most the longer time.
_SETTLED_S, _MOST_HELD_S = 0.5, 10.0
# With timestamps that jitter, a shorter loss cannot be told from a slow clock.
_LEAST_LOSS_S = 0.02
# Until there is a history, jitter is taken to be this large.
_UNKNOWN_JITTER_S = 0.1
# How far a clock may disagree with a counter, beyond its jitter, unless the counter is at 0 as after a restart.
_COUNTER_SLACK_S = 0.15
# A timestamp that jumps this much further than this computer's clock did is a clock being set.
_MOST_AHEAD_S = 60.0
# No crystal is this slow, but a program that sleeps between samples is. The fit of the clock cannot follow it, so after
# a few such seconds the fit is started afresh at short intervals.
_SLOW_SHARE, _SLOW_SECONDS, _REFIT_S = 0.025, 2, 0.1
_SLOW_NOTE = "The source sent its samples more slowly than its stated rate, so frequencies in it read too high."
_SLOW_DOUBT = Unused("column", ("of timestamps",), "they give a lower rate than the source states", in_doubt=True)


@dataclass(frozen=True)
class PacketCounter:
    """A counter that rises by `step` for each packet of `samples`, and wraps at `modulus`."""

    modulus: int = 256
    step: int = 1
    samples: int = 1

    @property
    def wrap_samples(self) -> int:
        return self.modulus // self.step * self.samples

    def lost_samples(self, values: Floats) -> Floats:
        """Before each value but the first, leaving out whole wraps."""
        packets = self.modulus // self.step
        steps = np.diff(values // self.step) % packets
        return np.maximum(steps - 1, 0) * self.samples


class Sequencer:
    """Timestamps are on the host's clock. Samples that are NaN on every channel become a gap too."""

    def __init__(
        self,
        channel_count: int,
        rate_hz: float,
        counter: PacketCounter | None = None,
        auxiliary_count: int = 0,
        trigger_count: int = 0,
    ) -> None:
        """The values that it is fed are those of the channels, then of the auxiliary ones, and then trigger codes."""
        self._row_ends = [channel_count, channel_count + auxiliary_count]
        # Each trigger channel's last code. A marker is a change to a code that is not zero.
        self._codes: Floats | None = None
        # A correction to the timestamps that is too slow to matter for losses, but matters for markers.
        self.clock_shift_s = 0.0
        self._period_s, self._counter = 1 / rate_hz, counter
        # A column for each sample that is held back: its timestamp, its counter, and its values.
        self._held = np.empty((2 + channel_count + auxiliary_count + trigger_count, 0))
        # The timestamp and the counter of the last sample that was given out, and when it was.
        self._last: Floats | None = None
        self._given_s = self._fed_s = 0.0
        self._position = 0
        self._history = np.empty(0)
        self._is_restarted = False
        # The position and the usual lateness at the last look at the pace, and how many looks running found it slow.
        self._pace = (0, math.inf)
        self._slow_seconds = self._refitted_at = 0

    def feed(self, data_uv: Floats, stamps_s: Floats, now_s: float, counts: Floats | None = None) -> list[Event]:
        """`data_uv` is channels × samples. Call it with no samples too, so that those held back are given in time."""
        if len(stamps_s):
            counts = np.zeros(len(stamps_s)) if counts is None else counts
            self._held, self._fed_s = np.hstack([self._held, np.vstack([stamps_s, counts, data_uv])]), now_s
        events = self._release(now_s, must=now_s - self._fed_s > _SETTLED_S)
        return events + self._follow_pace() if events else events

    def restart(self, now_s: float) -> list[Event]:
        """The connection broke. Gives all that was held back, and makes the next sample follow an estimated gap."""
        events = self._release(now_s, must=True)
        self._is_restarted = self._last is not None
        return events

    def _release(self, now_s: float, must: bool) -> list[Event]:
        events: list[Event] = []
        while self._held.shape[1]:
            if self._last is None:
                events += self._give(1, now_s)
                continue
            lateness_s = self._held[0] - (self._position + np.arange(self._held.shape[1])) * self._period_s
            stamps_s, counts = np.column_stack([self._last, self._held[:2]])
            counted = self._counter.lost_samples(counts) if self._counter else np.zeros(len(lateness_s))
            usual_s, tolerance_s = self._usual_lateness()
            # Lateness that only creeps up is a slow clock, and no loss.
            jumps = np.diff(stamps_s) - self._period_s > max(self._period_s, tolerance_s) / 2
            # A jump was only a delay if any later sample is on time.
            jumps &= np.minimum.accumulate(lateness_s[::-1])[::-1] > usual_s + tolerance_s
            suspects = np.flatnonzero(jumps | (counted > 0))
            if not self._is_restarted and (clear := suspects[0] if len(suspects) else len(lateness_s)):
                events += self._give(int(clear), now_s)
                continue
            # Some boards spread the time of a loss over the packet after it.
            skipped = min(self._counter.samples - 1 if self._counter else 0, len(lateness_s) - 1)
            settled_s = lateness_s[skipped:].min()
            fell_at = skipped + np.argmax(lateness_s[skipped:] <= settled_s + tolerance_s)
            has_settled = stamps_s[-1] - self._held[0, fell_at] >= _SETTLED_S
            if not (must or has_settled or len(lateness_s) * self._period_s > _MOST_HELD_S):
                break
            if abs(settled_s - lateness_s[skipped]) <= tolerance_s < self._period_s:
                settled_s = lateness_s[skipped]  # Exact timestamps need no search, which a drift would bias.
            loss = self._loss(settled_s - usual_s, tolerance_s, int(counted[0]), now_s)
            events += [loss] if loss.sample_count or loss.estimated else []
            self._position += loss.sample_count
            # The jitter carries over, and the usual lateness is now the one that it settled at.
            shift_s = settled_s - loss.sample_count * self._period_s - usual_s
            self._history += shift_s
            self._pace = (self._pace[0] + loss.sample_count, self._pace[1] + shift_s)
            self._is_restarted = False
            events += self._give(1, now_s)
        return events

    def _follow_pace(self) -> list[Event]:
        events: list[Event] = []
        position, usual_s = self._pace
        if (elapsed_s := (self._position - position) * self._period_s) >= _HISTORY_S:
            self._pace = (self._position, self._history.min())
            is_slow = self._pace[1] - usual_s > _SLOW_SHARE * elapsed_s
            self._slow_seconds = self._slow_seconds + 1 if is_slow else 0
            events += [SourceNote(_SLOW_NOTE), _SLOW_DOUBT] if self._slow_seconds == 2 * _SLOW_SECONDS else []
        if self._slow_seconds >= _SLOW_SECONDS and (self._position - self._refitted_at) * self._period_s >= _REFIT_S:
            self._refitted_at = self._position
            events.append(Missing(0, estimated=True))
        return events

    def _usual_lateness(self) -> tuple[float, float]:
        """And how much later than that a sample may be without a loss."""
        history, period_s = self._history, self._period_s
        if len(history) > 10 and np.ptp(np.diff(history)) < 0.1 * period_s:
            return history[-1], 0.5 * period_s
        jitter_s = np.quantile(history, 0.9) - history.min()
        least_s = _LEAST_LOSS_S if len(history) * period_s > _HISTORY_S / 2 else _UNKNOWN_JITTER_S
        usual_s = history[-math.ceil(len(history) / 8) :].min() if self._slow_seconds else history.min()
        return usual_s, max(least_s, jitter_s + 0.5 * period_s)

    def _loss(self, late_s: float, tolerance_s: float, counted: int, now_s: float) -> Missing:
        if late_s > now_s - self._given_s + _MOST_AHEAD_S:
            late_s = now_s - self._given_s
        by_clock = round(late_s / self._period_s)
        assert self._last is not None
        # A counter that has not moved says nothing, as in a file where it was left at 0.
        is_stuck = self._counter is not None and self._counter.samples == 1 and self._last[1] == self._held[1, 0]
        if self._counter is None or is_stuck or self._is_restarted:
            return Missing(max(1, by_clock), estimated=True)
        wrap = self._counter.wrap_samples
        by_counter = counted + wrap * max(0, round((by_clock - counted) / wrap))
        is_at_zero = self._held[1, 0] < self._counter.step
        slack_s = tolerance_s + (0 if is_at_zero else _COUNTER_SLACK_S)
        if by_counter and abs(by_counter - by_clock) * self._period_s <= slack_s:
            return Missing(by_counter)
        # A counter that ran on through a delay has lost nothing, but the fit of the clock no longer holds.
        return Missing(0 if not counted else max(1, by_clock), estimated=True)

    def _give(self, count: int, now_s: float) -> list[Event]:
        given, self._held = self._held[:, :count], self._held[:, count:]
        lateness_s = given[0] - (self._position + np.arange(count)) * self._period_s
        self._history = np.concatenate([self._history, lateness_s])[-math.ceil(_HISTORY_S / self._period_s) :]
        earliest = int(lateness_s.argmin())
        events: list[Event] = [Arrived(self._position + earliest, float(given[0, earliest]) + self.clock_shift_s)]
        data_uv, auxiliary, codes = np.split(np.where(np.isfinite(given[2:]), given[2:], np.nan), self._row_ends)
        samples = Samples(data_uv, np.zeros(data_uv.shape, np.uint8), auxiliary=auxiliary if len(auxiliary) else None)
        absent = np.isnan(data_uv).sum(axis=0) == len(data_uv)
        for start, stop in pairwise([0, *(np.flatnonzero(np.diff(absent)) + 1).tolist(), count]):
            events.append(Missing(stop - start) if absent[start] else samples.part(start, stop))
        events += self._markers(np.nan_to_num(codes))
        self._position, self._last, self._given_s = self._position + count, given[:2, -1], now_s
        return events

    def _markers(self, codes: Floats) -> list[Event]:
        """The events among the trigger codes of the samples that are being given."""
        before = np.hstack([codes[:, :1] if self._codes is None else self._codes, codes[:, :-1]])
        self._codes = codes[:, -1:]
        changes = np.argwhere((codes != before) & (codes != 0) & (codes == np.rint(codes))).tolist()
        return [Marker((self._position + at) * self._period_s, f"{codes[row, at]:.15g}") for row, at in changes]
