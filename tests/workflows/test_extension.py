"""A new workflow or quality check is written in one place and registered with one line."""

import csv
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from tests.signals import headset, steady_uv, tone

import inion
from inion.cli import main
from inion.formats.registry import write
from inion.quality import checks
from inion.quality.checks import Check, Limit, Threshold, register_check
from inion.quality.monitor import Monitor
from inion.recording.model import Block
from inion.workflows import PACKAGES, register_workflow
from inion.workflows.stored import load_result


@pytest.fixture
def peaks(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent / "toy_workflows")
    register_workflow("peaks")
    yield
    del PACKAGES["peaks"]


def analyze(*arguments):
    return CliRunner().invoke(main, ["analyze", *map(str, arguments)], catch_exceptions=False)


def test_a_toy_workflow_gets_its_flag_report_figure_and_study_column(peaks, tmp_path):
    recording = headset(steady_uv(12))
    write(recording, tmp_path / "study/sub-1.npz")
    tall = int((recording.data_uv > 15).sum())
    assert "--height-uv" in analyze("--help").output and "How many clean samples" in analyze("--help").output

    done = analyze(tmp_path / "study/sub-1.npz", "--workflow", "peaks", "--height-uv", 15, "--out", tmp_path / "one")
    assert f"{tall} samples are tall." in done.output
    assert "![The count.](figures/tall.png)" in (tmp_path / "one/report.md").read_text("utf-8")
    assert load_result(tmp_path / "one").peak_count == tall

    # The study's worker is another process, which has never heard of the workflow.
    analyze(tmp_path / "study", "--workflow", "peaks", "--height-uv", 15, "--no-figures", "--out", tmp_path / "all")
    with (tmp_path / "all/summary.csv").open(encoding="utf-8") as file:
        assert [row["peak_count"] for row in csv.DictReader(file)] == [str(tall)]


@pytest.fixture
def theta_check():
    theta = Threshold("theta", "theta power", "µV²", lambda seconds: seconds.band_uv2(4, 7), Limit(99, 6), Limit(99))
    register_check(Check("drowsy", "slow waves", "the wearer is dozing", "take a break", thresholds=(theta,)))
    yield
    checks.CHECKS.pop()
    del checks.BIT["drowsy"]


def test_a_toy_check_rejects_seconds_in_files_and_streams_and_words_itself(theta_check, tmp_path):
    data_uv = steady_uv(20)
    data_uv[3, 1250:2500] += tone(30, 5, 5)
    recording = headset(data_uv)
    result = inion.analyze(recording, out=tmp_path)
    assert result.quality.rejected_segment_indices == [5, 6, 7, 8, 9]
    assert "take a break" in result.quality.warnings[0]
    report = (tmp_path / "report.md").read_text("utf-8")
    assert "slow waves on PO4" in report and "theta power over 99 µV²" in report and ", limit 99" in report
    seconds = Monitor(recording.signal).push(Block(0, recording.data_uv, np.zeros(data_uv.shape, np.uint8)))
    assert [at for at, second in enumerate(seconds) if not second.kept] == [5, 6, 7, 8, 9]


def test_an_option_of_another_workflow_is_said_to_be_unused_and_an_unknown_one_is_refused():
    recording = headset(steady_uv(20))
    assert [(each.kind, each.names) for each in inion.analyze(recording, "psd", window_s=8).unused] == [
        ("option", ("--window-s",))
    ]
    assert inion.analyze(recording, "psd", window_s=8).quality.grade == "usable"
    assert inion.analyze(recording, "psd", window_s=4).status == "pass"
    with pytest.raises(inion.InionError, match="'windw_s'"):
        inion.analyze(recording, "psd", windw_s=8)
