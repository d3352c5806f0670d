"""Files of the first release. Its own code wrote the fixtures, of which killed-v1 was left with its log."""

import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest

from inion.errors import InionError
from inion.formats.inion.store import read_inion, repair
from inion.recording.model import Gap, Marker

FIXTURES = Path(__file__).parent.parent / "fixtures"
KILLED_UV = np.arange(500) * np.array([[1], [-1]]) * 4.5e6 / 12 / 2**23


def copy_killed(folder, suffixes=("", "-wal")):
    for suffix in suffixes:
        shutil.copyfile(FIXTURES / f"killed-v1.inion{suffix}", folder / f"a.inion{suffix}")
    return folder / "a.inion"


@pytest.fixture
def finished(tmp_path):
    return shutil.copyfile(FIXTURES / "synthetic-v1.inion", tmp_path / "a.inion")


def test_version_1_still_opens():
    recording = read_inion(FIXTURES / "synthetic-v1.inion")
    assert (recording.sample_count, recording.gaps, recording.synthetic) == (230, (Gap(100, 20),), True)
    assert recording.markers == (Marker(0.5, "eyes closed", 0.25),) and recording.flags[4, 200] & 2
    np.testing.assert_allclose(recording.data_uv[:, 249], np.arange(1, 8) * 249 * 4.5e6 / 24 / 2**23)


def test_one_that_was_left_with_its_log_opens_whole_and_repair_makes_it_one_file(tmp_path):
    repair(copy_killed(tmp_path), tmp_path / "out.inion")
    for recording in map(read_inion, (tmp_path / "a.inion", tmp_path / "out.inion")):
        np.testing.assert_allclose(recording.data_uv, KILLED_UV, rtol=1e-15)
        assert len(recording.markers) == 5 and "had not closed" in recording.notes[-1]


def test_without_its_log_it_says_which_file_is_missing(tmp_path):
    recording = read_inion(copy_killed(tmp_path, [""]))
    assert recording.sample_count == 300 and "-wal" in recording.notes[0]


def test_a_log_from_an_earlier_copy_does_not_hide_what_was_recorded_later(tmp_path):
    path = copy_killed(tmp_path)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            "INSERT INTO gaps VALUES (500, 250, 0); UPDATE recording SET length = 750, finished = 1;"
            "PRAGMA journal_mode = DELETE"
        )
    recording = read_inion(copy_killed(tmp_path, ["-wal"]))
    assert (recording.duration_s, recording.notes) == (3.0, ())


# Permissions do not bind root, so the reader gives it up, once it has imported everything.
READ_AS_A_USER = """
import os, sys
from inion.formats.inion.store import read_inion
read_inion(sys.argv[1])
if os.getuid() == 0:
    os.setuid(65534)
print(read_inion(sys.argv[2]).sample_count)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_a_killed_recorders_file_opens_in_a_read_only_folder(finished):
    with tempfile.TemporaryDirectory() as name:
        path = copy_killed(Path(name))
        for file in path.parent.iterdir():
            file.chmod(0o444)
        path.parent.chmod(0o555)
        done = subprocess.run([sys.executable, "-c", READ_AS_A_USER, finished, path], capture_output=True, text=True)
        assert done.stdout == "500\n", done.stderr


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("PRAGMA application_id = 7", "not an Inion recording"),
        ("UPDATE recording SET length = 1e15", "damaged"),
        ("UPDATE recording SET header = '{}'", "damaged"),
        ("UPDATE recording SET header = replace(header, 'O1', 'O2')", "two channels"),
        ("UPDATE recording SET measured_rate_hz = 'fast'", "damaged"),
        ("UPDATE gaps SET count = 1000000000000", "damaged"),
        ("UPDATE gaps SET start = 10", "damaged"),
        ("UPDATE chunks SET count = -5", "damaged"),
        ("UPDATE chunks SET counts = zeroblob(length(counts))", "fail their check"),
        ("UPDATE markers SET onset_s = NULL", "damaged"),
        ("UPDATE markers SET text = CAST(x'ff' AS TEXT)", "damaged"),
        ("DELETE FROM chunks WHERE start = 0", "damaged"),
        ("DROP TABLE gaps; CREATE VIEW gaps AS SELECT 1", "damaged"),
    ],
)
def test_a_foreign_or_lying_file_gets_a_clear_error(finished, change, words):
    with closing(sqlite3.connect(finished)) as db:
        db.executescript(change)
    with pytest.raises(InionError, match=words):
        read_inion(finished)


def test_a_damaged_file_gives_true_samples_or_an_error_and_repair_saves_the_rest(finished, tmp_path):
    whole, true, out, partly_saved = finished.read_bytes(), read_inion(finished), tmp_path / "out.inion", 0
    flipped = [whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :] for at in range(16, len(whole), 151)]
    for data in (whole[:99], whole[:4096], whole[:-4096], *flipped):
        finished.write_bytes(data)
        with suppress(InionError):
            np.testing.assert_array_equal(read_inion(finished).data_uv, true.data_uv)
        with suppress(InionError):
            partly_saved += bool(repair(finished, out, overwrite=True).lost)
            saved = read_inion(out).data_uv[:, :250]
            np.testing.assert_array_equal(saved[~np.isnan(saved)], true.data_uv[~np.isnan(saved)])
    assert partly_saved > 30
