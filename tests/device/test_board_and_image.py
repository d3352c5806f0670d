import errno
import os
from functools import partial
from types import SimpleNamespace

import httpx
import pytest
import serial
from click.testing import CliRunner
from tests.firmware.released import released

from inion.cli import main
from inion.device import image
from inion.errors import InionError
from inion.link.board import BoardFile, read_board
from inion.link.firmware import DEFAULT_BOARD, FIRMWARE

IMAGE = (b"\xe9" + bytes(11) + b"\x09\x00").ljust(0x8000, b"\xff") + b"\xaa\x50" + bytes(30)


def changed_board(tmp_path, old, new):
    text = DEFAULT_BOARD.read_text()
    assert old in text
    (tmp_path / "board.py").write_text(text.replace(old, new), encoding="utf-8-sig", newline="\r\n")
    return tmp_path / "board.py"


def test_a_board_file_saved_on_windows_reads_and_matches_what_the_firmware_expects(tmp_path):
    assert read_board(changed_board(tmp_path, "MAINS_HZ = 50", "MAINS_HZ = 60")).MAINS_HZ == 60
    declared = [line.split(":")[0] for line in (FIRMWARE / "board.pyi").read_text().splitlines() if line[:1].isupper()]
    assert declared == list(BoardFile.model_fields)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("GAIN = 24", "GAIN = 3", "GAIN"),
        ("GAIN = 24", "gain = 24", "GAIN is missing; gain is not a setting"),
        ("CS_PIN = 10", "CS_PIN = 9", "pin 9 is used twice, by CS_PIN and DRDY_PIN"),
        ("GAIN = 24", "GAIN = '12'", "GAIN should be 1, 2"),
        ("CS_PIN = 10", "CS_PIN = 19", "USB"),
        ("CS_PIN = 10", "CS_PIN = 23", "does not exist"),
        ("CS_PIN = 10", "CS_PIN = 27", "flash"),
        ("BATTERY_PIN = 4", "BATTERY_PIN = 40", "ADC1"),
        ("PERCENT = 50", "PERCENT = 100", "3.1 V"),
        ('("CP5", 1)', '("CP5", 0)', "pair 1"),
        ('("CP5", 1), ', '("A", 8), ("B", 8), ("CP5", 1), ', "has 9 pairs"),
        ("CS_PIN = 10", "CS_PIN = 43", "UART prompt"),
        ("TRIGGER_PIN = None", "TRIGGER_PIN = 44", "UART prompt"),
        ("RATE_HZ = 250", "RATE_HZ = 1000", "250 or 500"),
        ('("CP5", 1)', '("OZ", 1)', "channel Oz is used twice"),
        ('("O2", 7)', '("O2", 1)', "input 1 is used twice"),
        ("FRAMES = 512", "FRAMES = 5000", "BUFFER_FRAMES"),
        ("GAIN = 24", "GAIN = int('24')", "line 41"),
        ("GAIN = 24", "GAIN 24", "not a board file: see line 41"),
        ("LEAD_RESISTOR_OHMS = 0", "LEAD_RESISTOR_OHMS = 4.7k", "see line 37. Each line sets one name"),
        ("LED_PIN = 2", "LED_PIN = none", "LED_PIN = None"),
        ("CS_PIN = 10", "CS_PIN = 10.5", "CS_PIN is 10.5"),
        ("CHANNELS = ", 'CHANNELS = (("O1", 5))  # ', 'even if there is only one: [("O1", 5)].'),
    ],
)
def test_a_mistake_in_a_board_file_is_named_before_the_port_is_touched(tmp_path, old, new, words):
    done = CliRunner().invoke(
        main, ["flash", str(tmp_path / "port"), "--board", str(changed_board(tmp_path, old, new))]
    )
    assert done.exit_code == 1 and words in done.output


def test_a_port_that_is_not_there_gets_a_remedy(tmp_path):
    done = CliRunner().invoke(main, ["flash", str(tmp_path / "port")])
    assert done.exit_code == 1 and "cannot be opened" in done.output
    assert os.name == "nt" or ("no such port" in done.output and "dialout" not in done.output)


@pytest.mark.parametrize(("number", "words"), [(errno.EACCES, "dialout"), (errno.EBUSY, "another program")])
def test_a_port_that_is_refused_gets_the_remedy_for_its_cause(monkeypatch, number, words):
    def refuse(*_, **__):
        raise serial.SerialException(number, "could not open port")

    monkeypatch.setattr(serial, "Serial", refuse)
    assert words in CliRunner().invoke(main, ["flash", "PORT"]).output


def test_a_resistor_may_be_written_with_an_exponent(tmp_path):
    board = read_board(changed_board(tmp_path, "LEAD_RESISTOR_OHMS = 0", "LEAD_RESISTOR_OHMS = 4.7e3"))
    assert repr(board.LEAD_RESISTOR_OHMS) == "4700"


def test_a_new_board_file_is_the_default_one_and_replaces_nothing(tmp_path):
    path = tmp_path / "mine.py"
    assert CliRunner().invoke(main, ["flash", "--new-board", str(path)]).exit_code == 0
    assert path.read_bytes() == DEFAULT_BOARD.read_bytes()
    path.write_text("edited")
    again = CliRunner().invoke(main, ["flash", "--new-board", str(path)])
    assert again.exit_code == 1 and "already exists" in again.output and path.read_text() == "edited"


def test_with_no_network_a_blank_board_is_not_said_to_be_erased(monkeypatch):
    def offline(request):
        raise httpx.ConnectError("no route", request=request)

    monkeypatch.setattr("inion.device.port.interrupt", lambda *_: False)
    monkeypatch.setattr(image, "official_image", partial(image.official_image, httpx.MockTransport(offline)))
    done = CliRunner().invoke(main, ["flash", "PORT"])
    assert done.exit_code == 1 and "Erasing" not in done.output
    assert "was not changed" in done.output and "--image" in done.output


@pytest.mark.parametrize("data", [b"", b"<html>", IMAGE[:0x8000], IMAGE[:12] + b"\0" + IMAGE[13:]], ids=range(4))
def test_a_foreign_image_is_refused_before_anything_is_erased(tmp_path, data):
    (tmp_path / "a.bin").write_bytes(data)
    with pytest.raises(InionError, match="not a whole ESP32-S3 image"):
        image.write_image(str(tmp_path / "port"), tmp_path / "a.bin")


def test_real_esptool_takes_our_arguments_and_gets_as_far_as_the_port(tmp_path):
    (tmp_path / "a.bin").write_bytes(IMAGE)
    with pytest.raises(InionError, match=r"(?i)could not open.*Hold BOOT"):
        image.write_image(str(tmp_path / "port"), tmp_path / "a.bin")


def test_esptool_is_told_to_leave_the_loader_by_the_watchdog(tmp_path, monkeypatch):
    (tmp_path / "a.bin").write_bytes(IMAGE)
    commands = []
    monkeypatch.setattr(
        image.subprocess, "run", lambda command, **_: commands.append(command) or SimpleNamespace(returncode=0)
    )
    image.write_image("COM5", tmp_path / "a.bin")
    assert "--after watchdog-reset write-flash" in " ".join(commands[0])


def test_the_released_board_file_still_reads_and_means_the_same(tmp_path):
    old = released(tmp_path, "firmware/boards") / "firmware" / "boards" / DEFAULT_BOARD.name
    assert read_board(old) == read_board(DEFAULT_BOARD)


def test_the_official_image_is_looked_up_and_downloaded_once():
    wanted = "/resources/firmware/ESP32_GENERIC_S3-20260101-v1.29.0.bin"
    others = (wanted.replace("S3-", "S3-SPIRAM_OCT-"), wanted.replace(".bin", ".app-bin"), wanted.replace("29", "28"))
    asked = []

    def site(request):
        asked.append(request.url.path)
        page = "".join(f'<a href="{link}">' for link in (*others, wanted)).encode()
        return httpx.Response(200, content=IMAGE if request.url.path == wanted else page)

    for _ in range(2):
        assert image.official_image(httpx.MockTransport(site)).read_bytes() == IMAGE
    assert asked == ["/download/ESP32_GENERIC_S3/", wanted]


@pytest.mark.parametrize("status", [200, 503])
def test_a_failed_download_says_how_to_do_it_by_hand(status):
    with pytest.raises(InionError, match="--image"):
        image.official_image(httpx.MockTransport(lambda _: httpx.Response(status)))


def test_the_compiler_is_pinned_to_the_images_version(pytestconfig):
    assert f'"mpy-cross=={image.MICROPYTHON}.*"' in (pytestconfig.rootpath / "pyproject.toml").read_text()
