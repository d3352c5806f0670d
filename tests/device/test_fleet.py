"""Many headsets: the table of units, keys in bulk, and boards that are plugged in one after another."""

import itertools
import json
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from inion.cli import keys as keys_command
from inion.cli import units as units_command
from inion.device import plugged
from inion.device.units import save_build
from inion.errors import InionError
from inion.home import home
from inion.link import keys
from inion.link.board import read_board
from inion.link.firmware import DEFAULT_BOARD

KEYS = {f"Lab-{number}": bytes([number]) * 16 for number in (1, 2, 3)}


def run(module, *arguments, **options):
    return CliRunner().invoke(module.command, list(map(str, arguments)), catch_exceptions=False, **options)


@pytest.fixture
def three_keys():
    for name, key in KEYS.items():
        keys.save_key(name, key)


def test_keys_are_exported_removed_and_imported_several_at_a_time(three_keys, tmp_path):
    run(keys_command, "export", "--all", tmp_path / "all")
    run(keys_command, "export", "lab-1", "Lab-2", tmp_path / "two")
    assert sorted(path.name for path in (tmp_path / "two").iterdir()) == ["Lab-1.key", "Lab-2.key"]
    run(keys_command, "remove", "--all", input="n\n")
    with pytest.raises(InionError, match="no key for Lab-9"):
        run(keys_command, "remove", "Lab-1", "Lab-9", "--yes")
    assert keys.known_names() == list(KEYS)
    run(keys_command, "remove", "Lab-1", "lab-3", "--yes")
    assert keys.known_names() == ["Lab-2"]
    run(keys_command, "import", tmp_path / "two", tmp_path / "all" / "Lab-3.key")
    assert {name: keys.load_key(name) for name in keys.known_names()} == KEYS


def test_one_refused_key_keeps_the_whole_import_out(three_keys, tmp_path):
    run(keys_command, "export", "--all", tmp_path)
    run(keys_command, "remove", "--all", "--yes")
    keys.save_key("Lab-3", bytes(16))
    with pytest.raises(InionError, match="another key for Lab-3"):
        run(keys_command, "import", tmp_path)
    assert keys.known_names() == ["Lab-3"] and keys.load_key("Lab-3") == bytes(16)


def test_the_table_joins_each_units_key_build_and_last_test(three_keys):
    save_build("Lab-1", "aa", "0123456789ab", "=mine.py", read_board(DEFAULT_BOARD))
    (home() / "units").mkdir()
    (home() / "units" / "torn.json").write_text("{")
    # As the second release wrote them. Board aa had another name then.
    for name, serial, year, passed in (
        ("Old", "aa", 2020, True),
        ("Lab-2", "bb", 2021, False),
        ("Lab-2", "bb", 2020, True),
    ):
        results = [{"check": "noise", "verdict": "good" if passed else "failed", "detail": ""}]
        record = {"name": name, "serial_number": serial, "tested_at": f"{year}-06-15T12:00:00+00:00", "passed": passed}
        text = json.dumps({"inion_unit_record_version": 1, "firmware": "2.0", "results": results, **record})
        (home() / "units" / f"{name}_{year}.json").write_text(text)
    done = run(units_command, "--csv")
    rows = [line.split(",") for line in done.stdout.splitlines()[1:]]
    assert [row[:5] + row[7:] for row in rows] == [
        ["Lab-1", "aa", "here", "0123456789ab", "'=mine.py", "passed (before its last flash)"],
        ["Lab-2", "bb", "here", "", "", "failed: noise"],
        ["Lab-3", "", "here", "", "", "not tested"],
    ]
    assert "torn.json" in done.stderr and "failed: noise" in run(units_command).stdout


def test_each_board_is_taken_once_though_it_restarts_under_another_name(monkeypatch):
    clock = SimpleNamespace(now_s=0.0)
    # (port, socket, vendor, from, until). Work on a board takes 10 s.
    history = [
        ("there-before", "1-1", 0x303A, 0, 99),
        ("mouse", "1-4", 0x046D, 1, 99),
        ("first", "1-2:1.0", 0x303A, 1, 10),
        ("first-restarted", "1-2:1.2", 0x303A, 12, 25),
        ("meanwhile", "1-3", 0x10C4, 5, 99),
        ("second", "1-2", 0x303A, 30, 99),
    ]

    def comports():
        assert clock.now_s < 99
        present = [entry for entry in history if entry[3] <= clock.now_s < entry[4]]
        return [SimpleNamespace(device=port, location=socket, vid=vendor) for port, socket, vendor, *_ in present]

    def sleep(duration_s):
        clock.now_s += duration_s

    monkeypatch.setattr(plugged, "comports", comports)
    monkeypatch.setattr(plugged, "time", SimpleNamespace(monotonic=lambda: clock.now_s, sleep=sleep))
    taken = []
    for port in itertools.islice(plugged.Sockets().new_boards(), 3):
        taken.append(port)
        sleep(10)
    assert taken == ["first", "meanwhile", "second"]
