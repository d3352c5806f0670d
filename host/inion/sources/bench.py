"""Runs a virtual headset in a process of its own, one step of virtual time at a go.

The other end of the pipe, and its protocol, are in `inion.virtual.bench.run`.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from inion.errors import InionError
from inion.link.firmware import DEFAULT_BOARD, FIRMWARE, firmware_hash, stamped_name
from inion.recording.signal import Signal
from inion.sources.faults import Faults
from inion.sources.playlist import Playlist

NAME = "Inion-VIRTUAL"
# -P keeps the working folder off the module path.
ON_THIS_PYTHON = (sys.executable, "-P", "-m", "inion.virtual")
_ROWS_AT_ONCE = 1024

BenchEvent = tuple[float, str, list[Any]]


def hardware_settings(faults: Faults, signal: Signal) -> dict[str, Any]:
    """The faults in the units of `inion.virtual.bench.hardware`."""
    kohm = faults.electrode_kohm
    places = {name: place for place, name in enumerate(signal.channels)} | {"reference": "reference", "bias": "bias"}
    if unknown := [name for name, _, _ in faults.loose if name not in places]:
        raise InionError(f"{unknown[0]} cannot come loose, as the electrodes are {', '.join(places)}.")
    if isinstance(kohm, tuple) and len(kohm) != len(signal.channels):
        raise InionError(f"electrode_kohm needs one value, or one for each of {len(signal.channels)} channels.")
    rate_hz = signal.rate_hz
    return {
        "clock_ppm": faults.clock_ppm,
        "first_tick_ms": faults.first_tick_ms,
        "defect": faults.defect,
        "free_block_bytes": faults.free_block_kb * 1000,
        "battery_mv": round(1000 * (faults.battery_v or 0)),
        "electrode_ohms": [
            1000 * each for each in (kohm if isinstance(kohm, tuple) else [kohm] * len(signal.channels))
        ],
        "loose": [(places[name], start * rate_hz, (start + length) * rate_hz) for name, start, length in faults.loose],
        "movements": [(start * rate_hz, (start + length) * rate_hz) for start, length in faults.movements],
        "triggers": [time_s * rate_hz for time_s in faults.triggers],
        "link": {
            "interval_us": round(faults.interval_ms * 1000),
            "burst": faults.burst,
            "packet_bytes": 251 if faults.length_extension else 27,
            "supervision_us": round(faults.supervision_s * 1e6),
        },
    }


class Bench:
    """The bench stops every `step_s` and, if `prompt`, also as soon as it has notified. `disk` stands for its flash."""

    def __init__(
        self,
        playlist: Playlist,
        key: bytes,
        faults: Faults,
        *,
        step_s: float,
        prompt: bool,
        command: Sequence[str] = ON_THIS_PYTHON,
        disk: Path | None = None,
        firmware: Path = FIRMWARE,
        board_name: str = DEFAULT_BOARD.name,
    ) -> None:
        self.time_s = 0.0
        # The faults' times count from here.
        self.faults_from_s = 0.0
        self._playlist = playlist
        self._step_s = step_s
        self._actions: list[tuple[object, ...]] = []
        self._outages = sorted(faults.outages)
        to_come: list[tuple[float, tuple[object, ...]]] = [(start_s, ("reboot",)) for start_s in faults.reboots]
        to_come += [(start_s, ("stall", round(length_s * 1e6))) for start_s, length_s in faults.stalls]
        to_come += [(start_s, ("fail", name)) for start_s, name in faults.radio_errors]
        to_come += [(start_s, ("brown_out",)) for start_s in faults.brown_outs]
        to_come += [(start_s, ("ignore_rdatac",)) for start_s in faults.ignored_rdatacs]
        to_come += [(start_s, ("battery", round(volts * 1000))) for start_s, volts in faults.battery_steps]
        self._to_come = sorted(to_come, key=lambda timed: timed[0])
        self._awaits_answer = False
        settings = hardware_settings(faults, playlist.header.signal) | {"firmware_hash": firmware_hash(firmware)}
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        # In a group of its own, so that Ctrl-C does not reach it, even as it starts. It ends when its input does.
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        no_battery = {"BATTERY_PIN": None} if faults.battery_v is None else {}
        self._send(
            {
                "firmware": firmware.absolute().as_posix(),
                "board_file": DEFAULT_BOARD.as_posix(),
                "board": {**playlist.board, **no_battery},
                "board_name": stamped_name(board_name),
                "row_bytes": playlist.row_bytes,
                "disk": disk and disk.as_posix(),
                "name": NAME,
                "key": key.hex(),
                "seed": faults.seed,
                "step_us": round(step_s * 1e6),
                "prompt": prompt,
                **settings,
            }
        )

    def act(self, *action: object) -> None:
        """As the central, the cable or a fault: see `BenchLoop._act`. It takes effect as the next step starts."""
        self._actions.append(action)

    def step(self) -> list[BenchEvent]:
        """Let virtual time pass. Returns what happened, as (seconds, kind, details)."""
        if self._awaits_answer:
            self._act_on_faults()
            actions, self._actions = self._actions, []
            self._send([actions, ""])
        events = []
        while True:
            time_us, news, first_row = self._receive()
            self.time_s = time_us / 1e6
            events += news
            if first_row is None:
                break
            self._send([[], self._playlist.rows(first_row, _ROWS_AT_ONCE).hex()])
        self._awaits_answer = True
        return [(event_us / 1e6, kind, details) for event_us, kind, details in events]

    def _act_on_faults(self) -> None:
        fault_time_s = self.time_s - self.faults_from_s
        while self._to_come and self._to_come[0][0] <= fault_time_s:
            self.act(*self._to_come.pop(0)[1])
        # The radio is told of an outage a step ahead, so that it starts on time.
        while self._outages and self._outages[0][0] <= fault_time_s + self._step_s:
            start_s, length_s = self._outages.pop(0)
            start_s += self.faults_from_s
            self.act("outage", round(start_s * 1e6), round((start_s + length_s) * 1e6))

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError):
            self._process.communicate()
        self._errors.close()

    def _send(self, message: object) -> None:
        assert self._process.stdin is not None
        data = json.dumps(message, ensure_ascii=False).encode()
        with suppress(OSError):  # if it has died, `_receive` says why
            self._process.stdin.write(b"%d\n%s" % (len(data), data))
            self._process.stdin.flush()

    def _receive(self) -> Any:
        assert self._process.stdout is not None
        line = self._process.stdout.readline()
        try:
            return json.loads(self._process.stdout.read(int(line)))
        except ValueError:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(5)
            self._process.kill()
            self._errors.seek(0)
            said = (line + self._process.stdout.read() + self._errors.read()).decode(errors="replace").strip()
            raise InionError(f"The virtual headset stopped. {said}".strip(), "virtual_headset") from None
