"""MNE's formats and XDF. BrainVision, EEGLAB, GDF and XDF files are written here from their specifications."""

import struct
import sys

import mne
import numpy as np
import pytest
from scipy.io import savemat
from tests.formats.test_export import session
from tests.formats.test_layouts import events
from tests.signals import steady_uv

import inion
from inion.formats.registry import recordings_among, side_files
from inion.recording.model import Gap, Marker

DATA = steady_uv(12)[:3].astype(np.float32)
NAMES = ("O1", "Oz", "O2")


def test_a_recording_comes_back_from_mne_and_from_its_fif(tmp_path):
    source = session()
    raw = source.to_mne()
    raw.save(tmp_path / "a_raw.fif.gz", fmt="double", verbose="error")
    for back in (inion.Recording.from_mne(raw), inion.read(tmp_path / "a_raw.fif.gz")):
        np.testing.assert_allclose(back.data_uv, source.data_uv, rtol=1e-12)
        assert (back.signal, back.gaps, back.started_at) == (source.signal, source.gaps, source.started_at)
        assert [at for at, _ in events(back)] == [125, 125, 1823]
    assert set(inion.Recording.from_mne(raw).markers) == set(source.markers)
    assert inion.Recording.from_mne(raw.filter(1, 40, verbose="error")).step_uv is None


def test_a_cropped_raw_keeps_its_bad_channels_bad_spans_and_triggers():
    codes = np.zeros(3000)
    codes[1000:1005] = 4
    info = mne.create_info([*NAMES, "eye", "STI 014"], 250, ["eeg"] * 3 + ["eog", "stim"])
    raw = mne.io.RawArray(np.vstack([DATA * 1e-6, np.ones(3000), codes]), info, verbose="error")
    raw.info["bads"] = ["Oz", "eye"]
    raw.set_annotations(mne.Annotations([5], [1.5], ["BAD_blink"]))
    recording = inion.Recording.from_mne(raw.crop(2))
    np.testing.assert_allclose(recording.data_uv, DATA[:, 500:], rtol=1e-6)
    assert (recording.channels, recording.bad_channels) == (NAMES, ("Oz", "eye"))
    assert recording.markers == (Marker(2, "4"), Marker(3, "BAD_blink", 1.5))
    assert recording.to_mne().info["bads"] == ["Oz", "eye"]


def brainvision(folder):
    common = "[Common Infos]\nCodepage=UTF-8\nDataFile=samples.eeg\n"
    (folder / "a.vhdr").write_text(
        f"Brain Vision Data Exchange Header File Version 1.0\n{common}MarkerFile=a.vmrk\nDataFormat=BINARY\n"
        "DataOrientation=MULTIPLEXED\nNumberOfChannels=3\nSamplingInterval=4000\n[Binary Infos]\n"
        "BinaryFormat=IEEE_FLOAT_32\n[Channel Infos]\nCh1=O1,,0.5,uV\nCh2=Oz,,0.5,uV\nCh3=O2,,0.5,uV\n[Comment]\n"
    )
    (folder / "a.vmrk").write_text(
        f"Brain Vision Data Exchange Marker File, Version 1.0\n{common}[Marker Infos]\nMk1=Stimulus,S  7,501,1,0\n"
    )
    (2 * DATA).T.tofile(folder / "samples.eeg")
    return "a.vhdr", ["a.vmrk", "samples.eeg"], "Stimulus/S  7"


def eeglab(folder):
    sites = np.array([(name,) for name in NAMES], [("labels", object)])
    event = np.array([("go", 501.0)], [("type", object), ("latency", object)])
    about = {"nbchan": 3, "pnts": 3000, "trials": 1, "srate": 250.0, "xmin": 0.0, "chanlocs": sites, "event": event}
    savemat(folder / "a.set", {"EEG": about | {"data": "samples.fdt"}}, appendmat=False)
    DATA.T.tofile(folder / "samples.fdt")
    return "a.set", ["samples.fdt"], "go"


def gdf(folder):
    """Version 1.25, with one record of 32-bit floats and one event."""
    fixed = b"GDF 1.25" + b"X X".ljust(160) + b"2024030110300000" + struct.pack("<q44xqIII", 1024, 1, 12, 1, 3)
    signals = b"".join(name.encode().ljust(16) for name in NAMES) + b" " * 240 + b"uV      " * 3
    signals += struct.pack("<6d6q", *[-1000] * 3, *[1000] * 3, *[-1000] * 3, *[1000] * 3) + b" " * 240
    signals += struct.pack("<6I96x", *[3000] * 3, *[16] * 3)
    (folder / "a.gdf").write_bytes(fixed + signals + DATA.tobytes() + struct.pack("<4BIIH", 1, 250, 0, 0, 1, 501, 769))
    return "a.gdf", [], "769"


def fif_with_events(folder):
    inion.Recording(DATA.astype(float), NAMES, 250.0).to_mne().save(folder / "a_raw.fif", verbose="error")
    mne.write_events(folder / "a-eve.fif", np.array([[500, 0, 7]]), verbose="error")
    return "a_raw.fif", ["a-eve.fif"], "7"


@pytest.mark.parametrize("make", [brainvision, eeglab, gdf, fif_with_events])
def test_mnes_formats_are_read_with_their_side_files(tmp_path, make):
    name, sides, text = make(tmp_path)
    recording = inion.read(tmp_path / name)
    np.testing.assert_allclose(recording.data_uv, DATA, atol=1e-4)
    assert (recording.channels, recording.rate_hz, events(recording)) == (NAMES, 250, [(500, text)])
    assert side_files(tmp_path / name) == [tmp_path / side for side in sides]
    assert recordings_among(tmp_path.iterdir()) == [tmp_path / name]
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:150])
    with pytest.raises(inion.InionError, match=name):
        inion.read(tmp_path / name)


@pytest.mark.parametrize("naming", ["neuromag", "bids"])
def test_a_split_fif_is_one_recording(tmp_path, naming):
    raw = inion.Recording(np.tile(DATA, 50).astype(float), NAMES, 250.0).to_mne()
    raw.save(tmp_path / "a_eeg.fif", split_size="2MB", split_naming=naming, verbose="error")
    (first,) = recordings_among(tmp_path.iterdir())
    assert len(side_files(first)) >= 1 and inion.read(first).sample_count == 150_000


def test_the_published_fif_needs_its_unit_stated(recordings):
    (path,) = recordings_among((recordings / "ssvep/original").iterdir())
    assert "--unit" in inion.read(path).notes[-1]
    recording = inion.read(path, unit="mV")
    assert len(recording.markers) == 32 and not any("--unit" in note for note in recording.notes)


@pytest.mark.parametrize(("module", "name"), [("mne", "a.gdf"), ("pyxdf", "a.xdf")])
def test_a_missing_extra_is_named(tmp_path, monkeypatch, module, name):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).write_text("x")
    with pytest.raises(inion.InionError, match=f"pip install {module}"):
        inion.read(tmp_path / name)


def chunk(tag, content):
    return struct.pack("<BIH", 4, len(content) + 2, tag) + content


def xdf_stream(number, kind, rate_hz, times_s, samples, offset_s=0.0):
    is_text = isinstance(samples[0], str)
    channels = "".join(f"<channel><label>{name}</label><unit>millivolts</unit></channel>" for name in NAMES)
    header = (
        f"<info><name>s{number}</name><type>{kind}</type><channel_count>{1 if is_text else 3}</channel_count>"
        f"<nominal_srate>{rate_hz}</nominal_srate><channel_format>{'string' if is_text else 'float32'}</channel_format>"
        f"<desc>{'' if is_text else f'<channels>{channels}</channels>'}</desc></info>"
    )
    values = (bytes([1, len(one)]) + one.encode() if is_text else (one / 1000).tobytes() for one in samples)
    body = b"".join(struct.pack("<Bd", 8, at_s - offset_s) + one for at_s, one in zip(times_s, values, strict=True))
    name = struct.pack("<I", number)
    offsets = b"".join(chunk(4, name + struct.pack("<dd", at_s - offset_s, offset_s)) for at_s in (100, 105, 110))
    return chunk(2, name + header.encode()) + chunk(3, name + struct.pack("<BI", 4, len(samples)) + body) + offsets


def xdf(tmp_path, *streams, cut=None):
    content = b"XDF:" + chunk(1, b"<info><version>1.0</version></info>") + b"".join(streams)
    (tmp_path / "a.xdf").write_bytes(content[:cut])
    return tmp_path / "a.xdf"


@pytest.mark.parametrize("jitter_s", [0, 0.002])
@pytest.mark.parametrize("true_hz", [250, 250.2])
def test_xdf_has_its_loss_as_a_gap_and_another_clocks_markers_on_their_samples(tmp_path, jitter_s, true_hz):
    kept = np.r_[:1000, 1100:3000]
    times_s = 100 + kept / true_hz + np.random.default_rng(0).normal(0, jitter_s, len(kept))
    markers = xdf_stream(2, "Markers", 0, 100 + np.array([500, 2900]) / true_hz, ["left", "right"], offset_s=40)
    recording = inion.read(xdf(tmp_path, markers, xdf_stream(1, "EEG", 250, times_s, DATA.T[kept])))
    np.testing.assert_allclose(recording.data_uv[:, kept], DATA[:, kept], atol=1e-4)
    assert (recording.channels, recording.rate_hz, recording.gaps) == (NAMES, 250, (Gap(1000, 100, True),))
    assert events(recording) == [(500, "left"), (2900, "right")]


def test_of_two_eeg_streams_the_user_chooses_and_damage_is_noted(tmp_path):
    streams = [xdf_stream(n, "EEG", 250, 100 + np.arange(3000) / 250, n * DATA.T) for n in (1, 2)]
    with pytest.raises(inion.InionError, match=r"--xdf-stream.*s1.*s2"):
        inion.read(xdf(tmp_path, *streams))
    np.testing.assert_allclose(inion.read(tmp_path / "a.xdf", xdf_stream="s2").data_uv, 2 * DATA, atol=1e-4)
    assert "damaged" in inion.read(xdf(tmp_path, *streams, cut=-500)).notes[0]


def test_the_xdf_projects_own_example(recordings):
    recording = inion.read(recordings / "xdf/minimal.xdf")
    assert (recording.rate_hz, recording.data_uv[:, 1].tolist()) == (10, [12, 22, 32])
    assert [marker.text for marker in recording.markers[1:5]] == ["Hello", "World", "from", "LSL"]
