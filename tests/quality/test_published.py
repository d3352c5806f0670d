"""The published profile against the numbers that the NeuraDock Agent 2026.6.24 gives for the same files."""

import json

import numpy as np
import pytest

import inion

FILES = ["example_data_usb.txt", "open_closed_eye2.txt", "S01_rest_1.txt", "S01_task_1.txt", "S01_rest_2.txt"]


def close(value):
    return pytest.approx(value, rel=1e-6, abs=1e-8)


@pytest.fixture
def expected(recordings):
    return json.loads((recordings / "neuradock/expected.json").read_text())


@pytest.fixture
def run(recordings):
    return lambda workflow, *names: inion.analyze(
        [recordings / "neuradock" / name for name in names], workflow, profile="published"
    )


@pytest.mark.parametrize("name", [*FILES, "example_data_bluetooth.txt"])
def test_quality(run, expected, name):
    result, theirs = run("quality", name), expected["files"][name]["quality"]
    ours = result.quality
    assert result.recording.sample_count == expected["files"][name]["sample_count"]
    for field in set(theirs) & set(type(ours).model_fields):
        assert getattr(ours, field) == (close(theirs[field]) if field == "retention_rate" else theirs[field]), field
    assert len(ours.warnings) == theirs["warning_count"]
    assert [channel.issue_ratio for channel in ours.channels] == close(theirs["channel_issue_ratio"])
    assert [channel.neighbor_corr for channel in ours.channels] == close(theirs["neighbor_corr"])


@pytest.mark.parametrize("name", FILES)
def test_load(run, expected, name):
    result, theirs = run("load", name), expected["files"][name]["vcl"]
    assert "".join((window.label or "-")[0].upper() for window in result.windows) == theirs["labels"]
    for field in ("posterior_alpha_power", "alpha_peak_hz", "alpha_asymmetry_right_minus_left", "composite_score"):
        wanted = [
            None if label == "-" else close(value) for value, label in zip(theirs[field], theirs["labels"], strict=True)
        ]
        assert [getattr(window, field) for window in result.windows] == wanted, field
    ours = {"status": result.status, **result.posterior.model_dump(), **result.load.model_dump()}
    for field in ("status", "window_count", "valid_window_count", "excluded_window_count", "class_counts"):
        assert ours[field] == theirs[field], field
    for field in ("mean_alpha_peak_hz", "mean_asymmetry_right_minus_left", "low_max_score", "medium_max_score"):
        assert ours[field] == close(theirs[field]), field
    assert ours["normalization"] == {feature: close(values) for feature, values in theirs["normalization"].items()}


@pytest.mark.parametrize("name", FILES)
def test_alpha(run, expected, name):
    ours = run("alpha", name).alpha_dynamics
    for field, value in expected["files"][name]["alpha_dynamics"].items():
        assert getattr(ours, field) == close(value), field


def test_contrast(run, expected):
    theirs = expected["contrasts"][0]
    result = run("compare", theirs["rest"], theirs["task"])
    assert result.status == theirs["status"]
    for feature, ours in result.contrast.model_dump().items():
        assert {field: ours[field] for field in theirs[feature]} == close(theirs[feature])


@pytest.mark.parametrize("workflow", ["load", "alpha"])
def test_too_few_valid_windows_are_unusable(run, workflow):
    result = run(workflow, "example_data_bluetooth.txt")
    assert (result.quality.grade, result.posterior) == ("unusable", None)
    assert "fewer than 3 valid windows" in result.why_not_measured


def test_the_filtered_signal_is_theirs(recordings, expected, tmp_path):
    inion.analyze(recordings / "neuradock/S01_rest_1.txt", profile="published", out=tmp_path, figures=False)
    first = np.load(tmp_path / "clean_eeg_data.npz")["data_uv"][:, 0]
    assert first.tolist() == close(expected["files"]["S01_rest_1.txt"]["quality"]["first_filtered_sample"])
