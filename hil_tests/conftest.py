"""Here the plugin's `headset(...)` is on the emulated rig or, with `--inion-device NAME`, a real one."""

import secrets
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

import inion
from inion.device.under_test import HeadsetUnderTest, synthetic_for
from inion.link import keys
from inion.link.board import board_settings
from inion.link.firmware import FIRMWARE
from inion.sources.bench import NAME
from inion.sources.faults import checked_faults
from inion.sources.playlist import Playlist


@pytest.fixture(autouse=True)
def linux_only(request):
    if sys.platform != "linux" and not request.config.getoption("inion_device"):
        pytest.skip("needs Linux")


@pytest.fixture(scope="session")
def board_key(request):
    """Read from the user's own settings, before each test gets private ones."""
    name = request.config.getoption("inion_device")
    return name and keys.load_key(name)


@pytest.fixture
def private_bus(monkeypatch):
    from hil_tests.rig.air import PrivateBus

    bus = PrivateBus()
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", bus.address)
    yield bus
    bus.close()


@pytest.fixture(autouse=True)
def key_of_the_real_board(request, board_key, private_settings):
    if board_key:
        keys.save_key(request.config.getoption("inion_device"), board_key)


@pytest.fixture
def inion_emulator(request, tmp_path):
    """In place of the plugin's quick emulator: the firmware on MicroPython, behind bleak and an emulated radio."""

    def start(recording, board, firmware, faults):
        from hil_tests.rig.air import Rig

        board, faults = board_settings(board or {}), checked_faults(faults)
        source = recording or synthetic_for(board)
        playlist = Playlist(source if isinstance(source, inion.Recording) else inion.read(source), board=board)
        keys.save_key(NAME, key := secrets.token_bytes(16))
        (tmp_path / "flash").mkdir()
        rig = Rig(request.getfixturevalue("private_bus"), mtu=faults.mtu)
        request.addfinalizer(rig.close)
        rig.turn_on(playlist, key, faults, tmp_path / "flash", Path(firmware or FIRMWARE))
        return HeadsetOnRig({"device": NAME}, tmp_path, playlist=playlist, rig=rig)

    return start


@dataclass
class HeadsetOnRig(HeadsetUnderTest):
    """An emulated headset, with what it plays."""

    playlist: object = None
    rig: object = None
