"""All the stand-ins, joined up as one board."""

import sys

from .board import PCNT, Board
from .chip import Chip
from .clock import Clock
from .console import Console
from .electrodes import Electrodes
from .radio import ERRNO, Radio
from .runtime import Heap, Interpreter, Module


class VirtualHardware:
    """`wiring` holds a board file's names, and `settings` is what `inion.sources.bench.hardware_settings` makes."""

    def __init__(self, interpreter: Interpreter, wiring: dict, settings: dict, row, report) -> None:
        self._interpreter = interpreter
        self.clock = clock = Clock(settings["first_tick_ms"])
        inputs = [number - 1 for _, number in wiring["CHANNELS"]]
        ohms = [ohms + wiring["LEAD_RESISTOR_OHMS"] for ohms in settings["electrode_ohms"]]
        electrodes = Electrodes(row, wiring["GAIN"], ohms, settings["loose"], wiring["MAINS_HZ"])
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

    def devices(self) -> dict:
        """The modules that only a board has."""
        modules: dict = {"time": self.clock}
        for part in (self._interpreter, self.board, self.radio):
            modules.update(part.modules())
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
