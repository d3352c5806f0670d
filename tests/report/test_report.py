import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt
from scipy import signal
from tests.signals import headset, steady_uv, tone

import inion
from inion.cli import main
from inion.formats.registry import write
from inion.recording.model import Marker, Recording
from inion.report import folder
from inion.report.methods import methods as methods_of
from inion.report.sections import describe
from inion.workflows.stored import load_result

FIXTURES = Path(__file__).parent.parent / "fixtures"
HOSTILE = "<script>alert(1)</script> | ![x](http://example.invalid/x.png) **b**\n# h"


def session(seed=0):
    data_uv = steady_uv(20, seed)
    data_uv[:, 2600:2715] = np.nan
    return headset(data_uv, markers=(Marker(1, HOSTILE),))


def methods(result):
    return methods_of(result, describe(result))


def analyze(*arguments):
    return CliRunner().invoke(main, ["analyze", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize("workflow", ["quality", "psd", "alpha", "load", "compare"])
def test_each_workflow_writes_a_result_that_loads_and_a_report_that_has_its_figures(tmp_path, workflow):
    result = inion.analyze([session(), session(1)] if workflow == "compare" else session(), workflow, out=tmp_path)
    assert load_result(tmp_path) == result
    markdown, page = ((tmp_path / name).read_text("utf-8") for name in ("report.md", "report.html"))
    headings = [line for line in markdown.splitlines() if line.startswith("## ")]
    recordings = ["## The Rest recording", "## The Task recording"] if workflow == "compare" else ["## The recording"]
    measurements = [] if workflow == "quality" else ["## Measurements"]
    assert headings == ["## Quality", *measurements, "## Limits", *recordings, "## Methods"]
    assert "4,750 of 4,885 received samples" in markdown and "Synthetic data" in markdown
    figures = list((tmp_path / "figures").iterdir())
    assert len([each for each in figures if "traces" not in each.name]) == page.count("data:image/png") >= 4
    assert all(f"(figures/{figure.name})" in markdown for figure in figures)


def test_the_json_has_the_promised_fields_and_rejected_data_is_nan(tmp_path):
    inion.analyze(session(), "load", out=tmp_path, figures=False)
    result = json.loads((tmp_path / "results.json").read_bytes())
    assert result["recording"]["gaps"] == [{"start_sample": 2600, "sample_count": 115}]
    assert (result["schema_version"], result["quality"]["rejected_segment_indices"]) == (1, [10])
    assert (result["windows"][9]["valid"], result["windows"][9]["composite_score"]) == (False, None)
    clean = np.load(tmp_path / "clean_eeg_data.npz")
    assert np.flatnonzero(np.isnan(clean["data_uv"][3])).tolist() == list(range(2500, 2750))


def test_excluded_windows_are_blank_in_the_plot():
    line = inion.analyze(session(), "load").plot().axes[1].lines[-1]
    assert np.flatnonzero(np.isnan(line.get_ydata())).tolist() == [7, 8, 9, 10]


def test_marker_text_stays_text(tmp_path):
    inion.analyze(session(), out=tmp_path, figures=False)
    rendered = MarkdownIt("commonmark").enable("table").render((tmp_path / "report.md").read_text("utf-8"))
    for page in (rendered, (tmp_path / "report.html").read_text("utf-8")):
        assert "&lt;script&gt;alert(1)&lt;/script&gt; | ![x](http://example.invalid/x.png) **b**" in page
        assert "<script" not in page and "<img" not in page


@pytest.mark.parametrize("data_uv", [np.zeros((2, 500)), np.full((2, 500), np.nan), steady_uv(1, channels=2)])
def test_a_recording_with_nothing_to_show_still_gets_its_report(tmp_path, data_uv):
    inion.analyze(Recording(data_uv, (r"$\bad{$", "脳波"), 250.0), out=tmp_path)
    assert (tmp_path / "figures/quality_map.png").exists()


def test_the_bytes_are_the_same_from_any_folder_and_settings(tmp_path):
    outputs = []
    for at, place in enumerate([tmp_path / "a", tmp_path / "données 脳波"]):
        write(session(), place / "session.npz")
        (place / "matplotlibrc").write_text(f"font.size: {8 + 9 * at}\nsavefig.facecolor: {['red', 'blue'][at]}\n")
        command = [sys.executable, "-m", "inion", "analyze", "session.npz", "--workflow", "load", "--out", place / "r"]
        env = os.environ | {"PYTHONHASHSEED": str(at), "TZ": ["UTC", "Asia/Tokyo"][at], "INION_THREADS": str(at + 1)}
        env["PYTHONIOENCODING"] = ["utf-8", "cp437"][at]
        subprocess.run(command, cwd=place, env=env, check=True, capture_output=True)
        outputs.append({path.name: path.read_bytes() for path in (place / "r").rglob("*.*")})
    assert [name for name in outputs[0] if outputs[0][name] != outputs[1][name]] == ["agent_trace.json"]


def test_results_are_replaced_only_when_asked_and_leave_nothing_stale(tmp_path):
    write(session(), tmp_path / "a.npz")
    arguments = [tmp_path / "a.npz", "--out", tmp_path / "r", "--no-figures", "--workflow"]
    assert analyze(*arguments, "load").exit_code == 0
    (tmp_path / "r/notes.txt").write_text("mine")
    (tmp_path / "r/llm_interpretation.md").write_text("of the old result")
    refused = analyze(*arguments, "psd")
    assert (refused.exit_code, load_result(tmp_path / "r").workflow) == (1, "load")
    assert "--overwrite" in refused.output
    assert analyze(*arguments, "psd", "--overwrite").exit_code == 0
    assert (tmp_path / "r/notes.txt").exists() and not (tmp_path / "r/llm_interpretation.md").exists()


def test_several_files_are_a_study_of_just_those(tmp_path):
    for seed, name in enumerate(("a/1.npz", "b/1.npz", "b/2.npz")):
        write(session(seed), tmp_path / name)
    files = [tmp_path / "a/1.npz", tmp_path / "b/1.npz"]
    assert analyze(*files, "--workflow", "psd", "--no-figures", "--jobs", 1, "--out", tmp_path / "r").exit_code == 0
    rows = (tmp_path / "r/summary.csv").read_text("utf-8-sig").splitlines()
    assert [row.split(",")[0] for row in rows] == ["file", "a/1.npz", "b/1.npz"]


def test_running_out_of_memory_is_a_message(tmp_path, monkeypatch):
    monkeypatch.setattr("inion.quality.profile.read", lambda *_, **__: np.empty(2**59))
    refused = analyze("a.npz", "--workflow", "load", "--out", tmp_path)
    assert refused.exit_code == 1 and "not enough memory" in refused.output


def test_a_full_disk_leaves_the_earlier_result_whole(tmp_path, monkeypatch):
    inion.analyze(session(), "load", out=tmp_path, figures=False)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(folder, "write_clean_data", full)
    with pytest.raises(inion.InionError, match="No space left"):
        inion.analyze(session(1), "psd", out=tmp_path, figures=False, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("extra", [["compare"], ["load", "--window-s", "nan"], ["load", "--exclude-trials", "0"]])
def test_wrong_usage_exits_with_2(tmp_path, extra):
    assert analyze("a.txt", "--out", tmp_path, "--workflow", *extra).exit_code == 2


def test_the_first_results_schema_still_opens_and_a_newer_one_is_named(tmp_path):
    assert load_result(FIXTURES / "results-v1.json").posterior.valid_window_count == 5
    (tmp_path / "results.json").write_text('{"schema_version": 2}')
    with pytest.raises(inion.InionError, match="newer Inion"):
        load_result(tmp_path)


def test_a_file_that_another_program_holds_open_costs_no_part_of_the_earlier_result(tmp_path, monkeypatch):
    inion.analyze(session(), out=tmp_path, figures=False)
    before, move = {path.name: path.read_bytes() for path in tmp_path.iterdir()}, Path.replace

    def as_on_windows(path, target):
        if path == tmp_path / "report.html":
            raise PermissionError(errno.EACCES, "The file is being used by another process")
        return move(path, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    with pytest.raises(inion.InionError, match="another process"):
        inion.analyze(session(1), out=tmp_path, figures=False, overwrite=True)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_large_montage_gets_plain_numbers_and_its_worst_channels_first(tmp_path):
    data_uv = 12 * steady_uv(10, channels=40)
    data_uv[33, 500:1000] = 0
    recording = Recording(data_uv, tuple(f"E{at}" for at in range(40)), 250.0)
    inion.analyze(recording, "psd", out=tmp_path, figures=False)
    markdown = (tmp_path / "report.md").read_text("utf-8")
    assert "e+0" not in markdown
    assert [line.split()[1] for line in markdown.splitlines() if "| sound |" in line][:2] == ["E33", "E0"]
    assert markdown.count("| sound |") == 40


def test_one_cause_is_explained_once(tmp_path):
    data_uv = steady_uv(20)
    data_uv[:3, 1000:3500] += tone(30, 50, 10)
    data_uv[5] += tone(30, 50, 20)
    inion.analyze(headset(data_uv), out=tmp_path, figures=False)
    markdown = (tmp_path / "report.md").read_text("utf-8")
    assert (markdown.count("mains cables are near"), markdown.count("as above for mains noise")) == (1, 2)


def test_a_comparisons_methods_give_each_recordings_own_rate_and_limits():
    rest = headset(steady_uv(20))
    task = Recording(10 * steady_uv(20, rate_hz=500), rest.channels, 500.0)
    first, second = methods(inion.analyze([rest, task], "compare")).split("Task: ")
    assert "at 250 Hz" in first and "the headset's profile" in first
    assert "at 500 Hz" in second and "each channel's median" in second
    assert methods(inion.analyze([rest, rest], "compare")).count("Each second") == 1


def test_a_long_span_of_clean_data_is_filtered_as_if_in_one_piece(tmp_path, monkeypatch):
    monkeypatch.setattr("inion.report.clean_data._PIECE_SAMPLES", 9000)
    recording = headset(steady_uv(120) + 30_000)
    inion.analyze(recording, out=tmp_path, figures=False)
    expected_uv = signal.sosfiltfilt(signal.butter(4, (1, 45), "band", fs=250, output="sos"), recording.data_uv)
    np.testing.assert_allclose(np.load(tmp_path / "clean_eeg_data.npz")["data_uv"], expected_uv, atol=1e-5)
