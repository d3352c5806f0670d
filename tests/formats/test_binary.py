import io
import json
import tracemalloc
from pathlib import Path

import edfio
import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.signals import headset, steady_uv

import inion
from inion.formats.registry import write
from inion.recording.model import Gap, Marker
from inion.recording.signal import HEADSET_CHANNELS
from inion.recording.sites import channel_names

FIXTURES = Path(__file__).parent.parent / "fixtures"


def small_edf(unit="uV"):
    signal = edfio.EdfSignal(np.arange(400.0), 100, label="EEG O1-REF", physical_dimension=unit)
    return edfio.Edf([signal], annotations=[edfio.EdfAnnotation(0.5, None, "go")]).to_bytes()


def test_names_are_taken_as_they_are_really_spelt():
    labels = ["O1..", "EEG O2-REF", "oz", "Po3.", "EEG CP5-LE", "FP1", "EEG Pz-Oz", "o1", "EEG 001"]
    assert channel_names(labels) == ("O1", "O2", "Oz", "PO3", "CP5", "Fp1", "Pz-Oz", "O1#2", "EEG 001")


@pytest.mark.parametrize(
    ("name", "channels"),
    [
        ("edf/short_psg.edf", ["EEG Fpz-Cz", "EEG Pz-Oz"]),
        ("edf/short_psg.bdf", ["EEG Fpz-Cz", "EEG Pz-Oz"]),
        ("edf/test_subsecond.edf", ["Fp1"]),
        ("eegmmi/full/S001R04.edf", None),
    ],
)
def test_other_programs_files_read_as_mne_reads_them(recordings, name, channels):
    ours, theirs = inion.read(recordings / name), mne.io.read_raw(recordings / name, verbose="error")
    np.testing.assert_allclose(ours.data_uv, theirs.get_data(channels) * 1e6, atol=1e-8)
    assert ours.rate_hz == theirs.info["sfreq"]
    assert [marker.text for marker in ours.markers] == list(theirs.annotations.description)
    np.testing.assert_allclose([marker.onset_s for marker in ours.markers], theirs.annotations.onset, atol=1e-6)


@pytest.mark.parametrize("kind", ["edf", "bdf"])
def test_a_file_that_is_read_a_record_at_a_time_keeps_its_samples_and_events(tmp_path, monkeypatch, kind):
    monkeypatch.setattr("inion.formats.edf.records._PART_BYTES", 1)
    file, signal = (edfio.Edf, edfio.EdfSignal) if kind == "edf" else (edfio.Bdf, edfio.BdfSignal)
    codes = np.zeros(500)
    codes[[199, 200, 350]] = 3, 3, 5
    signals = [
        signal(np.zeros(50), 10, label="Temp", physical_range=(0, 1), physical_dimension="degC"),
        signal(np.arange(500.0), 100, label="O1", physical_dimension="uV"),
        signal(codes, 100, label="Trigger"),
    ]
    content = file(signals, annotations=[edfio.EdfAnnotation(4.5, None, "go")]).to_bytes()
    (tmp_path / f"a.{kind}").write_bytes(content + b"cut")
    recording = inion.read(tmp_path / f"a.{kind}")
    np.testing.assert_allclose(recording.data_uv, [np.arange(500)], atol=0.01)
    assert recording.markers == (Marker(1.99, "3"), Marker(3.5, "5"), Marker(4.5, "go"))
    assert recording.notes[-1] == "The last data record is incomplete, and was left out."


def test_what_a_sleep_file_leaves_out_is_named_and_a_hypnogram_is_refused(recordings):
    night = inion.read(recordings / "edf/short_psg.edf")
    assert [each.kind for each in night.auxiliary] == ["eog", "respiration", "emg", "temperature"]
    assert [each.names for each in night.unused] == [("Event marker",)]
    with pytest.raises(inion.InionError, match="154 annotations and no signal"):
        inion.read(recordings / "edf/SC4001EC-Hypnogram.edf")


def test_millivolts_become_microvolts(tmp_path):
    (tmp_path / "a.edf").write_bytes(small_edf("mV"))
    np.testing.assert_allclose(inion.read(tmp_path / "a.edf").data_uv[0], np.arange(400) * 1000, atol=5)


def test_a_discontinuous_edf_keeps_its_gap(tmp_path):
    content = (
        small_edf()
        .replace(b"EDF+C", b"EDF+D")
        .replace(b"+3\x14\x14", b"+8\x14\x14")
        .replace(b"+2\x14\x14", b"+7\x14\x14")
    )
    (tmp_path / "a.edf").write_bytes(content)
    recording = inion.read(tmp_path / "a.edf")
    assert (recording.gaps, recording.markers) == ((Gap(200, 500),), (Marker(0.5, "go"),))
    np.testing.assert_allclose(recording.data_uv[0, 700:], np.arange(200, 400), atol=0.01)


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_an_edf_header_that_lies_about_its_length_costs_no_memory(tmp_path):
    content = small_edf()
    (tmp_path / "a.edf").write_bytes(content[:236] + b"99999999" + content[244:])
    assert "99999999" in inion.read(tmp_path / "a.edf").notes[0]
    assert peak_bytes(lambda: inion.read(tmp_path / "a.edf")) < 2**20


@pytest.mark.parametrize(("shape", "message"), [((7, 10**8), "too short"), ((7, 10**12), "the limit is")])
def test_an_npy_header_that_lies_costs_no_memory(tmp_path, shape, message):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})

    def refused():
        with pytest.raises(inion.InionError, match=message):
            inion.read(tmp_path / "a.npy")

    assert peak_bytes(refused) < 2**22


def test_a_pickled_batch_is_never_opened(tmp_path):
    np.save(tmp_path / "a.npy", np.array([np.zeros((7, 3)), None], object))
    with pytest.raises(inion.InionError, match=r"pickled.*np\.stack"):
        inion.read(tmp_path / "a.npy")


def test_a_batch_reads_the_same_in_either_order_of_axes(tmp_path):
    trials = steady_uv(6).reshape(7, 3, 500).swapaxes(0, 1)
    for array in (trials, trials.swapaxes(1, 2)):
        np.save(tmp_path / "a.npy", array)
        recording = inion.read(tmp_path / "a.npy", rate_hz=250)
        np.testing.assert_array_equal(recording.data_uv, steady_uv(6))
        assert (recording.trial_sample_count, recording.channels) == (500, HEADSET_CHANNELS)


def test_an_array_in_volts_is_converted_and_says_so(tmp_path):
    np.save(tmp_path / "a.npy", steady_uv(2) * 1e-6)
    recording = inion.read(tmp_path / "a.npy", rate_hz=250)
    np.testing.assert_allclose(recording.data_uv, steady_uv(2))
    assert "read as volts" in recording.notes[0]


def test_the_first_npz_format_still_opens_and_a_newer_one_is_named(tmp_path):
    recording = inion.read(FIXTURES / "export-v1.npz")
    assert (recording.sample_count, recording.gaps, recording.markers) == (40, (Gap(20, 10),), (Marker(0.1, "go"),))
    np.savez(tmp_path / "a.npz", **{**np.load(FIXTURES / "export-v1.npz"), "format_version": 2})
    with pytest.raises(inion.InionError, match="newer Inion"):
        inion.read(tmp_path / "a.npz")


@pytest.mark.parametrize(
    "lie",
    [
        {"hardware": "x"},
        {"step_uv": [1]},
        {"gaps": [{"start_sample": 0, "sample_count": 10**12}]},
        {"gaps": [{"start_sample": 0, "sample_count": 5}]},
        {"trial_sample_count": 7},
        {"markers": [{"onset_s": "NaN", "text": "a"}]},
    ],
)
def test_an_npz_whose_description_lies_is_refused(tmp_path, lie):
    arrays = dict(np.load(FIXTURES / "export-v1.npz"))
    np.savez(tmp_path / "a.npz", **arrays | {"about": json.dumps(json.loads(str(arrays["about"])) | lie)})
    with pytest.raises(inion.InionError, match="damaged"):
        inion.read(tmp_path / "a.npz")


@pytest.mark.parametrize("suffix", [".edf", ".bdf", ".npz", ".npy"])
@given(st.data())
def test_damaged_files_are_read_or_refused_but_never_crash(tmp_path_factory, suffix, data):
    path = tmp_path_factory.mktemp("fuzz") / f"a{suffix}"
    if suffix == ".npy":
        np.save(path, steady_uv(1))
    else:
        write(headset(steady_uv(1.5), markers=(Marker(0.1, "go"),)), path)
    content = io.BytesIO(path.read_bytes())
    for _ in range(data.draw(st.integers(1, 4))):
        content.seek(data.draw(st.integers(0, 128 if suffix == ".npy" else 2400)))
        content.write(
            data.draw(st.sampled_from([b"0       ", b"-1  ", b"99999999", b"nan ", b"\xff\x00", b"1e300 ", b"("]))
        )
    path.write_bytes(content.getvalue()[: data.draw(st.none() | st.integers(1, 5000))])
    try:
        recording = inion.read(path)
    except inion.InionError as error:
        assert path.name in str(error)
    else:
        assert recording.data_uv.shape[0] == len(recording.channels)


@pytest.mark.parametrize("name", ["a.edf", "a.inion", "a.csv"])
def test_a_git_lfs_pointer_is_named_as_one(tmp_path, name):
    (tmp_path / name).write_text(f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n")
    with pytest.raises(inion.InionError, match="git lfs pull"):
        inion.read(tmp_path / name)
