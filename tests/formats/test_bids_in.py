"""BIDS side files, against what MNE-BIDS reads from the same data sets."""

import json

import mne
import mne_bids
import numpy as np
import pytest
from tests.signals import headset, steady_uv

import inion
from inion.formats.registry import recordings_among, side_files, write
from inion.recording.model import Marker

pytestmark = pytest.mark.filterwarnings("ignore")


def assert_same_as_mne_bids(path):
    theirs = mne_bids.read_raw_bids(mne_bids.get_bids_path_from_fname(path), verbose="error")
    recording = inion.read(path)
    ours = recording.to_mne()
    assert ours.annotations.description.tolist() == theirs.annotations.description.tolist()
    np.testing.assert_allclose(ours.annotations.onset, theirs.annotations.onset, atol=1e-5)
    np.testing.assert_allclose(ours.annotations.duration, theirs.annotations.duration, atol=1e-5)
    assert sorted(ours.info["bads"]) == sorted(theirs.info["bads"])
    types = [dict(zip(raw.ch_names, raw.get_channel_types(), strict=True)) for raw in (ours, theirs)]
    assert types[0] == {name: kind for name, kind in types[1].items() if kind != "stim"}
    assert recording.mains_hz == theirs.info["line_freq"]
    return recording, theirs


@pytest.mark.parametrize("file_format", ["EDF", "BrainVision", "EEGLAB"])
def test_a_data_set_that_mne_bids_wrote(tmp_path, file_format):
    names, types = ["O1", "Oz", "O2", "Fp1", "heart", "belt"], ["eeg", "eeg", "eeg", "eog", "ecg", "misc"]
    raw = mne.io.RawArray(steady_uv(10)[:6] * 1e-6, mne.create_info(names, 250, types), verbose="error")
    raw.filter(1, 40, verbose="error")
    raw.info["bads"], raw.info["line_freq"] = ["Oz", "heart"], 60
    raw.set_annotations(mne.Annotations([1, 2.5, 4], [0, 1, 0.5], ["go", "Hören", "BAD_blink"]))
    where = mne_bids.BIDSPath(subject="01", session="a", task="x", acquisition="dry", datatype="eeg", root=tmp_path)
    where = mne_bids.write_raw_bids(raw, where, format=file_format, allow_preload=True, verbose="error")
    recording, theirs = assert_same_as_mne_bids(where.fpath)
    assert (recording.channels, recording.high_pass_hz, recording.low_pass_hz) == (("O1", "Oz", "O2"), 1, 40)
    np.testing.assert_allclose(recording.to_mne().get_data(["O1", "Fp1"]), theirs.get_data(["O1", "Fp1"]), atol=1e-9)
    assert not [each for each in recording.unused if each.in_doubt]
    assert recordings_among(path for path in tmp_path.rglob("*") if path.is_file()) == [where.fpath]


@pytest.mark.parametrize("name", ["motor", "cueing"])
def test_public_data_sets(recordings, name):
    for path in sorted((recordings / name).rglob("*_eeg.edf"))[::12]:
        recording, theirs = assert_same_as_mne_bids(path)
        assert [each.columns.get("side") for each in recording.markers] == [
            extras.get("side") for extras in theirs.annotations.extras
        ]


def test_side_files_are_inherited_and_the_nearest_wins(tmp_path):
    path = tmp_path / "sub-01/eeg/sub-01_task-a_run-1_eeg.edf"
    write(headset(steady_uv(5), markers=(Marker(4, "old"),)), path)
    filters = {"Lowpass": {"cutoff (Hz)": 30, "order": 4}, "Notch": {"frequency": 50}}
    texts = {
        "dataset_description.json": "{}",
        "task-a_eeg.json": json.dumps({"PowerLineFrequency": 60, "SoftwareFilters": filters}),
        "task-a_events.tsv": "onset\tduration\ttrial_type\n3\t0\tgeneral\n",
        "task-a_channels.tsv": "name\ttype\tunits\tstatus\nO1\tEEG\tuV\tbad\nCP5\tHEOG\tuV\tgood\n",
        "task-b_eeg.json": json.dumps({"PowerLineFrequency": 16}),
        "sub-01/eeg/sub-01_task-a_run-1_eeg.json": json.dumps({"PowerLineFrequency": 50}),
        "sub-01/sub-01_task-a_events.tsv": "onset\tduration\ttrial_type\tvalue\n1\tn/a\tgo\t1\n2\t0\tgo\t2\n",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    recording = inion.read(path, channels="O1=P3")
    assert [marker.text for marker in recording.markers] == ["go/1", "go/2"]
    assert (recording.mains_hz, recording.low_pass_hz, recording.bad_channels) == (50, 30, ("P3",))
    assert [(each.name, each.kind) for each in recording.auxiliary] == [("CP5", "eog")]
    assert [each.names for each in recording.unused] == [("old",)]
    unread = {"dataset_description.json", "task-b_eeg.json", "task-a_events.tsv"}
    assert side_files(path) == sorted(tmp_path / name for name in texts.keys() - unread)


def test_the_channels_table_gives_a_unit_that_the_signal_file_has_wrong(tmp_path):
    write(inion.Recording(steady_uv(5)[:1] / 1000, ("O1",), 250), tmp_path / "sub-01_eeg.bdf")
    (tmp_path / "sub-01_channels.tsv").write_text("name\ttype\tunits\nO1\tEEG\tmV\n")
    np.testing.assert_allclose(inion.read(tmp_path / "sub-01_eeg.bdf").data_uv, steady_uv(5)[:1], atol=0.01)
