import csv
import shutil
import subprocess
import sysconfig
from dataclasses import replace
from pathlib import Path

import mne_bids
import numpy as np
import pytest
from tests.formats.test_export import assert_mne_has_the_session, export, session
from tests.signals import headset, steady_uv

from inion.formats.registry import write
from inion.recording.model import Marker
from inion.recording.names import RecordingName, parse_name


def files_in(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.fixture
def day(tmp_path):
    data_uv = steady_uv(20)
    data_uv[1] = 0
    folder = tmp_path / "day"
    write(session(), folder / "sub-01_task-rest_run-1.npz")
    write(headset(data_uv, markers=(Marker(2, "closed", 5),)), folder / "sub-01_task-rest_run-2.npz")
    odd_names = ("P3", "P4", "left ear", "Cz", "T5", "T6", "Oz")
    write(replace(session(), channels=odd_names), folder / "sub-02_task-eyes.npz")
    write(session(), folder / "sourcedata/sub-03_task-rest.npz")
    (folder / "field-day.json").write_text('{"01": "slept badly"}')
    return folder


def test_a_whole_day_passes_the_validator_and_mne_bids_reads_it(day, tmp_path):
    root = tmp_path / "bids"
    assert export(day, root, "--bids", "--session", "a", "--mains-hz", 50).exit_code == 0
    assert export(day / "sub-01_task-rest_run-1.npz", root, "--bids", "--subject", "04").exit_code == 0
    validator = Path(sysconfig.get_path("scripts"), "bids-validator-deno")
    checked = subprocess.run([validator, root], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr

    def raw(**parts):
        return mne_bids.read_raw_bids(mne_bids.BIDSPath(datatype="eeg", root=root, **parts), verbose="error")

    assert_mne_has_the_session(raw(subject="04", task="rest"), 1e-9)
    assert_mne_has_the_session(raw(subject="02", session="a", task="eyes"), 1e-9)
    second = raw(subject="01", session="a", task="rest", run=2)
    assert second.info["bads"] == ["CP6"]
    assert (second.annotations[0]["description"], second.annotations[0]["duration"]) == ("closed", 5)
    left, back, _ = second.get_montage().get_positions()["ch_pos"]["O1"]
    np.testing.assert_allclose([left, back], [-0.028, -0.086], atol=0.002)
    with (root / "participants.tsv").open() as file:
        assert [row["participant_id"] for row in csv.DictReader(file)] == ["sub-01", "sub-02", "sub-04"]
    assert not any(b"slept" in content or ".inion-" in name for name, content in files_in(root).items())


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
@pytest.mark.parametrize("data_file", ["eeg.edf", "eeg.vhdr", "eeg.set"])
def test_another_programs_recording_of_that_name_is_never_touched(day, tmp_path, data_file, flags):
    root = tmp_path / "bids"
    (root / "sub-01/eeg").mkdir(parents=True)
    (root / "dataset_description.json").write_text("{}")
    for ending in (data_file, "eeg.json", "events.tsv", "channels.tsv"):
        (root / f"sub-01/eeg/sub-01_task-rest_{ending}").write_text("theirs")
    before = files_in(root)
    result = export(day / "sub-02_task-eyes.npz", root, "--bids", "--subject", "01", "--task", "rest", *flags)
    assert result.exit_code == 1 and data_file in result.output
    assert files_in(root) == before
    assert export(day / "sub-02_task-eyes.npz", root, "--bids", "--subject", "01").exit_code == 0
    assert files_in(root).items() >= before.items()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("sub-01_task-rest_run-01.npz", "would both be"),
        ("sub-01_task-rest.npz", "give both a run"),
        ("sub-01_ses-2_task-eyes.npz", "give both a session"),
    ],
)
def test_names_that_clash_are_refused_before_anything_is_written(day, tmp_path, name, cause):
    shutil.copy(day / "sub-02_task-eyes.npz", day / name)
    result = export(day, tmp_path / "bids", "--bids")
    assert result.exit_code == 1 and cause in result.output
    assert not (tmp_path / "bids").exists()


def test_a_second_export_adds_what_is_new_and_removes_what_has_since_been_set_aside(day, tmp_path):
    root = tmp_path / "bids"
    export(day, root, "--bids")
    before = files_in(root)
    (day / "sourcedata/sub-03_task-rest.npz").rename(day / "sub-03_task-rest.npz")
    (day / "sub-02_task-eyes.npz").rename(day / "sourcedata/sub-02_task-eyes.npz")
    result = export(day, root, "--bids")
    assert result.exit_code == 0 and result.output.count("Wrote") == 1
    assert "set aside: sub-02_task-eyes." in result.output and "3 recordings, of 2 subjects" in result.output
    after = files_in(root)
    assert not (root / "sub-02").exists() and "sub-02" not in (root / "participants.tsv").read_text()
    assert all(after[name] == before[name] for name in before if name.startswith("sub-01"))


def test_another_recording_under_an_exported_name_is_refused(day, tmp_path):
    export(day, tmp_path / "bids", "--bids")
    before = files_in(tmp_path / "bids")
    shutil.rmtree(day / "sourcedata")
    shutil.copy(day / "sub-01_task-rest_run-2.npz", day / "sub-01_task-rest_run-1.npz")
    result = export(day, tmp_path / "bids", "--bids")
    assert result.exit_code == 1 and "run-1_eeg.bdf already exists" in result.output
    assert files_in(tmp_path / "bids") == before


def test_the_table_that_serves_the_analysis_serves_the_export(tmp_path):
    for name in "abc":
        write(session(), tmp_path / f"old/{name}.npz")
    (tmp_path / "old/people.csv").write_text("File;Person;Condition\na;P-01;eyes closed\nb;sub-2;sums\nc;sub-2;\n")
    result = export(tmp_path / "old", tmp_path / "bids", "--bids")
    written = sorted(path.name.removesuffix("_eeg.bdf") for path in tmp_path.rglob("*.bdf"))
    assert written == ["sub-2_task-rest", "sub-2_task-sums", "sub-P01_task-eyesclosed"]
    assert "it is called rest. See --task" in result.output
    (tmp_path / "old/people.csv").write_text("file,person,condition\na,1-11,rest\nb,11-1,sums\n")
    assert "would both be sub-111" in export(tmp_path / "old", tmp_path / "other", "--bids").output


def test_a_file_that_cannot_be_read_costs_only_itself(day, tmp_path):
    (day / "sub-00_task-rest.edf").write_text("damaged")
    result = export(day, tmp_path / "bids", "--bids")
    assert result.exit_code == 1 and "1 of 4" in result.output
    assert len(list((tmp_path / "bids").rglob("*.bdf"))) == 3


@pytest.mark.parametrize(
    ("path", "parts"),
    [
        ("sub-07_ses-2_task-rest_run-03.inion", ("07", "2", "rest", 3)),
        ("sub-a1/ses-b/eeg/task-x_eeg.fif.gz", ("a1", "b", "x", None)),
        ("clubsub-1_multitask-2.csv", (None, None, None, None)),
    ],
)
def test_a_name_gives_its_parts(path, parts):
    assert parse_name(path) == RecordingName(*parts) == parse_name(RecordingName(*parts).stem)
