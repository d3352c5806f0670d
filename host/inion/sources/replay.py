"""A recording, played through the firmware on a virtual headset and received like any other headset."""

import os
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from inion.errors import InionError
from inion.formats.registry import read
from inion.link import host_clock, wire
from inion.link.firmware import DEFAULT_BOARD, FIRMWARE
from inion.link.receiver import Receiver
from inion.link.selftest import refuse_dead_headset
from inion.link.source import Event, Missing, Samples
from inion.recording.model import Marker, Recording
from inion.sources.bench import ON_THIS_PYTHON, Bench, BenchEvent
from inion.sources.faults import Air, Faults
from inion.sources.headset import HeadsetSource
from inion.sources.playlist import Playlist

# The signal ends at a set sample, but the headset samples on. A link that is catching up may take this long to get
# there, and one that is silent is given as long as Stop gives it.
_OVERTIME_S = 30.0
_SILENT_OVERTIME_S = 5.0
# As `inion.sources.ble` gives up on a silent link.
_STUCK_S = 6.0


def _on_grid(time_s: float) -> float:
    """Sums of such times are exact, so no timeout is rounded one way or the other by how long the computer has run."""
    return round(time_s * 2**20) / 2**20


def _read(path: str | os.PathLike[str]) -> Recording:
    try:
        return read(path)
    except InionError as error:
        if error.reason.startswith("needs_"):
            advice = "A replay takes no such flag, so first convert the file with `inion export`, which does."
            raise InionError(f"{error} {advice}", error.reason) from error
        raise


class Replay(HeadsetSource):
    """A Source. `board` holds the names of a board file that differ from the default one.

    `length` (to repeat the signal), `command` (another Python) and `key` are for tests.
    """

    true_clock = False

    def __init__(
        self,
        recording: Recording | Playlist | str | os.PathLike[str],
        *,
        fast: bool = False,
        board: Mapping[str, Any] | None = None,
        board_name: str = DEFAULT_BOARD.name,
        faults: Faults | None = None,
        length: int | None = None,
        command: Sequence[str] = ON_THIS_PYTHON,
        firmware: Path = FIRMWARE,
        key: bytes | None = None,
    ) -> None:
        self._key = key or secrets.token_bytes(wire.KEY_BYTES)
        super().__init__(Receiver(self._key, from_boot=True))
        self.fast = fast
        self._faults = faults or Faults(battery_v=3.9 if board else None)
        if self._faults.battery_steps and self._faults.battery_v is None:
            self._faults = replace(self._faults, battery_v=3.9)
        recording = recording if isinstance(recording, Recording | Playlist) else _read(recording)
        self._playlist = recording if isinstance(recording, Playlist) else Playlist(recording, length, board)
        self.header = self._playlist.header
        self._rate_hz = self.header.signal.rate_hz
        self._air = Air(self._faults)
        self._command = command
        self._firmware = firmware
        self._board_name = board_name
        self._bench: Bench | None = None
        # `time.perf_counter()` at the start of virtual time.
        self._origin_s = _on_grid(host_clock.now_s())
        self._advertising = self._connected = False
        # In virtual time, when a connection to an advertising headset will be ready. The first takes no time.
        self._ready_s: float | None = 0.0
        self._position = 0
        self._markers = sorted(self._playlist.markers, key=lambda marker: marker.onset_s)[::-1]

    def now_s(self) -> float:
        return self._origin_s + _on_grid(self._bench.time_s) if self.fast and self._bench else host_clock.now_s()

    def poll(self) -> list[Event] | None:
        left = self._playlist.length - self._position
        if left == 0 or self._has_ended():
            return None
        bench = self._bench or self._start()
        events = bench.step()
        if not self.fast:
            time.sleep(max(0.0, self._origin_s + bench.time_s - host_clock.now_s()))
        for event in events:
            self._hear(event)
        refuse_dead_headset(self.receiver.info)
        self._answer(bench)
        signal_s = self._playlist.length / self._rate_hz / (1 + self._faults.clock_ppm / 1e6)
        if bench.time_s > signal_s + (_SILENT_OVERTIME_S if self._air.is_out(bench.time_s) else _OVERTIME_S):
            return self._within_the_signal([*self.receiver.finish(), Missing(left)])
        return self._within_the_signal(self.receiver.take())

    def close(self) -> list[Event]:
        if self._bench is not None:
            self._bench.close()
        return self._within_the_signal(self.receiver.finish())

    def _routine_notes(self) -> list[str | None]:
        """A virtual headset's version and memory say nothing about the recording."""
        return []

    def _start(self) -> Bench:
        self._bench = bench = Bench(
            self._playlist,
            self._key,
            self._faults,
            step_s=0.2 if self.fast else 0.05,
            prompt=not self.fast,
            command=self._command,
            firmware=self._firmware,
            board_name=self._board_name,
        )
        # The first step is the boot, and ends as the headset starts to sample and advertise.
        for event in bench.step():
            self._hear(event)
        self._origin_s = _on_grid(host_clock.now_s())
        self._answer(bench)
        return bench

    def _hear(self, event: BenchEvent) -> None:
        time_s, kind, details = event
        if kind == "notify" and self._connected:
            for packet in self._air.carry(bytes.fromhex(details[0]), time_s):
                self._receive(packet, self._origin_s + _on_grid(time_s))
        elif kind == "advertising":
            self._advertising = True
        elif kind in ("off", "hang_up", "link_lost"):
            self._advertising = self._connected = False
            self.receiver.disconnect()

    def _answer(self, bench: Bench) -> None:
        """Play the central."""
        now_s = self._origin_s + _on_grid(bench.time_s)
        if self._air.is_out(bench.time_s):
            self._ready_s = None
            return
        if self._connected and self.receiver.silent_for_s(now_s) > _STUCK_S:
            self._connected = False
            self.receiver.disconnect()
            bench.act("disconnect")
        elif self._advertising:
            ready_s = bench.time_s + self._faults.reconnect_s if self._ready_s is None else self._ready_s
            self._ready_s = ready_s
            if bench.time_s >= ready_s - 1e-3:
                self._connect(bench, now_s)
        for command in self.receiver.commands(now_s):
            bench.act("write", command.hex())
            if command[0] in (wire.HELLO, wire.OPEN):
                # A handshake goes at the link's pace, and not at that of a fast replay's steps.
                bench.act("stop_in", round(3000 * self._faults.interval_ms))

    def _connect(self, bench: Bench, now_s: float) -> None:
        self._advertising, self._connected, self._ready_s = False, True, None
        self.receiver.connect(now_s)
        self._air.reconnect()
        bench.act("connect")
        bench.act("mtu", self._faults.mtu)
        bench.act("encrypt")
        if self._faults.updates_interval:
            bench.act("update")

    def _within_the_signal(self, events: list[Event]) -> list[Event]:
        """Cut off what was sampled after the end, and put the source's markers in as their time comes."""
        if (layout := self.receiver.layout) and self.header is self._playlist.header and self.header:
            described = {"auxiliary": layout.auxiliary, "own_flags": layout.own_flags, "made_by": self.made_by}
            self.header = self.header.model_copy(update=described)
        kept: list[Event] = []
        for event in self._described(events):
            left = self._playlist.length - self._position
            if left == 0:
                break
            if isinstance(event, Samples):
                event = event.part(0, left)
                self._position += event.values.shape[1]
            elif isinstance(event, Missing):
                estimated = event.estimated or self._position in self._playlist.estimated_starts
                event = Missing(min(left, event.sample_count), estimated)
                self._position += event.sample_count
            elif isinstance(event, Marker) and event.onset_s * self._rate_hz >= self._playlist.length:
                continue
            kept.append(event)
        ended = self._position == self._playlist.length
        while self._markers and (ended or self._markers[-1].onset_s * self._rate_hz < self._position):
            kept.append(self._markers.pop())
        return kept
