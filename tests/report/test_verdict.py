"""The grade, the main cause, and whether a report says what is so."""

import re
from collections import Counter
from datetime import datetime

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.signals import headset, steady_uv, tone

import inion
from inion.cli import main, progress
from inion.figures.style import REJECTED
from inion.formats.registry import write
from inion.quality.checks import title_of
from inion.recording.model import Marker, Recording
from inion.recording.signal import HEADSET_CHANNELS


def report(tmp_path, files, workflow="quality", **options):
    inion.analyze(files, workflow, out=tmp_path / "r", figures=False, overwrite=True, **options)
    return (tmp_path / "r/report.md").read_text("utf-8")


def flat(seconds, rows=slice(None), length_s=40):
    data_uv = steady_uv(length_s)
    data_uv[rows, : seconds * 250] = 0
    return headset(data_uv)


@pytest.mark.parametrize(
    ("recording", "grade", "reason"),
    [
        (flat(2), "good", "95% of the signal is clean"),
        (flat(12), "usable", "Only 70% of the signal is clean, mostly because of flatline"),
        (flat(40, slice(4, 5)), "usable", "O1 is bad"),
        (flat(40, slice(0, 3)), "unusable", "CP5, CP6 and PO3 are bad"),
        (flat(40), "unusable", "Every channel"),
        (flat(0, length_s=3), "unusable", "too short"),
    ],
)
def test_the_grade_has_its_reason(recording, grade, reason):
    quality = inion.analyze(recording).quality
    assert quality.grade == grade and reason in quality.grade_reason


def test_the_grade_is_for_the_workflow_that_was_run():
    assert [inion.analyze(flat(40, slice(0, 2)), name).quality.grade for name in ("psd", "alpha")] == ["usable", "good"]
    data_uv = steady_uv(60)
    data_uv[2, 250:11_000].reshape(-1, 250)[::4] = 0
    assert inion.analyze(headset(data_uv)).quality.grade == "good"
    assert inion.analyze(headset(data_uv), "alpha", window_s=14).quality.grade == "unusable"


def test_the_grades_of_real_recordings_tell_the_clean_from_the_noisy(recordings):
    grades = {path.name: inion.analyze(path).quality.grade for path in recordings.glob("neuradock/*.txt")}
    assert [grades[f"S01_{name}.txt"] for name in ("rest_1", "rest_2", "task_1")] == ["good"] * 3
    assert grades["example_data_usb.txt"] == "usable"


FAULTS = [
    lambda x: 0 * x,
    lambda x: x + tone(15, 30),
    lambda x: x + tone(150, 3),
    lambda x: x + tone(30, 50),
    lambda x: x * np.nan,
]


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 6), st.sampled_from(FAULTS)), min_size=9, max_size=15))
def test_the_main_cause_is_the_one_that_cost_the_most_seconds(faults):
    data_uv = steady_uv(40)
    for second, (row, fault) in enumerate(faults):
        span = data_uv[row, second * 500 : second * 500 + 250]
        span[:] = fault(span)
    quality = inion.analyze(headset(data_uv)).quality
    cost = Counter(check for each in quality.rejections for check in {its[0] for its in each.reasons.values()})
    worst = {title_of(check) for check, seconds in cost.items() if seconds == max(cost.values())}
    finding = next(each.finding for each in quality.notices if each.code == "low_retention")
    assert re.search("mostly for (.*).", finding)[1] in worst
    assert re.search("because of (.*).", quality.grade_reason)[1] in worst


def test_lost_time_and_a_real_loose_electrode_are_named_as_the_main_cause(recordings):
    data_uv = steady_uv(60)
    data_uv[:, 2510:10_010] = np.nan
    data_uv[3, 500:750] += tone(150, 3)
    assert "lost samples" in inion.analyze(headset(data_uv)).quality.grade_reason
    assert "mostly for extreme amplitude" in " ".join(inion.analyze(recordings / "eegmmi/S003R01.edf").quality.warnings)


def test_each_bad_channel_is_in_a_notice_of_its_own_cause():
    data_uv = steady_uv(20)
    data_uv[0] = 0
    data_uv[[2, 4]] += tone(40, 30, 20)
    notices = [each for each in inion.analyze(headset(data_uv)).notices if each.code == "bad_channels"]
    assert [(each.channels, each.cause[:15]) for each in notices] == [
        (("CP5",), "the input is sh"),
        (("PO3", "O1"), "the neck or jaw"),
    ]


def test_a_comparison_blames_only_the_recording_that_has_the_bad_channel_and_speaks_on_one_scale(recordings, tmp_path):
    text = report(
        tmp_path, [recordings / "neuradock/S01_rest_1.txt", recordings / "neuradock/example_data_usb.txt"], "compare"
    )
    assert "Task: Bad channels, left out of every estimate: O2" in text and "Rest: Bad channels" not in text
    assert "Rest: S01_rest_1.txt" in text and "Task: example_data_usb.txt" in text
    assert "zero" not in text.partition("## Limits")[0]
    assert max(map(int, re.findall(r"muscle power over (?:\d+-)?(\d+) µV", text))) < 2000


def test_one_file_given_twice_is_noticed_and_totals_across_rates_are_true():
    rest = headset(steady_uv(20))
    assert "same_recording" in [each.code for each in inion.analyze([rest, rest], "compare").notices]
    data_uv = steady_uv(20, rate_hz=500)
    data_uv[:, :2500] = 0
    result = inion.analyze([rest, Recording(data_uv, rest.channels, 500.0)], "compare")
    assert (result.recording.duration_s, result.recording.sample_count) == (40, 15_000)
    assert result.quality.retention_rate == 35 / 40


def test_a_report_names_its_recording_and_opens_with_the_grade_and_the_finding(tmp_path):
    markers = (Marker(0, "open"), Marker(10, "closed"))
    recording = headset(steady_uv(20), started_at=datetime(2026, 3, 4, 9, 30), markers=markers)
    write(recording, tmp_path / "sub-07_task-eyes.npz")
    text = report(tmp_path, tmp_path / "sub-07_task-eyes.npz", "conditions")
    order = [
        "sub-07_task-eyes.npz",
        "Grade: good",
        "times that",
        "participant sub-07",
        "2026-03-04",
        "open and closed",
        "is no interval",
    ]
    assert [text.index(words) for words in order] == sorted(text.index(words) for words in order)


def test_a_long_report_holds_every_rejection_marker_and_channel_and_counts_them_in_words(tmp_path):
    data_uv = steady_uv(400.2, channels=20)
    data_uv[1, :100_000].reshape(-1, 250)[::4] = 0
    data_uv[1, -20:] = np.nan
    data_uv[:, 1300:1310] = np.nan
    markers = tuple(Marker(at, f"m{at}") for at in range(90))
    text = report(tmp_path, Recording(data_uv, tuple(f"E{at}" for at in range(20)), 250.0, markers=markers))
    page = (tmp_path / "r/report.html").read_text("utf-8")
    assert all(
        (each.count("flatline on E1"), each.count("m89"), each.count("E19")) == (100, 1, 2) for each in (text, page)
    )
    assert "| 400 | 0.2 | missing values on E1 |" in text and "in 1 gap." in text
    assert "(s)" not in text.replace(" (s)", "") and "Share of seconds failed" in text


def test_the_largest_band_is_given_with_its_share(tmp_path):
    assert re.search(r"has the largest share, [23]\d%", report(tmp_path, headset(steady_uv(20)), "psd"))


def test_an_hours_every_rejected_second_is_shaded_on_an_axis_in_hours(tmp_path):
    from matplotlib import colors, image

    data_uv = np.tile(steady_uv(60, channels=2), 60)
    for second in np.linspace(50, 3550, 21).astype(int):
        data_uv[0, second * 250 : second * 250 + 250] = 0
    result = inion.analyze(Recording(data_uv, ("O1", "O2"), 250.0, hardware="inion"), "alpha", out=tmp_path / "r")
    figure = result.plot("traces")
    pixels = image.imread(tmp_path / "r/figures/traces.png")[..., :3]
    shaded = (np.abs(pixels - colors.to_rgb(REJECTED)).max(axis=-1) < 0.03).sum(axis=0) > 20
    assert np.count_nonzero(np.diff(shaded.astype(int)) == 1) == 21
    assert figure.axes[0].get_xlabel() == "Time (h)" and len(result.plot().axes[0].lines[-1].get_xdata()) <= 160


def test_the_trials_of_a_batch_are_numbered_in_figures(tmp_path):
    np.save(tmp_path / "batch.npy", np.stack([steady_uv(6, seed) for seed in range(4)]))
    result = inion.analyze(tmp_path / "batch.npy", "load", exclude_trials="2", rate_hz=250, channels=HEADSET_CHANNELS)
    for name, panel in (("load", 1), ("traces", 0)):
        labels = result.plot(name).axes[panel].child_axes[0].get_xticklabels()
        assert [label.get_text() for label in labels] == ["1", "3", "4"]


def test_a_command_that_takes_long_says_what_it_is_doing(tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_S", 0)
    write(headset(steady_uv(20)), tmp_path / "a.npz")
    done = CliRunner().invoke(
        main, ["analyze", str(tmp_path / "a.npz"), "--workflow", "psd", "--out", str(tmp_path / "r")]
    )
    assert re.search(r"\w\.\.\. \d+ s", done.stderr) and done.stdout.startswith("Grade: good.")


def test_large_clean_eeg_under_the_headsets_limits_is_told_the_way_out(recordings):
    path = recordings / "eegmmi/S001R02.edf"
    result = inion.analyze(path, "psd", hardware="inion")
    assert result.quality.grade == "unusable"
    assert re.search(
        "Most channels are over the headset's limits.*--hardware unknown", " ".join(result.quality.warnings)
    )
    assert inion.analyze(path, "psd", hardware="unknown").quality.grade == "good"


def test_one_noisy_channel_does_not_put_the_headsets_limits_in_doubt():
    data_uv = steady_uv(20)
    data_uv[0] *= 30
    codes = [notice.code for notice in inion.analyze(headset(data_uv), "quality").notices]
    assert "bad_channels" in codes and "over_headset_limits" not in codes
