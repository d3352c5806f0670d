"""All the stand-ins, joined up as one board."""

import sys
from math import pi, sin

from .accelerometer import Accelerometer
from .board import PCNT, Board
from .chip import Chip
from .clock import Clock
from .console import Console
from .electrodes import Electrodes
from .radio import ERRNO, Radio
from .runtime import Heap, Interpreter, Module

# A movement is a nodding of the head, which also shifts every electrode's voltage.
_NOD_HZ, _NOD_MG, _NOD_VOLTS = 2, 200, 400e-6


class VirtualHardware:
    """`wiring` holds a board file's names, and `settings` is what `inion.sources.bench.hardware_settings` makes."""

    def __init__(self, interpreter: Interpreter, wiring: dict, settings: dict, row, report) -> None:
        self._interpreter = interpreter
        self.clock = clock = Clock(settings["first_tick_ms"])
        inputs = [number - 1 for _, number in wiring["CHANNELS"]]
        ohms = [ohms + wiring["LEAD_RESISTOR_OHMS"] for ohms in settings["electrode_ohms"]]
        gains = [wiring["GAIN"]] * len(inputs) if isinstance(wiring["GAIN"], int) else wiring["GAIN"]
        self.accelerometer = Accelerometer(clock, interpreter, report)
        self.accelerometer.is_connected = settings["defect"] != "no_accelerometer"
        self._played_row, self._eeg_bytes = row, 2 + 3 * len(inputs)
        self._movements, self._rate_hz = settings["movements"], wiring["RATE_HZ"]
        self._electrodes = electrodes = Electrodes(self._row, gains, ohms, settings["loose"], wiring["MAINS_HZ"])
        self.chip = Chip(
            clock, electrodes, inputs, wiring["REFERENCE"] == "SRB2", settings["clock_ppm"], settings["defect"]
        )
        self.board = Board(clock, self.chip, wiring, interpreter, report)
        self.board.battery_mv = settings["battery_mv"]
        self.board.triggers = sorted(settings["triggers"], reverse=True)
        self.heap = Heap(settings["free_block_bytes"])
        interpreter.count_buffers(self.heap.take)
        self.radio = Radio(clock, self.heap, interpreter, settings["link"], report)
        self.console = Console(clock, interpreter, report)

    def _row(self, number: int) -> bytes:
        """The electrodes' part of a row. What follows it is what the accelerometer feels meanwhile."""
        row = self._played_row(number)
        self.accelerometer.felt = row[self._eeg_bytes :] or self.accelerometer.felt
        if self._movements:
            swings = [
                sin(2 * pi * _NOD_HZ * (number - first) / self._rate_hz)
                for first, end in self._movements
                if first <= number < end
            ]
            self.accelerometer.shake_mg = _NOD_MG * sum(swings)
            self._electrodes.movement_volts = _NOD_VOLTS * sum(swings)
        return row[: self._eeg_bytes]

    def devices(self) -> dict:
        """The modules that only a board has."""
        modules: dict = {"time": self.clock}
        for part in (self._interpreter, self.board, self.radio):
            modules.update(part.modules())
        modules["machine"].I2C = self.accelerometer.bus
        modules["esp32"] = Module(PCNT=PCNT, HEAP_DATA=4, idf_heap_info=self.heap.idf_heap_info)
        return modules

    def system(self) -> dict:
        """The modules that this Python has too, but that behave otherwise on a board."""
        system = Module(
            path=sys.path,
            stdin=self.console,
            stdout=self.console,
            implementation=Module(version=(1, 29, 0, "")),
            print_exception=self._interpreter.print_exception,
        )
        modules = {"sys": system, "gc": self.heap, "errno": ERRNO}
        modules.update(self.console.modules())
        return modules
