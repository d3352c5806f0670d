"""A board on the bench: streaming over USB, the bring-up, and the timing of markers. The firmware is on MicroPython."""

import json
import shutil
import threading
import time

import pytest
from hil_tests.rig.checks import counts, place_in, run_inion, verdicts
from hil_tests.rig.serial_board import SerialBoard, blank_disk, run_on
from hil_tests.rig.usb_board import Cable, UsbBoard
from hil_tests.rig.virtual_time import EIGHT_CHANNEL_FILE
from tests.firmware.released import released

import inion
from inion.device import bringup
from inion.device.flash import flash
from inion.device.timing import time_markers
from inion.device.wiring import BoardMeasurements, battery_wiring_finding, wiring_findings
from inion.home import home
from inion.link import keys
from inion.link.board import parse_board
from inion.link.firmware import DEFAULT_BOARD, firmware_hash
from inion.link.marker_timing import save_timing
from inion.sources.bench import NAME
from inion.sources.ble import Ble
from inion.sources.faults import Faults
from inion.sources.playlist import Playlist
from inion.virtual.synthetic import synthetic

KEY = bytes(range(16))


def test_usb_carries_every_sample_signed_and_says_that_nobody_may_wear_it(tmp_path):
    playlist = Playlist(synthetic(60))
    keys.save_key(NAME, KEY)
    with UsbBoard(playlist, KEY, Faults(electrode_kohm=30)) as board:
        done = run_inion("record", tmp_path / "a.inion", "--serial", board.port, "--duration", 3)
        with inion.stream(serial=board.port, duration_s=0.5) as stream:
            assert all(block.authenticated for block in stream)
        doctor = run_inion("doctor", "--serial", board.port, "--impedance")
        keys.save_key(NAME, bytes(16))
        refused = run_inion("record", tmp_path / "b.inion", "--serial", board.port)
    assert "Nobody may wear" in done.stdout + done.stderr, done.stderr
    recording = inion.read(tmp_path / "a.inion")
    assert recording.duration_s == 3 and recording.gaps == ()
    place_in(playlist, counts(recording))
    assert (
        "Nobody may wear" in recording.notes[0]
        and f"made by {NAME} (serial number 3485180ab12c), with firmware 3.0 (hash {firmware_hash()})"
        in recording.notes[1]
    )
    assert parse_board(recording.made_by.board.encode(), "It").CHANNELS[0] == ("CP5", 1)
    (line,) = [line for line in doctor.stdout.splitlines() if line.startswith("Oz kΩ")]
    assert float(line.split()[3]) == pytest.approx(30, rel=0.1)
    assert refused.returncode == 1 and "another key" in refused.stderr


def test_the_released_firmware_on_usb_gets_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr("inion.sources.usb._ANSWER_S", 1.0)
    firmware = released(tmp_path, "firmware") / "firmware"
    with (
        UsbBoard(Playlist(synthetic(5)), KEY, Faults(free_block_kb=300), firmware) as board,
        pytest.raises(inion.InionError, match="inion flash"),
    ):
        inion.stream(serial=board.port)


@pytest.fixture(scope="module")
def disks(tmp_path_factory):
    """A flashed board's disk, for each board file."""
    folder, made = tmp_path_factory.mktemp("disks"), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INION_HOME", str(folder))
        for board_file in (DEFAULT_BOARD, EIGHT_CHANNEL_FILE):
            made[board_file] = blank_disk(folder / board_file.stem)
            with SerialBoard(made[board_file], wiring=board_file) as board:
                assert flash(board.port, board_file).self_test_failures == 0
    return made


@pytest.mark.xdist_group("bring_up")
@pytest.mark.parametrize(
    ("board_file", "defect"), [(DEFAULT_BOARD, None), (EIGHT_CHANNEL_FILE, None), (DEFAULT_BOARD, "miso_open")]
)
def test_the_bring_up_goes_step_by_step_and_keeps_a_record(disks, tmp_path, private_bus, board_file, defect):
    with SerialBoard(shutil.copy(disks[board_file], tmp_path / "disk"), wiring=board_file, defect=defect) as board:
        done = run_inion("doctor", "--serial", board.port)
    found = verdicts("\n".join(done.stdout.splitlines()[1:-1]))
    assert list(found) == [
        "pins",
        "chip id",
        "control",
        "registers",
        "DRDY",
        "gain",
        "noise",
        "battery",
        "memory",
        "radio",
    ], done
    # This computer has no Bluetooth, so it cannot say that the board is heard.
    expected = dict.fromkeys(found, "good") | {"radio": "not measured"}
    if defect:
        expected |= dict.fromkeys(list(found)[2:7], "not measured") | {"chip id": "failed"}
    assert found == expected and done.returncode == bool(defect), done.stdout
    (path,) = (home() / "units").iterdir()
    record = json.loads(path.read_text(encoding="utf-8"))
    assert str(path) in done.stdout and record["tested_at"][:10] in path.name
    assert (record["passed"], record["serial_number"], len(record["results"])) == (not defect, "3485180ab12c", 10)


@pytest.mark.xdist_group("bring_up")
@pytest.mark.parametrize(
    ("defect", "check", "words"),
    [
        ("sck_grounded", "pins", "SCLK (GPIO 12) is shorted to ground"),
        ("sck_mosi_bridged", "pins", "SCLK (GPIO 12) and DIN (GPIO 11) are bridged"),
        ("absent", "chip id", "flash again with your own --board. If they are, the chip has no power"),
        ("cs_open", "chip id", "CS (GPIO 10) is open"),
        ("miso_open", "chip id", "DOUT (GPIO 13) is open"),
        ("miso_mosi_swapped", "chip id", "are swapped"),
        ("four_channel_part", "chip id", "ADS1299-4"),
        ("reset_open", "control", "RESET (GPIO 8) is open"),
        ("start_high", "control", "START pin is high"),
        ("stuck_current_bit", "registers", "LOFF read 0x08 for 0x00"),
        ("no_drdy", "DRDY", "DRDY (GPIO 9) is open"),
        ("wrong_clock", "DRDY", "clock is wrong"),
        ("no_analog_supply", "gain", "AVDD"),
        ("dead_input", "gain", "input 3 (PO3)"),
        ("noisy", "noise", "VCAP"),
        ("divider_open", "battery", "divider"),
        # From the processor's side these four look alike, so the doctor names them together.
        ("mosi_open", "chip id", "Check DIN (GPIO 11)"),
        ("sck_open", "chip id", "and SCLK (GPIO 12)"),
        ("clksel_low", "chip id", "CLKSEL"),
        ("pwdn_low", "chip id", "PWDN"),
    ],
)
def test_each_wiring_fault_is_named_and_nothing_else_is(disks, tmp_path, defect, check, words):
    said = run_on(shutil.copy(disks[DEFAULT_BOARD], tmp_path / "disk"), bringup._MEASURE, defect=defect)
    board = BoardMeasurements.model_validate_json(said.stdout.splitlines()[-1])
    results = [*wiring_findings(board), battery_wiring_finding(board)]
    (bad,) = [result for result in results if result.verdict != "good"]
    assert bad.check == check and words in bad.detail


def test_a_board_with_its_own_pins_and_resistors_goes_from_blank_to_true_impedances(tmp_path):
    mine = tmp_path / "my_board.py"
    assert run_inion("flash", "--new-board", mine).returncode == 0
    text = mine.read_text().replace("CS_PIN = 10", "CS_PIN = 16").replace("OHMS = 0", "OHMS = 4700")
    mine.write_text(text)
    with SerialBoard(blank_disk(tmp_path / "disk"), wiring=mine, lifted=["O1"]) as board:
        assert run_inion("flash", board.port, "--board", mine).returncode == 0
        doctor = run_inion("doctor", "--serial", board.port, "--impedance").stdout
    (line,) = [line for line in doctor.splitlines() if line.startswith("Oz kΩ")]
    assert float(line.split()[3]) == pytest.approx(10, rel=0.1)
    # Resistors are too quiet for EEG, which is no fault on the bench.
    found = verdicts(doctor)
    assert [found[check] for check in ("Oz", "Oz kΩ", "O1", "O1 kΩ")] == ["good", "good", "failed", "failed"]


def test_a_board_that_was_never_flashed_is_told_so(tmp_path):
    with SerialBoard(blank_disk(tmp_path / "disk")) as board:
        done = run_inion("doctor", "--serial", board.port)
    assert done.returncode == 1 and "inion flash" in done.stderr


def test_pulses_from_a_serial_port_time_the_markers_and_new_recordings_carry_the_figure(headset, tmp_path):
    unit, cable, stopping = headset(board={"TRIGGER_PIN": 5}), Cable(), threading.Event()

    def optocoupler():
        while not stopping.is_set():
            for _ in cable.read():
                unit.rig.run(pulse())
            time.sleep(0.002)

    async def pulse():
        unit.rig.bench.act("pulse", round(unit.rig.bench.time_s * 1e6))

    wire = threading.Thread(target=optocoupler)
    wire.start()
    try:
        timing = time_markers(Ble(unit.name), cable.port, pulses=26)
    finally:
        stopping.set()
        wire.join()
        cable.close()
    # How long the delay is depends on this machine's load. tests/link/test_marker_timing.py holds the arithmetic.
    assert timing.count >= 20
    save_timing(unit.name, timing)
    with inion.stream(device=unit.name, duration_s=0.5, record=tmp_path / "a.inion") as stream:
        list(stream)
    recording = inion.read(tmp_path / "a.inion")
    assert (recording.marker_delay_s, recording.marker_jitter_s) == (timing.delay_s, timing.jitter_s)
