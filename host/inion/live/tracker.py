"""Blocks in, the API's view of the newest second out. No I/O and no clock."""

from collections import deque
from dataclasses import replace

import numpy as np

from inion.dsp import welch
from inion.live.contract import ApiChannel, ApiCurrent, ApiLink, ApiQuality, ApiSpectrum, ApiStatus
from inion.measures.bands import number, within
from inion.quality.checks import LINE_NOISE
from inion.quality.monitor import WINDOW_S, Monitor, Second
from inion.recording.model import Block

# As many as NeuraDock's dashboard gives.
_HISTORY = 240
# The check that fails on every channel at once when samples are lost. It is the link's fault, and no electrode's.
_LOST = "gap"


class Tracker:
    """`push` and `start_afresh` are for one thread; `status` may be called from any."""

    def __init__(self) -> None:
        self.length = 0
        self._monitor: Monitor | None = None
        self._first_sample = 0
        self._recent: deque[Block] = deque()
        self._history: deque[ApiCurrent] = deque(maxlen=_HISTORY)
        self._view: dict[str, object] = {"status": "waiting_for_data", "withheld": "no samples have arrived"}

    def push(self, block: Block) -> None:
        if not self._recent:
            self._view = {"status": "warming_up", "withheld": "the first second is not in yet"}
        self.length = block.end_sample
        self._recent.append(block)
        while self._recent[0].end_sample < self.length - WINDOW_S * block.rate_hz:
            self._recent.popleft()
        for second in self._judge(block):
            self._view = self._describe(second, block.rate_hz)

    def skip(self, block: Block) -> None:
        """For samples that are not EEG. What follows them is judged as a new stream."""
        self.length, self._monitor = block.end_sample, None
        self._recent.clear()

    def start_afresh(self) -> None:
        """Forget all but the last few seconds, so that nobody is ranked against the person before them."""
        self._monitor = None
        self._history.clear()
        self._view = self._view | {"history": []}
        if isinstance(current := self._view.get("current"), ApiCurrent):
            ranks = {"visual_load_index": None, "alpha_suppression_from_baseline": None}
            ranks["alpha_state"] = current.alpha_state and "initializing"  # pyright: ignore[reportArgumentType]
            self._view = self._view | {"current": current.model_copy(update=ranks)}
        for block in self._recent:
            self._judge(block)

    def status(self, link: ApiLink, stale: str | None = None) -> ApiStatus:
        """With `stale`, the reason that nothing is current, only the history is given."""
        view = self._view
        if stale:
            view = {"status": "waiting_for_data", "withheld": stale, "history": view.get("history", [])}
        return ApiStatus.model_validate(view | {"stream": link})

    def _judge(self, block: Block) -> list[Second]:
        if self._monitor is None:
            # Seconds are always counted from the stream's first sample, so a new monitor starts on a whole one.
            skipped = -block.start_sample % round(block.rate_hz)
            if skipped >= block.data_uv.shape[1]:
                return []
            self._monitor, self._first_sample = Monitor(block.signal), block.start_sample + skipped
            data_uv, flags = block.data_uv[:, skipped:], block.flags[:, skipped:]
            block = replace(block, start_sample=self._first_sample, data_uv=data_uv, flags=flags)
        return self._monitor.push(block)

    def _describe(self, second: Second, rate_hz: float) -> dict[str, object]:
        warm = second.end_sample - self._first_sample >= WINDOW_S * round(rate_hz)
        is_usable = second.alpha is not None or second.window_uv is not None
        passed = not second.bad and (is_usable if warm else second.kept)
        quality = ApiQuality(status="pass" if passed else "warning", bad_channel_candidates=list(second.bad))
        current = ApiCurrent(
            sample_index=second.end_sample, time_sec=second.end_sample / rate_hz, quality_status=quality.status
        )
        if alpha := second.alpha:
            figures = {
                "visual_load_index": alpha.load_index,
                "alpha_state": alpha.state or "initializing",
                "posterior_alpha_power": alpha.power_uv2,
                "posterior_log_alpha_power": alpha.log_power,
                "alpha_suppression_from_baseline": alpha.suppression,
                "alpha_peak_hz": alpha.peak_hz,
                "alpha_asymmetry_right_minus_left": alpha.asymmetry,
            }
            current = current.model_copy(update=figures)
        if warm:
            self._history.append(current)
        lost = next((check for checks in second.failed.values() for check in checks if check.name == _LOST), None)
        return {
            "status": "ok" if warm else "warming_up",
            "current": current if warm else None,
            "withheld": second.withheld,
            "quality": quality,
            "channels": [] if lost else _channels(second),
            "link_fault": lost and lost.remedy,
            "spectrum": _spectrum(second, rate_hz),
            "history": list(self._history),
        }


def _channels(second: Second) -> list[ApiChannel]:
    channels = []
    for (name, checks), rms_uv, span_uv in zip(
        second.failed.items(), second.rms_uv, second.peak_to_peak_uv, strict=True
    ):
        if not checks and name in second.bad:
            checks = [second.bad[name]]
        # Steady mains costs no signal, so the electrode passes. It still shows a poor contact that is worth mending.
        advised = checks or ([LINE_NOISE] if name in second.steady_mains_uv else [])
        channels.append(
            ApiChannel(
                name=name,
                status="flagged" if checks else "pass",
                rms_uv=number(rms_uv),
                peak_to_peak_uv=number(span_uv),
                reasons=[check.name for check in checks],
                fault=advised[0].title if advised else None,
                remedy=advised[0].remedy if advised else None,
            )
        )
    return channels


def _spectrum(second: Second, rate_hz: float) -> ApiSpectrum | None:
    usable = [name not in second.bad for name in second.failed]
    if second.window_uv is None or not any(usable):
        return None
    freqs_hz, psd = welch(second.window_uv[usable], rate_hz, nperseg=round(2 * rate_hz), detrend="linear")
    shown = within(np.asarray(freqs_hz, float), 1, 45)
    return ApiSpectrum(freqs_hz=freqs_hz[shown].tolist(), psd_uv2_per_hz=psd.mean(axis=0)[shown].tolist())
