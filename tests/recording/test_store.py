import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inion.errors import InionError
from inion.recording.model import Gap, Marker
from inion.recording.store import Header, Writer, read_inion

STEP_UV = 4.5e6 / 12 / 2**23
HEADER = Header(
    channels=("O1", "O2"), rate_hz=250, gain=12, hardware="inion", started_at=datetime(2026, 1, 2, tzinfo=UTC)
)
COUNTS = np.random.default_rng(0).integers(-(2**23), 2**23, (2, 9000), dtype=np.int32)
FLAGS = (COUNTS % 32 * (COUNTS > 8_000_000)).astype(np.uint8)


def begun(path):
    writer = Writer(path)
    writer.begin(HEADER)
    writer.add(COUNTS[:, :5000], FLAGS[:, :5000])
    writer.add_gap(100)
    writer.add(COUNTS[:, 5000:], FLAGS[:, 5000:])
    writer.put_marker(0, Marker(1.5, "'); DROP TABLE chunks; --"))
    writer.commit()
    return writer


@pytest.fixture
def finished(tmp_path):
    begun(tmp_path / "a.inion").close(250.3)
    return tmp_path / "a.inion"


def test_a_finished_recording_is_one_file_and_comes_back_exactly(finished):
    recording = read_inion(finished)
    assert list(finished.parent.iterdir()) == [finished]
    np.testing.assert_array_equal(recording.data_uv, np.insert(COUNTS * STEP_UV, [5000] * 100, np.nan, axis=1))
    np.testing.assert_array_equal(recording.flags, np.insert(FLAGS, [5000] * 100, 0, axis=1))
    assert (recording.gaps, recording.markers[0].text[:3], recording.notes) == ((Gap(5000, 100),), "');", ())
    assert (recording.started_at, recording.measured_rate_hz) == (HEADER.started_at, 250.3)
    assert recording.rails_uv[0] == pytest.approx((-375_000, 375_000), abs=STEP_UV * 1.01)


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 900), st.booleans()), max_size=10))
def test_any_run_of_samples_gaps_and_commits_comes_back(tmp_path_factory, steps):
    path = tmp_path_factory.mktemp("any") / "a.inion"
    writer, expected = Writer(path), []
    writer.begin(HEADER)
    for is_gap, count, commit in [*steps, (False, 1, False)]:
        writer.add_gap(count) if is_gap else writer.add(COUNTS[:, :count], FLAGS[:, :count])
        expected.append(COUNTS[:, :count] * (np.nan if is_gap else STEP_UV))
        if commit:
            writer.commit()
    writer.close()
    recording = read_inion(path)
    np.testing.assert_array_equal(recording.data_uv, np.hstack(expected))
    assert len(recording.gaps) == np.count_nonzero(np.diff(np.isnan(recording.data_uv[0]).astype(int)) == -1)


def test_a_file_that_is_being_written_opens_and_is_refused_to_a_second_recorder(tmp_path):
    writer = begun(tmp_path / "a.inion")
    writer.add(COUNTS, FLAGS)
    assert read_inion(writer.path).sample_count == 9000
    for overwrite, words in ((False, "already exists"), (True, "another recorder")):
        with pytest.raises(InionError, match=words):
            Writer(writer.path, overwrite=overwrite)
    writer.close()
    assert read_inion(writer.path).sample_count == 18_000


# Permissions do not bind root, so the reader gives it up, once it has imported everything.
READ_AS_A_USER = """
import os, sys
from inion.recording.store import read_inion
read_inion(sys.argv[1])
if os.getuid() == 0:
    os.setuid(65534)
print(read_inion(sys.argv[2]).sample_count)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
@pytest.mark.parametrize("kept", [("", "-wal", "-shm"), ("", "-wal")])
def test_a_killed_recorders_file_opens_in_a_read_only_folder(finished, tmp_path, kept):
    writer = begun(tmp_path / "live.inion")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for suffix in kept:
            shutil.copyfile(f"{writer.path}{suffix}", folder / f"b.inion{suffix}")
            (folder / f"b.inion{suffix}").chmod(0o444)
        writer.close()
        folder.chmod(0o555)
        command = [sys.executable, "-c", READ_AS_A_USER, finished, folder / "b.inion"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.stdout == "9000\n", done.stderr


def test_a_full_disk_keeps_what_was_committed(tmp_path):
    writer = begun(tmp_path / "a.inion")
    writer._db.execute("PRAGMA max_page_count = 30")
    with pytest.raises(InionError, match=r"disk is full.*is kept"):
        writer.add(COUNTS, FLAGS)
    writer.close()
    assert read_inion(writer.path).sample_count == 9000 and list(tmp_path.iterdir()) == [writer.path]


def test_a_recording_of_nothing_or_with_a_wrong_name_leaves_no_file(tmp_path):
    Writer(tmp_path / "a.inion").close()
    with pytest.raises(InionError, match=r"must end in \.inion"):
        Writer(tmp_path / "a.edf")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("PRAGMA user_version = 2", "Update Inion"),
        ("PRAGMA application_id = 7", "not an Inion recording"),
        ("UPDATE recording SET length = 1e15", "damaged"),
        ("UPDATE recording SET header = '{}'", "damaged"),
        ("UPDATE recording SET measured_rate_hz = 'fast'", "damaged"),
        ("UPDATE gaps SET count = 1000000000000", "damaged"),
        ("UPDATE gaps SET count = count + 1e12; UPDATE recording SET length = length + 1e12", "missing samples"),
        ("UPDATE gaps SET start = 10", "damaged"),
        ("UPDATE chunks SET count = -5", "damaged"),
        ("UPDATE chunks SET counts = zeroblob(length(counts))", "fail their check"),
        ("UPDATE markers SET onset_s = NULL", "damaged"),
        ("UPDATE markers SET text = CAST(x'ff' AS TEXT)", "damaged"),
        ("DELETE FROM chunks WHERE start = 0", "damaged"),
        ("DROP TABLE gaps; CREATE VIEW gaps AS SELECT 1", "damaged"),
    ],
)
def test_a_newer_foreign_or_lying_file_gets_a_clear_error(finished, change, words):
    with closing(sqlite3.connect(finished)) as db:
        db.executescript(change)
    with pytest.raises(InionError, match=words):
        read_inion(finished)


def test_a_cut_or_damaged_file_is_refused_or_gives_true_samples(finished):
    whole, true, generator = finished.read_bytes(), read_inion(finished), np.random.default_rng(1)
    cut = [whole[:length] for length in (1, 99, 4096, 50_000, len(whole) - 4096)]
    for data in (b"not a database at all", *cut):
        finished.write_bytes(data)
        with pytest.raises(InionError):
            read_inion(finished)
    for at in [*range(16, 110), *generator.integers(0, len(whole), 200)]:
        finished.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            recording = read_inion(finished)
        except InionError:
            continue
        np.testing.assert_array_equal(recording.data_uv, true.data_uv)


def test_version_1_still_opens(pytestconfig):
    recording = read_inion(pytestconfig.rootpath / "tests" / "fixtures" / "synthetic-v1.inion")
    assert (recording.sample_count, recording.gaps, recording.synthetic) == (230, (Gap(100, 20),), True)
    assert recording.markers == (Marker(0.5, "eyes closed", 0.25),) and recording.flags[4, 200] & 2
    np.testing.assert_allclose(recording.data_uv[:, 249], np.arange(1, 8) * 249 * 4.5e6 / 24 / 2**23)


def test_a_second_recorder_cannot_take_a_file_that_is_being_replaced(finished, monkeypatch):
    first, second = (Writer(finished, overwrite=True) for _ in range(2))
    connect, refusals = sqlite3.connect, []

    def second_starts_before_the_first_has_its_lock(*arguments, **options):
        monkeypatch.setattr(sqlite3, "connect", connect)
        with pytest.raises(InionError, match="another recorder") as refusal:
            second.begin(HEADER)
        refusals.append(refusal)
        return connect(*arguments, **options)

    monkeypatch.setattr(sqlite3, "connect", second_starts_before_the_first_has_its_lock)
    first.begin(HEADER)
    first.add(COUNTS[:, :10], FLAGS[:, :10])
    assert refusals and not second.close() and first.close()
    assert read_inion(finished).sample_count == 10 and list(finished.parent.iterdir()) == [finished]


def test_the_claim_of_a_killed_recorder_lapses(tmp_path):
    (tmp_path / "a.inion-claim").touch()
    os.utime(tmp_path / "a.inion-claim", (1e9, 1e9))
    assert begun(tmp_path / "a.inion").close()


def test_a_header_that_names_a_channel_twice_is_refused(finished):
    with closing(sqlite3.connect(finished)) as db:
        db.executescript("UPDATE recording SET header = replace(header, 'O1', 'O2')")
    with pytest.raises(InionError, match="two channels"):
        read_inion(finished)
