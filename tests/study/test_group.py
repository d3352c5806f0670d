import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats
from tests.signals import headset, steady_uv

import inion
from inion.cli import main
from inion.formats.registry import write
from inion.results.description import measure_label
from inion.study.group import GroupResult


def analyze(*arguments, workflow="conditions"):
    words = ["analyze", "--workflow", workflow, "--no-figures", *map(str, arguments)]
    words += ["--jobs", "1"] if Path(arguments[0]).is_dir() else []
    return CliRunner().invoke(main, words, catch_exceptions=False)


def put(path, gain=1.0, seed=0):
    write(headset(gain * steady_uv(12, seed)), path, overwrite=True)


def alpha(out):
    group = json.loads((out / "group.json").read_bytes())
    return group, next(each for each in group["contrasts"] if each["measure"] == "log_alpha_power")


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


GAINS = {"a": 0.5, "b": 0.6, "c": 0.8}
DIFFERENCES = 2 * np.log10(list(GAINS.values()))


@pytest.fixture
def folder(tmp_path):
    for seed, (person, gain) in enumerate(GAINS.items()):
        put(tmp_path / f"in/sub-{person}_task-rest.npz", 1, seed)
        put(tmp_path / f"in/sub-{person}_task-sums.npz", gain, seed)
    return tmp_path / "in"


def test_people_are_the_unit_however_many_runs_each_has_and_who_is_left_out_is_said(folder, tmp_path):
    for run in (2, 3):
        # The same powers, in samples that are no copy.
        data_uv = steady_uv(12) * np.where(np.arange(7) == run, -1, 1)[:, None]
        write(headset(GAINS["a"] * data_uv), folder / f"sub-a_task-Sums_run-{run}.npz")
    put(folder / "sub-d_task-rest.npz", seed=7)
    write(headset(steady_uv(12) * [[1], [1], [0], [0], [0], [1], [1]]), folder / "sub-d_task-sums.npz")
    put(folder / "pilot.npz", seed=8)
    said = analyze(folder, "--baseline", "REST", "--out", tmp_path / "out").output
    group, contrast = alpha(tmp_path / "out")
    assert (contrast["baseline"], contrast["people"], contrast["lower_count"]) == ("rest", 3, 3)
    assert contrast["interval_95"] == pytest.approx(stats.ttest_1samp(DIFFERENCES, 0).confidence_interval(), abs=0.005)
    assert contrast["effect_size"] == pytest.approx(DIFFERENCES.mean() / DIFFERENCES.std(ddof=1), abs=0.02)
    assert [(each["person"], each["file"]) for each in group["left_out"]] == [
        (None, "pilot.npz"),
        ("sub-d", "sub-d_task-sums.npz"),
        ("sub-d", None),
    ]
    assert "Repeat sub-d_task-sums.npz" in said and "sub-d: Left out of the contrast" in said
    rows = [row for row in table(tmp_path / "out/measures.csv") if row["measure"] == "log_alpha_power"]
    assert len([row for row in rows if row["person"] == "sub-b"]) == 2 * 5


def test_a_site_that_is_bad_in_one_of_a_persons_files_moves_no_contrast(folder, tmp_path):
    data_uv = steady_uv(12) * [[1], [1], [1], [1], [0.3], [1], [1]]
    write(headset(data_uv), folder / "sub-a_task-rest.npz", overwrite=True)
    write(headset(0.5 * data_uv * [[1], [1], [1], [1], [0], [1], [1]]), folder / "sub-a_task-sums.npz", overwrite=True)
    analyze(folder, "--out", tmp_path / "out")
    contrast = alpha(tmp_path / "out")[1]
    assert contrast["by_person"]["sub-a"] == pytest.approx(DIFFERENCES[0], abs=0.005)
    assert contrast["sites"] == ["PO3", "PO4", "Oz", "O2"]
    said = analyze(folder, "--sites", "O1,O2,Oz", "--out", tmp_path / "stated").output
    assert alpha(tmp_path / "stated")[1]["people"] == 2 and "sub-a_task-sums.npz: It lacks a good O1" in said


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("people.csv", "file,person,condition\n{rows}"),
        ("Design.CSV", "\ufeffWho did what;;\r\n;;\r\nFile name; Participant ID; Task\r\n{rows};;\r\n"),
        ("who.tsv", "FILE\tsubject\tCondition\tnotes\n\n{rows}"),
    ],
)
def test_a_table_can_say_whose_each_file_is(tmp_path, name, text):
    separator, rows = next(each for each in ";\t," if each in text), ""
    for seed, (person, gain) in enumerate(GAINS.items()):
        put(tmp_path / f"in/{seed}a.npz", 1, seed)
        put(tmp_path / f"in/day 2/{seed}b.npz", gain, seed)
        rows += (
            f"{seed}A{separator}{person}{separator}rest\nday 2\\{seed}b.npz{separator}{person.upper()}{separator}sums\n"
        )
    (tmp_path / "in" / name).write_bytes(text.format(rows=rows).encode())
    assert "6 analysed, 0 already done, 0 failed" in analyze(tmp_path / "in", "--out", tmp_path / "out").output
    assert alpha(tmp_path / "out")[1]["difference"] == pytest.approx(DIFFERENCES.mean(), abs=0.005)


def test_any_workflow_with_measures_gets_its_group_and_a_mistyped_baseline_is_named(folder, tmp_path):
    said = analyze(folder, "--baseline", "sums", "--out", tmp_path / "out", workflow="psd").output
    assert alpha(tmp_path / "out")[1]["difference"] == pytest.approx(-DIFFERENCES.mean(), abs=0.005)
    assert "not used" not in said
    assert (
        "They are rest and sums"
        in analyze(folder, "--baseline", "rset", "--out", tmp_path / "b", workflow="psd").output
    )
    refused = analyze(folder, "--baseline", "rset", "--out", tmp_path / "c")
    assert (
        refused.exit_code == 1 and "Nothing matches 'rset'. The names that exist are 'rest', 'sums'" in refused.output
    )


def test_the_finding_gives_the_ratio_and_how_many_people_went_each_way(folder, tmp_path):
    said = analyze(folder, "--out", tmp_path / "out").output
    ratio = np.prod(list(GAINS.values())) ** (2 / 3)
    assert f"{ratio:.2f} times the power. It is lower in 3 of them, and higher in 0." in said and "Warning" not in said
    for path in folder.glob("sub-[bc]*"):
        path.unlink()
    assert "An interval needs at least two people." in analyze(folder, "--out", tmp_path / "out").output
    assert measure_label("snr_db_at_7.5_hz") == "SNR (dB) at 7.5 Hz"
    assert measure_label("amplitude_uv_300_500ms") == "amplitude (µV) 300 to 500 ms"


def test_a_folder_that_names_nobody_is_told_how_to(tmp_path):
    for seed, name in enumerate(("a", "b")):
        put(tmp_path / f"in/{name}.npz", seed=seed)
    assert "nothing says whose each recording is" in analyze(tmp_path / "in", "--out", tmp_path / "out").output


def test_a_person_whose_files_share_no_site_is_named_as_left_out(folder, tmp_path):
    other_sites = ("Fz", "Cz", "C3", "C4", "P3", "P4", "Pz")
    write(replace(headset(steady_uv(12, 77)), channels=other_sites), folder / "sub-a_task-sums.npz", overwrite=True)
    said = analyze(folder, "--out", tmp_path / "out").output
    assert alpha(tmp_path / "out")[1]["people"] == 2
    assert "sub-a_task-sums.npz: It lacks a good PO3" in said and "sub-a: Left out of the contrast of sums" in said


def test_a_recording_that_now_fails_keeps_its_old_report_and_is_to_be_repeated(folder, tmp_path):
    out = tmp_path / "out"
    analyze(folder, "--out", out)
    (folder / "sub-c_task-sums.npz").write_bytes(b"damaged")
    analyze(folder, "--out", out)
    assert (out / "recordings/sub-c_task-sums.npz/report.html").exists() and alpha(out)[1]["people"] == 2
    page = (out / "index.html").read_text("utf-8")
    assert "sub-c_task-sums.npz could not be analysed" in page.partition("What to repeat")[2]
    assert "sub-c_task-sums.npz/report.html" not in page


def test_a_few_files_join_the_study_that_is_there_or_it_is_said_what_has_left_it(folder, tmp_path):
    out, two = tmp_path / "out", sorted(folder.glob("*rest*"))[:2]
    analyze(folder, "--out", out)
    assert "0 analysed, 6 already done" in analyze(*two, "--out", out).output
    (folder / "sub-c_task-rest.npz").unlink()
    assert "sub-c_task-rest.npz, because an earlier run of this study had them" in analyze(*two, "--out", out).output
    assert len(table(out / "summary.csv")) == 5


def test_a_new_file_of_edits_is_reason_to_analyse_again(folder, tmp_path):
    analyze(folder, "--out", tmp_path / "out")
    (folder / "sub-a_task-rest.edits.toml").write_text('bad = "O1"', "utf-8")
    assert "1 analysed, 5 already done" in analyze(folder, "--out", tmp_path / "out").output


def test_one_persons_files_are_pooled_and_not_a_study(folder, tmp_path):
    said = analyze(*sorted(folder.glob("sub-a*")), "--out", tmp_path / "out").output
    assert "Alpha power in sums is 0.25 times that in rest" in said and (tmp_path / "out/results.json").exists()


def test_the_first_version_of_group_json_opens(request):
    group = GroupResult.model_validate_json((request.config.rootpath / "tests/fixtures/group-v1.json").read_bytes())
    assert (group.group_version, group.contrasts[0].people) == (1, 3)


def test_mental_arithmetic_lowers_alpha_as_the_reference_found(recordings, tmp_path):
    analyze(recordings / "arithmetic", "--baseline", "rest", "--sites", "O1,O2", "--out", tmp_path)
    group, contrast = alpha(tmp_path)
    assert contrast["difference"] == pytest.approx(-0.299, abs=0.05) and contrast["interval_95"][1] < 0
    assert contrast["people"] + len({each["person"] for each in group["left_out"]}) == 27


def test_a_person_who_is_in_no_contrast_is_not_given_a_list_of_them(folder, tmp_path):
    for seed, person in enumerate(GAINS):
        put(folder / f"sub-{person}_task-words.npz", seed=20 + seed)
    put(folder / "sub-d_task-rest.npz", seed=7)
    assert "sub-d: Left out of every contrast: they lack" in analyze(folder, "--out", tmp_path / "out").output


def test_a_small_groups_figure_holds_its_whole_label(folder):
    figure = inion.analyze(folder, "conditions").plot()
    figure.draw_without_rendering()
    label = figure.axes[0].yaxis.label
    assert "O2" in label.get_text() and label.get_window_extent().y1 <= figure.bbox.y1
