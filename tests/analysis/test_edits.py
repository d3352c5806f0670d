"""The researcher's last word, and the bridge to MNE and notebooks."""

import hashlib
import json
import pickle
import shutil
from dataclasses import replace

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from tests.signals import headset, steady_uv, tone

import inion
from inion.analysis.edits import read_edits
from inion.analysis.options import Options
from inion.formats.registry import write
from inion.recording.model import Marker
from inion.workflows.stored import load_result


def test_a_bad_channel_is_left_out_and_a_kept_one_is_used_but_for_its_faults():
    data_uv = steady_uv(20)
    data_uv[5] += tone(30, 30, 20)
    data_uv[5, 500:750] = 0
    recording = headset(data_uv)
    assert inion.analyze(recording, "alpha").posterior.left_out == ["Oz"]
    result = inion.analyze(recording, "alpha", bad="o1", keep="OZ")
    assert (result.posterior.left_out, result.quality.rejected_segment_indices) == (["O1"], [2])
    assert [each.channels for each in result.notices if each.code == "kept_bad_channels"] == [("Oz",)]


def test_a_channel_that_enters_no_estimate_costs_no_window(tmp_path):
    data_uv = steady_uv(20)
    data_uv[0, 1000:1500] = np.nan
    data_uv[2, 3000:3250] = 0
    recording = headset(data_uv)
    assert inion.analyze(recording, "quality").quality.rejected_segment_indices == [4, 5, 12]
    assert inion.analyze(recording, "alpha").quality.rejected_segment_indices == [12]
    result = inion.analyze(recording, "alpha", sites="O1,O2", out=tmp_path, figures=False)
    assert result.posterior.valid_window_count == 17
    clean_uv = np.load(tmp_path / "clean_eeg_data.npz")["data_uv"]
    assert np.isnan(clean_uv).sum(axis=1).tolist() == [500, 0, 250, 0, 0, 0, 0]
    assert inion.analyze(recording, "alpha", sites="O1,O2", reference="average").posterior.valid_window_count == 8


def test_rejected_spans_and_bad_annotations_are_in_the_files_time_and_blame_no_channel():
    recording = headset(steady_uv(60), markers=(Marker(50.2, "bad_blink", 0.3), Marker(45, "badge shown", 3)))
    result = inion.analyze(recording, "alpha", reject="10-35", crop="5-55")
    assert result.recording.duration_s == 50
    assert result.quality.rejected_segment_indices == [*range(5, 30), 45]
    assert (result.quality.bad_channel_candidates, result.quality.grade) == ([], "good")


def test_the_reference_the_bands_and_the_filter_are_applied_and_stated(tmp_path):
    recording = headset(steady_uv(30) + tone(3, 35, 30) * np.arange(7)[:, None] / 6)
    options = {"reference": "average", "band": ["alpha=7-12", "sigma=12-15"]}
    psd = inion.analyze(recording, "psd", **options, out=tmp_path, figures=False).psd
    expected = signal.welch(recording.data_uv - recording.data_uv.mean(axis=0), 250, nperseg=500, detrend="linear")[1]
    assert psd.channels[0].band_power_uv2["alpha"] == pytest.approx(np.trapezoid(expected[0, 14:25], dx=0.5))
    assert psd.channels[0].band_power_uv2["sigma"] == pytest.approx(np.trapezoid(expected[0, 24:31], dx=0.5))
    methods = (tmp_path / "report.md").read_text("utf-8").partition("## Methods")[2]
    assert "average of the good channels" in methods and "alpha 7-12 Hz" in methods
    filtered = inion.analyze(recording, "psd", **options, filter="1-20").psd.band_power_uv2
    assert filtered["gamma"] is filtered["beta"] is None and filtered["theta"] > 0.9 * psd.band_power_uv2["theta"]


@pytest.mark.parametrize(
    "text",
    [
        'bad = ["O1"]\nreject = ["2-4", "10-11"]\n[band]\nalpha = "7-12"\n',
        '\ufeffversion = 1\r\nBad = "o1"\r\n\r\nreject = "10 - 11, 2–4"\r\nband = "Alpha=7-12"\r\n',
        "bad = 'O1'\nreject = [[2, 4], [10, 11.0]]\nband = [['alpha', [7, 12]]]\n",
    ],
)
def test_a_file_of_edits_beside_the_recording_does_what_the_flags_do(tmp_path, text):
    write(headset(steady_uv(30)), tmp_path / "a.npz")
    by_flags = inion.analyze(tmp_path / "a.npz", "alpha", bad="O1", reject=[(2, 4), "10-11"], band={"alpha": (7, 12)})
    (tmp_path / "a.edits.toml").write_bytes(text.encode())
    assert inion.analyze(tmp_path / "a.npz", "alpha") == by_flags
    assert inion.analyze(tmp_path / "a.npz", "alpha", keep="O1").posterior.left_out == []


def test_the_first_version_of_the_edits_file_opens(tmp_path, request):
    write(headset(steady_uv(30)), tmp_path / "a.npz")
    shutil.copy(request.config.rootpath / "tests/fixtures/edits-v1.toml", tmp_path / "a.edits.toml")
    edits = inion.analyze(tmp_path / "a.npz", "psd").recording.edits
    assert (edits.bad, edits.keep, edits.reject, edits.crop) == (["O1"], ["Oz"], [(10, 12.5)], (2, 28))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bad = O1", "Edits are TOML"),
        ('bads = ["O1"]', "'bads' is not an edit"),
        ("version = 2", "newer Inion"),
        ('bad = ["Cz"]', "names Cz, which this recording lacks"),
        ('bad = "O1"\nkeep = "o1"', "both bad and kept"),
        ('reject = "40-50"', "past the recording's end"),
        ("crop = 5", "two rising numbers"),
        ('filter = "1-200"', "must end below 125 Hz"),
        ('band = "alpha=1-3"', "between 5 and 20"),
    ],
)
def test_a_wrong_edit_is_named(tmp_path, text, message):
    write(headset(steady_uv(12)), tmp_path / "a.npz")
    (tmp_path / "a.edits.toml").write_text(text, "utf-8")
    with pytest.raises(inion.InionError, match=message):
        inion.analyze(tmp_path / "a.npz", "psd")


ANYTHING = st.recursive(
    st.text("0123456789-,.=aO ", max_size=9) | st.floats() | st.integers(), lambda inner: st.lists(inner, max_size=3)
)


@given(st.sampled_from(["sites", "bad", "reject", "crop", "reference", "band", "filter"]), ANYTHING)
def test_an_edit_is_refused_in_words_or_parses_to_what_parses_to_itself(name, value):
    try:
        options = Options.parse({name: value})
    except inion.InionError:
        return
    assert Options.parse({name: json.loads(json.dumps(getattr(options, name)))}) == options


def test_a_raw_brings_its_bad_channels_and_spans_and_goes_back_with_our_verdicts():
    data_uv = steady_uv(30)
    data_uv[2, 5000:5500] = 0
    raw = headset(data_uv).to_mne()
    raw.info["bads"] = ["O2"]
    raw.set_annotations(mne.Annotations([3], [2], ["BAD_talking"]))
    result = inion.analyze(raw, "alpha")
    assert (result.posterior.left_out, result.quality.rejected_segment_indices) == (["O2"], [3, 4, 20, 21])
    back = result.to_mne()
    assert back.info["bads"] == ["O2"]
    assert {(each["description"], each["onset"], each["duration"]) for each in back.annotations} >= {
        ("BAD_talking", 3, 2),
        ("BAD_flatline", 20, 2),
    }
    np.testing.assert_allclose(back.get_data(), raw.get_data(), atol=1e-12)


def test_a_result_is_short_to_print_and_gives_frames_plots_and_csv(tmp_path):
    write(headset(steady_uv(20)), tmp_path / "a.npz")
    result = inion.analyze(tmp_path / "a.npz", "load", out=tmp_path / "r", figure_format="svg")
    assert len(repr(result)) < 100 and len(pickle.dumps(result)) < 50_000
    frame = result.to_dataframe()
    assert frame["composite_score"].tolist() == [window.composite_score for window in result.windows]
    assert list(result.to_dataframe("channels")["name"]) == result.recording.channels
    result.to_csv(tmp_path / "w.csv")
    assert (tmp_path / "w.csv").read_bytes() == (tmp_path / "r/windows.csv").read_bytes()
    assert result.plot().axes[0].get_ylabel() == "Composite score"
    assert result.plot("spectra")._repr_png_().startswith(b"\x89PNG")
    assert b"<svg" in (tmp_path / "r/figures/load.svg").read_bytes()
    trace = json.loads((tmp_path / "r/agent_trace.json").read_bytes())
    assert trace["inputs"][0]["sha256"] == hashlib.sha256((tmp_path / "a.npz").read_bytes()).hexdigest()
    assert "1-45 Hz (Butterworth" in str(np.load(tmp_path / "r/clean_eeg_data.npz")["filter"])

    with pytest.raises(inion.InionError, match="loaded from a file"):
        load_result(tmp_path / "r").plot()
    write(replace(headset(steady_uv(20, 1))), tmp_path / "a.npz", overwrite=True)
    with pytest.raises(inion.InionError, match="changed"):
        result.to_mne()


def test_edits_that_were_pasted_from_a_page_are_read(tmp_path):
    (tmp_path / "a.edits.toml").write_text('version = "1"\nbad\xa0=\xa0["O1"]\n', "utf-8")
    assert read_edits(tmp_path / "a.edits.toml").bad == ("O1",)
