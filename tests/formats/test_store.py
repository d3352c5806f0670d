import errno
import io
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from inion.cli.repair import command as repair_command
from inion.errors import InionError
from inion.formats.inion import records
from inion.formats.inion.header import Header
from inion.formats.inion.store import read_inion, repair
from inion.formats.inion.writer import Writer
from inion.recording.model import Gap, Impedance, Marker
from inion.recording.signal import Signal, ads1299_signal

STEP_UV = 4.5e6 / 12 / 2**23
HEADER = Header(signal=ads1299_signal(("O1", "O2"), gain=12), started_at=datetime(2026, 1, 2, tzinfo=UTC))
COUNTS = np.random.default_rng(0).integers(-(2**23), 2**23, (2, 9000), dtype=np.int32)
FLAGS = (COUNTS % 32 * (COUNTS > 8_000_000)).astype(np.uint8)


def begun(path, length=9000):
    writer, middle = Writer(path), length * 5 // 9
    writer.begin(HEADER)
    writer.add(COUNTS[:, :middle], FLAGS[:, :middle])
    writer.add_gap(100)
    writer.add(COUNTS[:, middle:length], FLAGS[:, middle:length])
    writer.put_marker(0, Marker(1.5, "α go", 2.0))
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
    assert (recording.gaps, recording.markers, recording.notes) == ((Gap(5000, 100),), (Marker(1.5, "α go", 2.0),), ())
    assert (recording.started_at, recording.measured_rate_hz) == (HEADER.started_at, 250.3)
    assert recording.rails_uv[0] == pytest.approx((-375_000, 375_000), abs=STEP_UV * 1.01)


def test_floats_notes_and_impedances_come_back_exactly(tmp_path):
    signal, data_uv = Signal(("A", "é", "C"), 499.5), np.random.default_rng(1).normal(0, 1e-3, (3, 700))
    data_uv[1, 5] = np.nan
    writer = Writer(tmp_path / "a.inion")
    writer.begin(Header(signal=signal, notes=("First.",), marker_delay_s=0.012))
    writer.add(data_uv, np.zeros(data_uv.shape, np.uint8))
    writer.add_note("Später.")
    writer.add_impedance(Impedance(-3.0, (12.5, None, 7.0)))
    writer.close()
    recording = read_inion(writer.path)
    np.testing.assert_array_equal(recording.data_uv, data_uv)
    assert (recording.signal, recording.notes, recording.marker_delay_s) == (signal, ("First.", "Später."), 0.012)
    assert recording.impedances == (Impedance(-3.0, (12.5, None, 7.0)),)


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


def test_a_file_that_is_being_written_can_be_copied_alone_and_is_refused_to_a_second_recorder(tmp_path):
    writer = begun(tmp_path / "a.inion")
    writer.add(COUNTS, FLAGS)
    copy = read_inion(shutil.copyfile(writer.path, tmp_path / "copy.inion"))
    assert copy.sample_count == 9000 and "had not closed" in copy.notes[-1]
    for overwrite in (False, True):
        with pytest.raises(InionError, match="another recorder"):
            Writer(writer.path, overwrite=overwrite)
    writer.close()
    assert read_inion(writer.path).sample_count == 18_000
    with pytest.raises(InionError, match="already exists"):
        Writer(writer.path)


def test_a_file_that_is_to_be_replaced_is_claimed_at_once_and_kept_until_there_is_a_sample(finished):
    before, writer = finished.read_bytes(), Writer(finished, overwrite=True)
    with pytest.raises(InionError, match="another recorder"):
        Writer(finished, overwrite=True)
    writer.begin(HEADER)
    writer.add_gap(50)
    writer.commit()
    assert not writer.close() and finished.read_bytes() == before and list(finished.parent.iterdir()) == [finished]


def test_a_recording_of_nothing_or_with_a_wrong_name_leaves_no_file(tmp_path):
    Writer(tmp_path / "a.inion").close()
    with pytest.raises(InionError, match=r"must end in \.inion"):
        Writer(tmp_path / "a.edf")
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="Windows lets nobody delete or rename an open file")
@pytest.mark.parametrize("fate", ["deleted", "renamed", "folder deleted", "replaced"])
def test_a_file_that_is_taken_from_under_the_recorder_is_written_again_whole(tmp_path, fate):
    path = tmp_path / "day" / "a.inion"
    writer = begun(path)
    if fate == "folder deleted":
        shutil.rmtree(path.parent)
    else:
        path.unlink() if fate == "deleted" else path.rename(path.with_name("b.inion"))
    if fate == "replaced":
        path.write_bytes(b"someone else's")
    writer.add(COUNTS, FLAGS)
    assert writer.close() and writer.path.name == ("a-2.inion" if fate == "replaced" else "a.inion")
    recording = read_inion(writer.path)
    assert recording.sample_count == 18_000 and "deleted, moved or renamed" in recording.notes[0]
    assert fate != "replaced" or path.read_bytes() == b"someone else's"


@pytest.mark.parametrize("is_closed", [True, False])
def test_no_single_flipped_bit_is_read(tmp_path, is_closed):
    writer = begun(tmp_path / "a.inion", length=27)
    writer.add_note("A note.")
    writer.close(250.3) if is_closed else writer.commit(250.3)
    whole, path = writer.path.read_bytes(), tmp_path / "flipped.inion"
    writer.close()
    path.write_bytes(whole)
    with path.open("r+b", buffering=0) as file:
        for at, bit in np.ndindex(len(whole), 8):
            file.seek(0)
            file.write(whole[:at] + bytes([whole[at] ^ 1 << bit]))
            with pytest.raises(InionError):
                read_inion(path)


def test_every_first_part_of_an_open_file_gives_true_samples_and_of_a_closed_one_is_refused(tmp_path):
    writer, path = begun(tmp_path / "a.inion", length=270), tmp_path / "part.inion"
    while_open, true = writer.path.read_bytes(), read_inion(writer.path).data_uv
    writer.close()
    closed, lengths = writer.path.read_bytes(), []
    for size in range(0, len(closed), 7):
        path.write_bytes(closed[:size])
        with pytest.raises(InionError, match="cut short"):
            read_inion(path)
    # A power cut can leave zeros where the last writes should be.
    for size in range(1700, len(while_open), 7):
        path.write_bytes(while_open[:size] + bytes(size % 2 * 4096))
        data_uv = read_inion(path).data_uv
        np.testing.assert_array_equal(data_uv, true[:, : data_uv.shape[1]])
        lengths.append(data_uv.shape[1])
    assert lengths == sorted(lengths) and len(set(lengths)) >= 4


@given(piece_bytes=st.integers(1, 400), at=st.integers(0, 9000), zeros=st.sampled_from([0, 5, 700]), cut=st.booleans())
def test_the_records_found_do_not_depend_on_the_size_of_the_pieces_read(piece_bytes, at, zeros, cut):
    payloads = [bytes([size % 251]) * size for size in range(0, 600, 20)]
    content = bytearray(records.PREAMBLE + b"".join(records.encode(records.RecordKind.NOTE, each) for each in payloads))
    content[at] ^= 1
    content = content[: at if cut else None] + bytes(zeros)
    expected = [(kind, bytes(payload)) for kind, payload in records.decode(io.BytesIO(content))]
    assert cut or len(expected) >= len(payloads)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "_PIECE_BYTES", piece_bytes)
        assert [(kind, bytes(payload)) for kind, payload in records.decode(io.BytesIO(content))] == expected


def test_repair_saves_99_percent_after_any_flipped_bit_and_every_value_is_true(finished, tmp_path):
    whole, true = finished.read_bytes(), read_inion(finished)
    places = [0, 63, 70, 520, 530, 600, len(whole) - 10, *np.random.default_rng(2).integers(0, len(whole), 30)]
    for at in places:
        finished.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        assert repair(finished, tmp_path / "out.inion", overwrite=True).was_damaged
        saved = read_inion(tmp_path / "out.inion")
        kept = ~np.isnan(saved.data_uv)
        np.testing.assert_array_equal(saved.data_uv[kept], true.data_uv[kept])
        assert saved.sample_count >= 0.99 * 9000 and (saved.markers, saved.signal) == (true.markers, true.signal)
        assert f"{9000 - saved.sample_count} samples were lost" in saved.notes[-1]


def test_repair_of_a_cut_file_keeps_its_length_and_leaves_the_original(finished, tmp_path):
    cut = finished.read_bytes()[:-4096]
    finished.write_bytes(cut)
    with pytest.raises(InionError, match="inion repair"):
        read_inion(finished)
    said = CliRunner().invoke(repair_command, [str(finished), str(tmp_path / "out.inion")]).output
    saved = read_inion(tmp_path / "out.inion")
    lost = saved.gaps[-1]
    assert lost.start_sample + lost.sample_count == 9100 and lost.sample_count < 4096 / 8 + 62
    assert f"{lost.sample_count} samples were lost" in said
    for out, words in ((finished, "the file to repair"), (tmp_path / "out.inion", "already exists")):
        with pytest.raises(InionError, match=words):
            repair(finished, out, overwrite=out == finished)
    assert finished.read_bytes() == cut


@pytest.mark.parametrize(
    ("kind", "payload", "words"),
    [
        ("GAP", records.GAP.pack(9100, 10**12, False), "missing samples"),
        ("GAP", records.GAP.pack(10, 5, False), "damaged"),
        ("SAMPLES", records.SAMPLES.pack(9100, 10**9) + bytes(16), "damaged"),
        ("MARKER", records.MARKER.pack(1, float("nan"), 0), "damaged"),
        ("NOTE", b"\xff", "damaged"),
        ("RATE", b"1", "damaged"),
        ("IMPEDANCE", b"", "damaged"),
    ],
)
def test_a_record_that_passes_its_check_but_lies_gets_a_clear_error(tmp_path, kind, payload, words):
    writer = begun(tmp_path / "a.inion")
    (tmp_path / "b.inion").write_bytes(writer.path.read_bytes() + records.encode(records.RecordKind[kind], payload))
    writer.close()
    with pytest.raises(InionError, match=words):
        read_inion(tmp_path / "b.inion")


def test_a_newer_or_foreign_file_is_named_as_such(finished, tmp_path):
    whole = finished.read_bytes()
    for data, words in ((whole[:63] + b"\x03" + whole[64:], "Update Inion"), (b"O1,O2\n1,2\n", "not an Inion")):
        finished.write_bytes(data)
        with pytest.raises(InionError, match=words):
            read_inion(finished)
    with pytest.raises(InionError, match="not an Inion"):
        repair(finished, tmp_path / "out.inion")


def test_sqlite_finds_the_version_where_the_first_release_looks_and_cannot_change_the_file(finished):
    before = finished.read_bytes()
    with closing(sqlite3.connect(finished)) as db:
        assert db.execute("PRAGMA application_id").fetchone() == (int.from_bytes(b"INIO"),)
        assert db.execute("PRAGMA user_version").fetchone() == (2,)
        with pytest.raises(sqlite3.OperationalError, match="readonly"):
            db.execute("VACUUM")
    assert finished.read_bytes() == before


def test_the_claim_of_a_killed_recorder_lapses(tmp_path):
    dies = (
        "import os, sys, pathlib, inion.formats.inion.writer as w; _ = w.Writer(pathlib.Path(sys.argv[1])); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", dies, tmp_path / "a.inion"], check=True)
    with pytest.raises(InionError, match="no samples yet"):
        read_inion(tmp_path / "a.inion")
    Writer(tmp_path / "a.inion", overwrite=True).close()
    assert os.listdir(tmp_path) == ["a.inion"]


def test_a_slow_sync_holds_up_no_commit_and_its_failure_is_told(tmp_path, monkeypatch):
    disk_answers = threading.Event()

    def fsync(_):
        disk_answers.wait(60)
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr("inion.formats.inion.writer._SYNC_EVERY_S", 0)
    monkeypatch.setattr(os, "fsync", fsync)
    writer = begun(tmp_path / "a.inion")
    writer.add(COUNTS, FLAGS)
    writer.commit()
    assert read_inion(writer.path).sample_count == 18_000
    disk_answers.set()
    with pytest.raises(InionError, match="Input/output error"):
        writer.close()
    assert "disk was full or failed" in read_inion(writer.path).notes[-1]
