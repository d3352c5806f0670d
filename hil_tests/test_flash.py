"""`inion flash` with real mpremote, against MicroPython on a pseudo-terminal with a littlefs disk."""

import itertools
import shutil
from types import SimpleNamespace

import pytest
from hil_tests.rig.checks import run_inion
from hil_tests.rig.serial_board import SerialBoard, blank_disk, run_on
from tests.firmware.released import SECOND, released

import inion
from inion.device import flash as flashing
from inion.device.units import known_units
from inion.errors import InionError
from inion.link import keys
from inion.link.firmware import DEFAULT_BOARD, FIRMWARE, firmware_hash

NAME = "Inion-0AB12C"
SHOW = flashing.port.FIND_FIRMWARE + "import board, identity; print(board.MAINS_HZ, identity.KEY.hex())"


def boots(disk):
    return run_on(disk).stdout.endswith("advertising\n")


def mains_and_key(disk):
    mains_hz, key = run_on(disk, SHOW).stdout.split()[-2:]
    return int(mains_hz), bytes.fromhex(key)


def folders(disk):
    return run_on(disk, "import os; print(*sorted(os.listdir()))").stdout.split()[1:]


def assert_records(disk):
    """With the key that this computer has. Returns the recording's notes."""
    with SerialBoard(disk) as board, inion.stream(serial=board.port, duration_s=0.2) as stream:
        assert sum(block.data_uv.shape[1] for block in stream if block.authenticated) > 0
    return " ".join(stream.health.notes)


def changed_firmware(folder, module, old, new):
    firmware = shutil.copytree(FIRMWARE, folder / "firmware")
    source = firmware / "headset" / f"{module}.py"
    assert old in source.read_text()
    source.write_text(source.read_text().replace(old, new))
    return firmware


def put_on_board(disk, text):
    assert run_on(disk, f"with open('/app/board.py', 'wb') as file: file.write({text!r})").returncode == 0


def board_file(folder, old, new):
    (folder / "my board.py").write_text(DEFAULT_BOARD.read_text().replace(old, new))
    return folder / "my board.py"


@pytest.fixture(scope="module")
def first_flash(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    disk = blank_disk(folder / "disk")
    with pytest.MonkeyPatch.context() as patch, SerialBoard(disk) as board:
        patch.setenv("INION_HOME", str(folder))
        done = run_inion("flash", board.port)
        assert done.returncode == 0, done.stderr
        return disk, keys.load_key(NAME), done.stdout


@pytest.fixture
def disk(first_flash, tmp_path):
    keys.save_key(NAME, first_flash[1])
    return shutil.copy(first_flash[0], tmp_path / "disk")


def test_an_empty_board_becomes_a_running_headset_with_this_computers_key(first_flash):
    disk, key, said = first_flash
    assert f"{NAME} is running, with a new key" in said and "passed its self-test" in said
    assert key.hex() not in said
    assert boots(disk) and mains_and_key(disk) == (50, key)


def test_an_update_that_is_cut_off_leaves_the_old_firmware_and_can_be_done_again(disk, tmp_path):
    key, sixty = keys.load_key(NAME), board_file(tmp_path, "MAINS_HZ = 50", "MAINS_HZ = 60")
    with SerialBoard(disk, cut_after=20_000) as board, pytest.raises(InionError, match="run this again"):
        flashing.flash(board.port, sixty, new_key=True)
    assert "app.new" in run_on(disk, "import os; print(os.listdir())").stdout
    assert boots(disk) and mains_and_key(disk) == (50, key) and keys.load_key(NAME) == key

    with SerialBoard(disk) as board:
        assert flashing.flash(board.port, sixty) == flashing.Flashed(
            NAME, key_is_new=False, self_test_failures=0, port=board.port
        )
    assert mains_and_key(disk) == (60, key)
    assert "['app', 'main.py']" in run_on(disk, "import os; print(os.listdir())").stdout


def test_an_update_keeps_the_board_file_that_the_board_has(disk, tmp_path):
    sixty = board_file(tmp_path, "MAINS_HZ = 50", "MAINS_HZ = 60")
    put_on_board(disk, sixty.read_bytes())
    with SerialBoard(disk) as board:
        done = run_inion("flash", board.port)
    assert "the board file that it had" in done.stdout and mains_and_key(disk)[0] == 60

    # The first release took this pin. The default board's pins must not be put in its place.
    put_on_board(disk, sixty.read_bytes().replace(b"LED_PIN = 2", b"LED_PIN = 43"))
    with SerialBoard(disk) as board, pytest.raises(InionError, match=r"GPIO 43.*--board"):
        flashing.flash(board.port)


STAGE = """
import os
def copy(old, new):
    with open(old, 'rb') as source, open(new, 'wb') as target:
        target.write(source.read().replace(b'MAINS_HZ = 50', b'MAINS_HZ = 60'))
for folder in ('', '/headset'):
    os.mkdir('/app.new' + folder)
    for entry in os.ilistdir('/app' + folder):
        if entry[1] != 0x4000:
            copy('/app%s/%s' % (folder, entry[0]), '/app.new%s/%s' % (folder, entry[0]))
copy('/main.py', '/app.new/main.py')
copy('/app/identity.py', '/app.new/identity.spare')
"""


def test_a_power_cut_at_any_step_of_an_update_leaves_a_headset_that_records_with_its_key(disk, tmp_path):
    key, states = keys.load_key(NAME), {}
    # Copying, switching and the first start. Copying is hundreds of writes of one kind, so a sample of them is cut.
    for script, stride in ((STAGE, 97), (flashing._FOLDERS + flashing._SWITCH, 1), (None, 1)):
        for writes in itertools.count(0, stride):
            cut = shutil.copy(disk, tmp_path / "cut")
            status = run_on(cut, script, writes).returncode
            assert status in (0, 9)
            state = " ".join(folders(cut))
            if state not in states:
                states[state] = shutil.copy(cut, tmp_path / f"state-{len(states)}")
            if status == 0:
                break
            assert boots(cut) and mains_and_key(cut)[1] == key, f"after {writes} writes, with {state}"
        shutil.copy(cut, disk)
    assert mains_and_key(disk) == (60, key) and folders(disk) == ["app", "main.py"]
    assert {"app app.next main.py", "app app.trial main.py", "app.old app.trial main.py"} < set(states)
    for state in states.values():
        assert_records(state)


@pytest.mark.parametrize(
    ("module", "old", "new", "said"),
    [
        ("power", "import board", "import boart", "ImportError"),
        ("panel", "import board", "import board, time\nwhile True: time.sleep_ms(100)", "it hung"),
        ("ads1299", "TEST_SIGNAL = const(5)", "TEST_SIGNAL = const(1)", "test signal has the wrong size"),
        ("messages", "data[18] = ", "data[1800] = ", "IndexError"),
    ],
    ids=["import", "hang", "self-test", "frame"],
)
def test_broken_firmware_is_undone_and_the_old_one_records_with_the_new_key(disk, tmp_path, module, old, new, said):
    revoked = keys.load_key(NAME)
    with SerialBoard(disk) as board, pytest.raises(InionError, match=f"went back.*{said}"):
        flashing.flash(board.port, firmware=changed_firmware(tmp_path, module, old, new), new_key=True)
    assert_records(disk)
    assert mains_and_key(disk)[1] != revoked and folders(disk) == ["app", "main.py"] and not known_units()[0][0].build


def test_a_headset_of_the_second_release_is_updated_or_goes_back_to_that_release(disk, tmp_path, monkeypatch):
    firmware = released(tmp_path / "old", "firmware", release=SECOND) / "firmware"
    with SerialBoard(disk) as board, monkeypatch.context() as patch:
        # That release's main.py took no trial.
        patch.setattr(flashing, "FIRMWARE", firmware)
        patch.setattr(flashing, "_FORGET_OLD", "discard('app')\nos.rename('/app.next', '/app')")
        patch.setattr(flashing, "_await_trial", lambda _: 0)
        flashing.flash(board.port, firmware=firmware, force=True)
    with SerialBoard(disk) as board, pytest.raises(InionError, match="went back"):
        flashing.flash(board.port, firmware=changed_firmware(tmp_path, "power", "import board", "import boart"))
    assert "firmware 2.0" in assert_records(disk)
    with SerialBoard(disk) as board:
        flashing.flash(board.port)
    assert known_units()[0][0].firmware_hash == firmware_hash()


def test_a_batch_goes_on_past_a_board_that_fails(disk, tmp_path):
    with SerialBoard(disk) as board:
        done = run_inion("flash", tmp_path / "no-such-port", board.port)
    assert done.returncode == 1 and "1 of 2 boards passed" in done.stdout and "cannot be opened" in done.stderr


def test_firmware_that_does_not_read_back_is_never_switched_in(disk):
    swapped = []

    def meddle(data):
        swapped.append(b"GAIN" in data or b"BUFFER" in data)
        return data.replace(b"GAIN", b"GAIM").replace(b"BUFFER", b"BUFFEE")

    with SerialBoard(disk, meddle=meddle) as board, pytest.raises(InionError, match="did not read back"):
        flashing.flash(board.port, DEFAULT_BOARD)
    assert any(swapped) and boots(disk)


def test_a_blank_board_gets_micropython_first_and_a_wrong_pin_is_reported(tmp_path, monkeypatch):
    # No emulator here speaks the ROM's protocol, so esptool's step is only seen to be asked for.
    written, answers = [], iter([False, True])
    interrupt = flashing.port.interrupt
    monkeypatch.setattr(flashing.port, "interrupt", lambda *arguments: next(answers) and interrupt(*arguments))
    monkeypatch.setattr(flashing.image, "official_image", lambda: "official.bin")
    monkeypatch.setattr(flashing.image, "write_image", lambda *arguments: written.append(arguments))
    with SerialBoard(blank_disk(tmp_path / "disk")) as board:
        done = flashing.flash(board.port, board_file(tmp_path, "MISO_PIN = 13", "MISO_PIN = 14"), name="Lab-1")
    assert written == [(board.port, "official.bin")]
    assert (done.name, done.self_test_failures) == ("Lab-1", 1)


def test_the_first_flash_follows_the_board_to_its_new_port(tmp_path, monkeypatch):
    # The ROM's port goes, and MicroPython's appears under another name. Another ESP32 is plugged in all the while.
    rom, ports, interrupt = str(tmp_path / "ttyACM0"), {"another", str(tmp_path / "ttyACM0")}, flashing.port.interrupt
    with SerialBoard(blank_disk(tmp_path / "disk")) as board:
        monkeypatch.setattr(flashing.port, "espressif_ports", lambda: set(ports))
        monkeypatch.setattr(flashing.port, "interrupt", lambda port, wait_s: port != rom and interrupt(port, wait_s))
        monkeypatch.setattr(flashing.image, "official_image", lambda: "official.bin")
        monkeypatch.setattr(
            flashing.image, "write_image", lambda *_: ports.symmetric_difference_update({rom, board.port})
        )
        said = []
        assert flashing.flash(rom, DEFAULT_BOARD, say=said.append).self_test_failures == 0
    assert f"The board is now on {board.port}." in said


def test_firmware_that_crashes_says_why_and_its_watchdog_does_not_stop_the_next_update(disk, tmp_path):
    wrong = board_file(tmp_path, 'CHIP = "esp32s3"', 'CHIP = "other"')
    wrong.write_text(wrong.read_text().replace("CS_PIN = 10", "CS_PIN = 23"))
    with SerialBoard(disk) as board:
        with pytest.raises(InionError, match=r"did not start\. It said: ValueError: invalid pin"):
            flashing.flash(board.port, wrong, force=True)
        assert flashing.port.interrupt(board.port, 30) and board.watchdog_s > 600


@pytest.mark.parametrize("laptop", ["revoked key", "no key", "new name", "erasing"])
def test_a_board_keeps_its_own_key_whatever_this_computer_holds(disk, tmp_path, monkeypatch, laptop):
    own_key, options = mains_and_key(disk)[1], {}
    if laptop == "revoked key":
        keys.save_key(NAME, bytes(16))
    elif laptop == "no key":
        keys.key_path(NAME).unlink()
    elif laptop == "new name":
        options["name"] = "Lab-2"
    else:
        options["image_file"] = tmp_path / "image.bin"
        monkeypatch.setattr(flashing.image, "check_image_file", lambda path: None)
        erase = ["exec", flashing._FOLDERS + "remove('/app')"]
        monkeypatch.setattr(
            flashing.image, "write_image", lambda port, _: flashing.port.mpremote(port, tmp_path, erase)
        )
    with SerialBoard(disk) as board:
        done = flashing.flash(board.port, **options)
    assert not done.key_is_new and mains_and_key(disk)[1] == own_key == keys.load_key(done.name)


def test_a_second_board_never_gets_the_first_ones_key(tmp_path):
    keys.save_key("Lab-1", first_key := bytes(range(16)), chip_id="another")
    with SerialBoard(disk := blank_disk(tmp_path / "disk")) as board:
        with pytest.raises(InionError, match="another board named Lab-1"):
            flashing.flash(board.port, name="Lab-1")
        assert keys.load_key("Lab-1") == first_key
        flashing.flash(board.port, name="Lab-1", new_key=True)
    assert mains_and_key(disk)[1] == keys.load_key("Lab-1") != first_key


def test_a_running_board_on_native_usb_is_erased_through_its_loaders_port(disk, tmp_path, monkeypatch):
    # As on the board, MicroPython's device lingers for a moment, and then the ROM's comes under another name.
    other = SimpleNamespace(device="another", vid=0x303A, pid=0x1001)
    rom = SimpleNamespace(device="rom", vid=0x303A, pid=0x1001)
    with SerialBoard(disk) as board:
        running = SimpleNamespace(device=board.port, vid=0x303A, pid=0x4001)
        lists = [[other, running]]
        monkeypatch.setattr(flashing.port, "comports", lambda: lists.pop(0) if len(lists) > 1 else lists[0])
        monkeypatch.setattr(flashing.port, "enter_loader", lambda _: lists.extend([[other], [other, rom]]))
        monkeypatch.setattr(flashing.image, "check_image_file", lambda path: None)

        def write_image(port, _):
            assert port == "rom"
            lists[:] = [[other, running]]

        monkeypatch.setattr(flashing.image, "write_image", write_image)
        assert flashing.flash(board.port, image_file=tmp_path / "image.bin").self_test_failures == 0
