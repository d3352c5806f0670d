"""One Plan is behind every way to start an analysis, and analysis.toml repeats it."""

import shutil
from dataclasses import dataclass, replace

import numpy as np
import pytest
from click.testing import CliRunner
from tests.signals import headset, steady_uv

import inion
from inion.analysis import cleaning
from inion.cli import main
from inion.formats.registry import write
from inion.recording.model import Marker, Recording

FLAGS = ["--condition", "shut=closed", "--condition", "open", "--baseline", "open", "--span", "1,9", "--keep", "Oz,6-7"]
FLAGS += ["--reject", "2-3", "--band", "alpha=7-12", "--reference", "average", "--no-figures", "--window-s", "2"]


def analyze(*arguments):
    return CliRunner().invoke(main, ["analyze", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def path(tmp_path):
    markers = tuple(Marker(10 * at, ["open", "closed"][at % 2]) for at in range(4))
    write(headset(steady_uv(40), markers=markers), tmp_path / "day/a b.npz")
    return tmp_path / "day/a b.npz"


def test_analysis_toml_repeats_its_run_after_the_folder_has_moved_and_takes_further_flags(path, tmp_path):
    assert analyze(path, "--workflow", "conditions", *FLAGS, "--out", path.parent / "r").exit_code == 0
    moved = path.parent.rename(tmp_path / "moved")
    assert str(tmp_path) not in (moved / "r/analysis.toml").read_text("utf-8")
    assert analyze(moved / "r/analysis.toml", "--out", moved / "again").exit_code == 0
    for name in ("results.json", "report.html", "analysis.toml"):
        assert (moved / "again" / name).read_bytes() == (moved / "r" / name).read_bytes()
    assert "--overwrite" in analyze(moved / "r/analysis.toml").output
    changed = inion.analyze(moved / "r/analysis.toml", sites="O1")
    assert (changed.sites, changed.settings.window_s, changed.conditions[1].name) == (["O1"], 2, "shut")


def test_a_mapping_and_a_recording_in_memory_have_plans_too(path, tmp_path):
    write(headset(steady_uv(20, 1)), tmp_path / "b.npz")
    first = inion.analyze({"x": path, "y": tmp_path / "b.npz"}, "conditions", out=tmp_path / "r", figures=False)
    assert inion.analyze(tmp_path / "r/analysis.toml") == first
    inion.analyze(inion.read(path), "psd", sites="O1", out=tmp_path / "m", figures=False)
    assert "names no files" in analyze(tmp_path / "m/analysis.toml", "--out", tmp_path / "n").output
    assert analyze(tmp_path / "m/analysis.toml", path, "--out", tmp_path / "n").exit_code == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('version = 2\nworkflow = "psd"', "newer Inion"),
        ('files = ["a.edf"]', "names no workflow"),
        ('workflow = "psd"\nfiles = ["a.edf"]\nstep = 3', "No workflow has an option 'step'"),
        ('workflow = "psd"\nfiles = "a.edf"\nfigures = "no"', "true or false"),
        ("workflow = psd", "A plan is TOML"),
    ],
)
def test_a_plan_that_cannot_be_run_is_explained(tmp_path, text, words):
    (tmp_path / "analysis.toml").write_text(text, "utf-8")
    done = analyze(tmp_path / "analysis.toml")
    assert done.exit_code == 1 and words in done.output


def test_what_cannot_apply_to_a_recording_in_memory_is_refused():
    with pytest.raises(inion.InionError, match="unit"):
        inion.analyze(headset(steady_uv(20)), "psd", unit="mV")


def test_only_the_published_profile_takes_a_rate_that_is_not_given(tmp_path):
    np.save(tmp_path / "a.npy", steady_uv(20, rate_hz=500))
    with pytest.raises(inion.InionError, match="--rate-hz"):
        inion.analyze(tmp_path / "a.npy", "psd")
    assert inion.analyze(tmp_path / "a.npy", "psd", profile="published").recording.rate_hz == 250


def test_all_that_was_given_and_not_used_is_listed(path):
    recording = replace(inion.read(path))
    wider = Recording(
        np.vstack([recording.data_uv, recording.data_uv[:1]]),
        (*recording.channels, "Fp1"),
        250.0,
        markers=recording.markers,
    )
    result = inion.analyze(wider, "alpha", span="1,2", between="age", baseline="session=pre")
    assert {(each.kind, each.names) for each in result.unused} == {
        ("option", ("--span",)),
        ("option", ("--between",)),
        ("option", ("--baseline",)),
        ("channel", ("Fp1",)),
        ("marker", ("open", "closed")),
    }
    assert inion.analyze(path, "conditions", baseline=["open", "session=pre"]).unused[0].names == ("--baseline",)


@dataclass(frozen=True)
class Halve:
    sentence = "The signal was halved."

    def apply(self, signal):
        return replace(signal, data_uv=signal.data_uv / 2)


def test_a_toy_cleaning_step_changes_every_estimate_and_words_itself(path, tmp_path, monkeypatch):
    before = inion.analyze(path, "psd").psd.total_power_uv2
    monkeypatch.setattr(cleaning, "STEPS", list(cleaning.STEPS))
    cleaning.register_step(lambda verdict: Halve())
    assert inion.analyze(path, "psd", out=tmp_path / "r", figures=False).psd.total_power_uv2 == pytest.approx(
        before / 4
    )
    assert "The signal was halved." in (tmp_path / "r/report.md").read_text("utf-8")


@pytest.mark.parametrize(
    "options", [{"reference": "average"}, {"filter": "2-30"}, {"sites": "O1,Oz", "reference": "CP5"}]
)
@pytest.mark.parametrize("workflow", ["psd", "erp"])
def test_cleaning_leaves_the_callers_samples_as_they_were(path, workflow, options):
    recording = inion.read(path)
    before = recording.data_uv.copy()
    inion.analyze(recording, workflow, **options)
    assert np.array_equal(recording.data_uv, before)


def test_the_first_version_of_a_plan_runs(path, request):
    plan = shutil.copy(request.config.rootpath / "tests/fixtures/analysis-v1.toml", path.parent)
    result = inion.analyze(plan)
    assert (result.sites, result.settings.window_s, result.contrasts[0].baseline) == (["O1", "O2"], 2, "closed")
