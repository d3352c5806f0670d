"""Lab Streaming Layer: the EEG and the markers out, and another program's markers in."""

import math
import secrets
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np

from inion.errors import InionError
from inion.link import host_clock
from inion.plural import counted
from inion.recording.model import Block
from inion.recording.signal import Signal
from inion.sources.lsl_library import load_pylsl, lsl_ahead_s
from inion.sources.lsl_markers import MarkerSamples
from inion.unused import Unused

EEG_NAME, MARKERS_NAME = "Inion", "Inion markers"
_CONNECT_S = 2.0
# A stream that has ended stays in sight for a while, and is not tried again sooner than this.
_FORGET_S = 1.0
# At a stop, markers that are on their way are taken for this long.
_DRAIN_S = 0.2


class Outlets:
    """Samples go out as doubles in µV, gaps as NaN, stamped by the fit of the source's clock.

    Without a `signal`, the EEG stream appears with the first block, which describes it.
    """

    def __init__(self, signal: Signal | None, measured_rate_hz: Callable[[], float | None]) -> None:
        pylsl, self._source_id = load_pylsl(), f"inion-{secrets.token_hex(4)}"
        self._eeg = signal and self._eeg_outlet(signal)
        info = pylsl.StreamInfo(MARKERS_NAME, "Markers", 1, 0, "string", f"{self._source_id}-m")
        self._markers = pylsl.StreamOutlet(info)
        self._signal = signal
        self._measured_rate_hz = measured_rate_hz
        self._last_s = 0.0

    def _eeg_outlet(self, signal: Signal) -> Any:
        pylsl = load_pylsl()
        info = pylsl.StreamInfo(EEG_NAME, "EEG", len(signal.channels), signal.rate_hz, "double64", self._source_id)
        info.set_channel_labels(list(signal.channels))
        info.set_channel_types("EEG")
        info.set_channel_units("microvolts")
        return pylsl.StreamOutlet(info)

    def push_block(self, block: Block) -> None:
        rows = _rows(block.signal, self._signal)
        if self._eeg is None or rows is None:
            self._eeg, self._signal, rows = self._eeg_outlet(block.signal), block.signal, slice(None)
        first_s = (block.host_time_s or host_clock.now_s()) + lsl_ahead_s()
        period_s = 1 / (self._measured_rate_hz() or block.rate_hz)
        steps = np.arange(block.data_uv.shape[1])
        # The fit moves as it learns, but time must never run backwards.
        stamps = np.maximum(first_s + steps * period_s, self._last_s + (steps + 1) * period_s / 2)
        self._last_s = stamps[-1]
        self._eeg.push_chunk(block.data_uv[rows].T, stamps.tolist())

    def push_marker(self, text: str, at_s: float) -> None:
        self._markers.push_sample([text], at_s + lsl_ahead_s())


def _rows(signal: Signal, published: Signal | None) -> list[int] | None:
    """A headset may turn out to have its channels in another order than was published. None if it differs by more."""
    if published is None or (set(signal.channels), signal.rate_hz) != (set(published.channels), published.rate_hz):
        return None
    return [signal.channels.index(name) for name in published.channels]


class MarkerInlet:
    """Waits for the stream of this name, and passes on each marker with its time on time.perf_counter().

    `tell` gets news for the operator, and `leave_out` what the recording must say.
    """

    def __init__(
        self,
        name: str,
        mark: Callable[[str, float], object],
        tell: Callable[[str], None],
        leave_out: Callable[[Unused], None] = lambda _: None,
    ) -> None:
        if name == MARKERS_NAME:
            raise InionError(f"{name!r} is Inion's own marker stream. Name your experiment's.")
        self._name, self._mark, self._tell, self._leave_out = name, mark, tell, leave_out
        # The name is compared here, so that it is never part of an LSL query.
        self._resolver = load_pylsl().ContinuousResolver()
        self._refused_count = 0
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="inion-lsl", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        """One stream is read at a time. Another of the name may be another person's experiment."""
        pylsl, sender = load_pylsl(), None
        while not self._stopping.wait(0.1):
            named = [info for info in self._resolver.results() if info.name() == self._name]
            # A script that is run again may have a new source id, but it is on the same computer.
            if not (named := [info for info in named if sender in (None, info.hostname())]):
                continue
            info = max(named, key=lambda info: info.created_at())
            if sender is None and len(named) > 1:
                unused = Unused("stream", (self._name,), "a newer one of the same name gave the markers", in_doubt=True)
                self._tell(str(unused))
                self._leave_out(unused)
            sender = info.hostname()
            try:
                # liblsl's own correction of the clock would also shift a stamp that is not on its clock.
                self._read(pylsl.StreamInlet(info, recover=False), MarkerSamples(info.nominal_srate()))
            except (pylsl.util.LostError, pylsl.util.TimeoutError):
                self._tell(f"The LSL stream {self._name!r} is gone. Waiting for it.")
                self._stopping.wait(_FORGET_S)

    def _read(self, inlet: Any, samples: MarkerSamples) -> None:
        inlet.open_stream(_CONNECT_S)
        correction_s = inlet.time_correction(_CONNECT_S)
        self._tell(f"Taking markers from the LSL stream {self._name!r}.")
        stop_s = math.inf
        # liblsl discards what is still unread when the sender exits, so reading never waits for a marker to be stored.
        with ThreadPoolExecutor(1, "inion-lsl-store") as storing:
            while host_clock.now_s() < stop_s:
                if self._stopping.is_set():
                    stop_s = min(stop_s, host_clock.now_s() + _DRAIN_S)
                try:
                    sample, stamp_s = inlet.pull_sample(0.1)
                except UnicodeDecodeError as error:
                    self._refuse(f"its text is not UTF-8 ({error.reason}).")
                    continue
                if sample is not None and (marker := samples.marker(sample, stamp_s, correction_s - lsl_ahead_s())):
                    storing.submit(self._store, *marker)
                correction_s = inlet.time_correction(_CONNECT_S)

    def _store(self, text: str, at_s: float) -> None:
        try:
            self._mark(text, at_s)
        except InionError as error:
            self._refuse(str(error))

    def _refuse(self, cause: str) -> None:
        self._refused_count += 1
        self._tell(f"An LSL marker was refused: {cause}")
        why = f"{counted(self._refused_count, 'marker')} could not be placed. The last: {cause.rstrip('.')}"
        self._leave_out(Unused("marker", ("from LSL",), why, in_doubt=True))
