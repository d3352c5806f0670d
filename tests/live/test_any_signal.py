"""Signals unlike the headset's, from a source that is registered here, go everywhere that the headset's goes."""

from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect
from tests.live.rig import live, picture, status_when, until
from tests.live.toy import SIGNALS, TOY, toy_uv

import inion
from inion.cli import main
from inion.sources.table import SOURCES
from inion.workflows import PACKAGES

NAMES = ["3x500", "16x125"]
WITH_TOY = ("-m", "tests.live.toy")


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    # A command that is first imported while the toy is registered would keep its flag.
    for name in ("record", "live", "gate"):
        main.get_command(None, name)
    SOURCES.append(TOY)
    yield
    SOURCES.remove(TOY)


def test_one_line_gives_a_source_its_flag_in_every_command_and_its_keyword():
    for command in (["record"], ["live"], ["gate", "run"]):
        assert "--toy" in CliRunner().invoke(main, [*command, "--help"]).output
    with inion.stream(toy="3x500", fast=True, duration_s=3) as stream:
        blocks = list(stream)
    assert blocks[-1].end_sample == 1500 and blocks[0].signal == SIGNALS["3x500"]
    assert (blocks[0].channels, blocks[0].rate_hz, blocks[0].hardware) == (("O1", "Cz", "O2"), 500, "unknown")
    with pytest.raises(TypeError, match="toi"):
        inion.stream(toi="3x500")


@pytest.mark.parametrize("name", NAMES)
def test_it_is_recorded_value_for_value_and_every_workflow_has_its_times(name, tmp_path):
    path, rate_hz = tmp_path / "a.inion", SIGNALS[name].rate_hz
    said = CliRunner().invoke(main, ["record", str(path), "--toy", name, "--fast", "--duration", "80"]).output
    recording = inion.read(path)
    assert f"{80 * rate_hz:,.0f} samples over 80.0 s" in said and recording.signal == SIGNALS[name]
    np.testing.assert_array_equal(recording.data_uv, toy_uv(name)[:, : int(80 * rate_hz)])
    assert [(marker.onset_s, marker.text) for marker in recording.markers] == [
        (0, "a"),
        (20, "b"),
        (40, "a"),
        (60, "b"),
    ]
    needs = {"ssvep": {"stimulus": ["a=12", "b=15"]}}
    results = {
        workflow: inion.analyze([path] * (2 if workflow == "compare" else 1), workflow, **needs.get(workflow, {}))
        for workflow in PACKAGES
        if workflow != "cvep"  # No code flashed here.
    }
    for workflow, result in results.items():
        assert result.recording.duration_s == (160 if workflow == "compare" else 80)
    assert results["load"].windows[-1].start_sec == 76
    # The toy's alpha peak is at 10.5 Hz.
    assert np.median([window.alpha_peak_hz or 0 for window in results["alpha"].windows]) == pytest.approx(10.5, abs=0.5)


@pytest.mark.parametrize("name", NAMES)
def test_live_its_markers_and_lsl_have_the_right_times(name, tmp_path, pylsl):
    signal, expected_uv = SIGNALS[name], toy_uv(name)
    with live(tmp_path, "--toy", name, "--lsl", "--record", "a.inion", launcher=WITH_TOY) as client:
        about = client.get("/api/health").json()
        assert (about["sampling_rate_hz"], about["channels"]) == (signal.rate_hz, list(signal.channels))
        inlet = pylsl.StreamInlet(pylsl.resolve_byprop("name", "Inion", timeout=30)[0])
        info = inlet.info(30)
        assert (info.nominal_srate(), info.get_channel_labels()) == (signal.rate_hz, list(signal.channels))
        samples, stamps = inlet.pull_chunk(30, int(signal.rate_hz))
        status = status_when(client, lambda status: (status["current"] or {}).get("posterior_alpha_power"))
        assert status["current"]["time_sec"] == status["current"]["sample_index"] / signal.rate_hz
        started_s = inion.read(tmp_path / "a.inion").started_at.timestamp()
        client.post("/api/markers", json={"text": "at 2.5", "at_unix_s": started_s + 2.5, "duration_s": 0.75})
    recording = inion.read(tmp_path / "a.inion")
    np.testing.assert_array_equal(
        recording.data_uv[:, : recording.sample_count], expected_uv[:, : recording.sample_count]
    )
    (marker,) = recording.markers
    assert (marker.onset_s, marker.duration_s) == (pytest.approx(2.5, abs=2 / signal.rate_hz), 0.75)
    first = int(np.flatnonzero((samples[0] == expected_uv.T).all(axis=1))[0])
    np.testing.assert_array_equal(np.transpose(samples), expected_uv[:, first : first + len(samples)])
    assert np.diff(stamps) == pytest.approx(1 / signal.rate_hz, abs=1e-3)


@pytest.mark.parametrize(("name", "sensors"), [("16x125", "#head g"), ("unnamed", "#unplaced li")])
def test_the_page_shows_every_channel_with_or_without_a_site(name, sensors, page, tmp_path):
    with live(tmp_path, "--toy", name, launcher=WITH_TOY) as client:
        page.goto(client.link)
        expect(page.locator(f"{sensors}.pass")).to_have_count(len(SIGNALS[name].channels))
        if name == "unnamed":
            page.select_option("#rows", label="E25 to E40")
            until(lambda: "posterior" in page.text_content("#withheld"))
        picture(page, name)
