"""The quality gate and the alpha features on a stream: blocks go in, and a Second comes out for each whole second."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from inion.analysis.options import WindowOptions
from inion.measures.alpha import LEAST_WINDOWS, alpha_states, window_features
from inion.measures.bands import number
from inion.measures.estimators import Estimators
from inion.quality import gate
from inion.quality.causes import main_cause
from inion.quality.checks import Check, failed_checks
from inion.quality.seconds import GateSetup
from inion.recording.model import Block, Floats
from inion.recording.posterior import posterior_sites
from inion.recording.signal import Signal

WINDOW_S = round(WindowOptions.window_s)
# The published live index ranks a window among the last 600 that passed.
HISTORY = 600
# A stream has no whole recording to judge a channel by. It is bad while it has failed in too much of the last minute,
# or in every one of the last eight seconds; so a reseated electrode gets its vote back.
_RECENT_S = 60
_UNBROKEN_S = 8


@dataclass(frozen=True)
class AlphaNow:
    """The window that ends with this second. The last three need a history, and are None until there is one."""

    power_uv2: float
    log_power: float
    peak_hz: float | None
    asymmetry: float | None
    load_index: float | None = None
    state: str | None = None
    suppression: float | None = None


@dataclass(frozen=True, eq=False)
class Second:
    end_sample: int
    kept: bool
    # For each channel: the checks that it failed in this second.
    failed: dict[str, list[Check]]
    # For each bad channel candidate: its main fault.
    bad: dict[str, Check]
    rms_uv: Floats
    peak_to_peak_uv: Floats
    # The amplitude of each channel's steady mains, where it is strong. It costs no signal, but a refit would lessen it.
    steady_mains_uv: dict[str, float]
    # The last WINDOW_S seconds, when every channel that is not bad passed in them.
    window_uv: Floats | None = None
    alpha: AlphaNow | None = None
    # Why there is no `alpha`.
    withheld: str | None = None


class Monitor:
    def __init__(self, signal: Signal, stimulus_hz: tuple[float, ...] = ()) -> None:
        """`stimulus_hz` holds the frequencies of a flicker, whose response is no fault."""
        self.channels = channels = signal.channels
        self._setup = GateSetup(signal, stimulus_hz=stimulus_hz)
        self._sites = posterior_sites(channels)
        self._length = self._setup.segment_samples
        self._data_uv = np.full((len(channels), WINDOW_S * self._length), np.nan)
        self._flags = np.zeros((len(channels), self._length), np.uint8)
        self._filled = 0
        self._measures: gate.Measures = {}
        self._limits: dict[str, Floats] = {}
        self._log_powers: dict[tuple[str, ...], deque[float]] = {}

    def push(self, block: Block) -> list[Second]:
        return [self._judge_second(end_sample) for end_sample in self._measure_seconds(block)]

    def learn(self, block: Block) -> None:
        """In place of `push`, for a caller that only asks for `faults`."""
        for _ in self._measure_seconds(block):
            pass

    def _measure_seconds(self, block: Block) -> Iterator[int]:
        """Yields the end of each whole second, once it is in the measures and the limits."""
        at = 0
        while at < block.data_uv.shape[1]:
            count = min(self._length - self._filled, block.data_uv.shape[1] - at)
            into = slice(self._filled, self._filled + count)
            self._data_uv[:, -self._length :][:, into] = block.data_uv[:, at : at + count]
            self._flags[:, into] = block.flags[:, at : at + count]
            self._filled, at = self._filled + count, at + count
            if self._filled == self._length:
                last_uv = self._data_uv[:, -self._length :]
                new = gate.measure(last_uv, self._flags, np.zeros(1, np.int64), self._setup)
                joined = gate.join([self._measures, new]) if self._measures else new
                self._measures = {name: values[:, -HISTORY:] for name, values in joined.items()}
                self._limits = gate.limits_for(self._measures, self._setup)
                yield block.start_sample + at
                self._data_uv = np.roll(self._data_uv, -self._length, axis=1)
                self._filled = 0

    def faults(self, data_uv: Floats, flags: NDArray[np.uint8]) -> dict[str, list[Check]]:
        """Judge any span of a second or more by the limits in force now. Empty when every channel passes."""
        starts = gate.segment_starts(data_uv.shape[1], self._length)
        measures = gate.measure(data_uv, flags, starts, self._setup)
        limits = self._limits or gate.limits_for(measures, self._setup)
        failed = gate.judge(measures, limits, np.diff(starts, prepend=0) == self._length, self._setup)
        # On unknown hardware, an electrode that has been loose all along has set its own limits.
        failed |= gate.loose_channels(self._measures or measures)
        bits = np.bitwise_or.reduce(failed, axis=1).tolist()
        return {name: failed_checks(each) for name, each in zip(self.channels, bits, strict=True) if each}

    def _judge_second(self, end_sample: int) -> Second:
        recent = {name: values[:, -_RECENT_S:] for name, values in self._measures.items()}
        failed = gate.judge(recent, self._limits, np.ones(recent["failed"].shape[1], bool), self._setup)
        failed |= gate.loose_channels(self._measures)
        bad = gate.bad_channels(failed, _RECENT_S) | (gate.issue_share(failed[:, -_UNBROKEN_S:], _UNBROKEN_S) == 1)
        rejected = gate.vote(failed[:, -WINDOW_S:], bad)
        second = Second(
            end_sample,
            not rejected[-1],
            {name: failed_checks(int(bits)) for name, bits in zip(self.channels, failed[:, -1], strict=True)},
            {
                self.channels[at]: check
                for at in np.flatnonzero(bad)
                if (check := main_cause(gate.received(failed)[at : at + 1]))
            },
            recent["rms"][:, -1],
            recent["peak_to_peak"][:, -1],
            self._steady_mains_uv(),
        )
        sites = tuple(name for name in self._sites if name not in second.bad)
        if bad.all() or (self._sites and not sites):
            return replace(second, withheld="every posterior channel is bad")
        # Only the channels that enter an estimate can spoil it.
        voters = np.isin(self.channels, sites) if sites else ~bad
        bits = np.bitwise_or.reduce(failed[:, -WINDOW_S:], axis=1)
        if bits[voters].any():
            check = failed_checks(int(np.bitwise_or.reduce(bits[voters])))[0]
            has_fault = np.array([check in failed_checks(each) for each in bits.tolist()])
            where = ", ".join(self.channels[at] for at in np.flatnonzero(has_fault & voters))
            where = "all channels" if has_fault.all() else where
            return replace(second, withheld=f"{check.title} on {where} in the last {WINDOW_S} s")
        if len(rejected) < WINDOW_S:
            return replace(second, withheld=f"the first {WINDOW_S} s are not in yet")
        second = second if rejected.any() else replace(second, window_uv=self._data_uv)
        if not sites:
            return replace(second, withheld="this stream has no posterior site")
        return replace(second, alpha=self._alpha(sites))

    def _steady_mains_uv(self) -> dict[str, float]:
        """Over the last few seconds, so that the advice goes once the electrode has been refitted."""
        latest = {
            name: self._measures[name][:, -WINDOW_S:] for name in ("failed", "mains_50", "mains_60", "beside_mains")
        }
        powers_uv2 = np.maximum(*(gate.steady_mains_uv2(latest, hz) for hz in (50, 60)))
        return {name: float(np.sqrt(2 * power)) for name, power in zip(self.channels, powers_uv2, strict=True) if power}

    def _alpha(self, sites: tuple[str, ...]) -> AlphaNow:
        length = self._data_uv.shape[1]
        data_uv = self._data_uv[[self.channels.index(name) for name in sites]]
        rate_hz = self._setup.signal.rate_hz
        features = window_features(data_uv, sites, rate_hz, np.zeros(1, np.int64), length, Estimators())
        power_uv2, log_power = float(features.power_uv2[0]), float(features.log_power[0])
        now = AlphaNow(power_uv2, log_power, number(features.peak_hz[0]), number(features.asymmetry[0]))
        # Power over other sites is another quantity, with a history of its own.
        log_powers = self._log_powers.setdefault(sites, deque(maxlen=HISTORY))
        log_powers.append(log_power)
        if len(log_powers) < LEAST_WINDOWS:
            return now
        history = np.array(log_powers)
        states, suppression, _ = alpha_states(features.log_power, history)
        load_index = 100 * (1 - float(np.mean(history <= log_power)))
        return replace(now, load_index=load_index, state=states[0], suppression=float(suppression[0]))
