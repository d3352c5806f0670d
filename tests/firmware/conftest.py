import builtins
import importlib
import runpy
import sys
from types import SimpleNamespace

import pytest
from tests.firmware.central import Central

from inion.link.firmware import DEFAULT_BOARD, FIRMWARE
from inion.sources.faults import Faults
from inion.virtual.cpython import CPython


@pytest.fixture(scope="module")
def firmware():
    """The firmware's modules that touch no hardware, imported here on CPython."""
    board = SimpleNamespace(**runpy.run_path(str(DEFAULT_BOARD)))
    names = ("SPI", "Pin", "PCNT", "I2C", "sleep_ms", "sleep_us", "ticks_ms", "ticks_diff")
    hardware = SimpleNamespace(**dict.fromkeys(names))
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(FIRMWARE)
        patch.setattr(sys, "dont_write_bytecode", True)
        for name in ("ptr8", "ptr32"):
            patch.setattr(builtins, name, None, raising=False)
        stand_ins = CPython().modules() | {"board": board} | dict.fromkeys(("machine", "esp32", "time"), hardware)
        for name, module in stand_ins.items():
            patch.setitem(sys.modules, name, module)
        modules = {name: importlib.import_module(f"headset.{name}") for name in ("kernels", "cmac", "sampler")}
        for name in [name for name in sys.modules if name.split(".")[0] == "headset"]:
            del sys.modules[name]
    return SimpleNamespace(board=board, **modules)


@pytest.fixture
def central(request):
    """Call it with the fields of `Faults`, to start a virtual headset with a central beside it."""

    def start(disk=None, board=None, **faults):
        made = Central(Faults(**faults), board, disk=disk)
        request.addfinalizer(made.bench.close)
        return made

    return start
