"""The `headset` fixture, which pytest finds wherever Inion is installed.

pytest loads this in every project, so it imports the rest of Inion only when a test asks for a headset.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from inion.device.under_test import HeadsetUnderTest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("inion")
    group.addoption(
        "--inion-device",
        dest="inion_device",
        metavar="NAME",
        help="give the `headset` fixture this real headset, by radio",
    )
    group.addoption("--inion-serial", metavar="PORT", help="give it the real headset on this USB port")


@pytest.fixture
def inion_emulator(tmp_path: Path) -> "Callable[..., HeadsetUnderTest]":
    """What `headset` calls when there is no real one. Override it to bring an emulator of your own."""
    from inion.device.under_test import emulated

    return lambda *arguments: emulated(tmp_path, *arguments)


@pytest.fixture
def headset(request: pytest.FixtureRequest, tmp_path: Path) -> "Callable[..., HeadsetUnderTest]":
    """headset(recording=None, board=None, firmware=None, **faults) gives a headset, with `record` and `stream`.

    It is emulated, unless --inion-device or --inion-serial names a real one. That has its own board file and firmware,
    and skips a test that needs a recording or faults.
    """
    from inion.device.under_test import HeadsetUnderTest

    real = {kind: value for kind in ("device", "serial") if (value := request.config.getoption(f"inion_{kind}"))}

    def start(recording: Any = None, board: Any = None, firmware: Any = None, **faults: Any) -> HeadsetUnderTest:
        if not real:
            return request.getfixturevalue("inion_emulator")(recording, board, firmware, faults)
        if recording is not None or faults:
            pytest.skip("only an emulated headset can play a recording or make faults")
        return HeadsetUnderTest(real, tmp_path, board, firmware)

    return start
