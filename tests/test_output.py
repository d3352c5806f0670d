import subprocess
import sys
from contextlib import contextmanager

import pytest
from tests.formats.test_export import export, session

import inion
from inion.formats.registry import write
from inion.output import claim_folder, replacing

# An export that stops halfway through its file, until it is sent a line.
SLOW_EXPORT = """
import sys
from dataclasses import replace
from inion.cli import main
from inion.formats.registry import FORMATS, register_format

def write_slowly(recording, path):
    path.write_text("first")
    print("halfway", flush=True)
    sys.stdin.readline()
    return []

register_format(replace(FORMATS[".csv"], write=write_slowly))
main(["export", *sys.argv[1:]])
"""


@contextmanager
def halfway_through(source, out):
    command = [sys.executable, "-c", SLOW_EXPORT, source, out]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "halfway\n"
        yield process


@pytest.fixture
def source(tmp_path):
    write(session(), tmp_path / "a.npz")
    return tmp_path / "a.npz"


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_of_two_commands_that_write_one_file_the_second_is_refused(source, tmp_path):
    with halfway_through(source, tmp_path / "b.csv") as first:
        second = export(source, tmp_path / "b.csv", "--overwrite")
        assert second.exit_code == 1 and "Another command is writing" in second.output
        assert export(source, tmp_path / "c.csv").exit_code == 0
        first.communicate("\n")
    assert (first.returncode, (tmp_path / "b.csv").read_text()) == (0, "first")
    assert names_in(tmp_path) == ["a.npz", "b.csv", "c.csv"]


@pytest.mark.parametrize("next_name", ["b.csv", "c.bdf"])
def test_the_next_export_clears_what_a_killed_one_left(source, tmp_path, next_name):
    with halfway_through(source, tmp_path / "b.csv") as process:
        process.kill()
    assert len(names_in(tmp_path)) > 1 and not (tmp_path / "b.csv").exists()
    assert export(source, tmp_path / next_name).exit_code == 0
    assert names_in(tmp_path) == ["a.npz", next_name]


def test_a_folder_has_one_writer_and_is_not_left_behind_empty(source, tmp_path):
    with claim_folder(tmp_path / "bids"):
        assert "Another command is writing" in export(source, tmp_path / "bids", "--bids").output
    assert names_in(tmp_path) == ["a.npz"]


def test_a_write_that_fails_leaves_the_old_file_and_no_scratch(source, tmp_path):
    before = source.read_bytes()
    with pytest.raises(inion.InionError, match="No space"), replacing(source) as scratch:
        scratch.write_text("half")
        raise OSError(28, "No space left on device")
    assert (source.read_bytes(), names_in(tmp_path)) == (before, ["a.npz"])
