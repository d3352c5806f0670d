import builtins
import importlib
import runpy
import sys
from types import SimpleNamespace

import pytest

from inion.link.firmware import DEFAULT_BOARD, FIRMWARE
from inion.virtual.cpython import CPython


@pytest.fixture(scope="module")
def firmware():
    """The firmware's modules that touch no hardware, imported here on CPython."""
    board = SimpleNamespace(**runpy.run_path(str(DEFAULT_BOARD)))
    hardware = SimpleNamespace(SPI=None, Pin=None, PCNT=None, sleep_ms=None, sleep_us=None)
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
