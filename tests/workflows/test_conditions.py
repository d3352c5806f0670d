import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from benchmarks.interval_coverage import coverage
from scipy import signal, stats
from tests.signals import headset, steady_uv

import inion
from inion.formats.registry import write
from inion.measures.drift import block_half_widths
from inion.measures.statistics import difference_half_width, mean_interval
from inion.recording.model import Marker


def session(texts, block_s=10, duration_s=0.0, strong=("closed",)):
    """The signal is doubled, so its power is four times as large, in the blocks whose text holds a strong word."""
    gains = [2 if any(word in text.lower() for word in strong) else 1 for text in texts]
    data_uv = steady_uv(block_s * len(texts)) * np.repeat(gains, block_s * 250) * 0.6
    return headset(data_uv, markers=tuple(Marker(at * block_s, text, duration_s) for at, text in enumerate(texts)))


def alpha(result):
    return next(each for each in result.contrasts if each.measure == "log_alpha_power")


def counts(result):
    return [(each.name, each.block_count, each.valid_window_count) for each in result.conditions]


def test_markers_match_whatever_their_case_and_spacing_and_the_contrast_is_the_true_one():
    result = inion.analyze(session(["Eyes open", "eyes closed", " EYES  OPEN", "EyesClosed"] * 2), "conditions")
    assert counts(result) == [("Eyes open", 4, 28), ("eyes closed", 4, 28)]
    contrast = alpha(result)
    assert (contrast.condition, contrast.baseline) == ("eyes closed", "Eyes open")
    assert 0 < contrast.interval_95[0] < np.log10(4) < contrast.interval_95[1]


def test_a_blocks_value_is_the_median_of_scipys_windows_that_lie_inside_it():
    recording = session(["open", "closed"], block_s=9)
    result = inion.analyze(recording, "conditions", sites="O1,O2")
    windows = np.stack([recording.data_uv[[4, 6], at : at + 1000] for at in range(2250, 3501, 250)])
    powers = np.trapezoid(signal.periodogram(windows, 250, "hann", detrend="linear")[1][..., 32:53], dx=0.25)
    assert result.blocks[1].measures["log_alpha_power"] == pytest.approx(np.median(np.log10(powers), axis=0).mean())
    assert alpha(result).interval_95 is None and "no_interval" in [notice.code for notice in result.notices]


@pytest.mark.parametrize(
    "condition",
    [["rest=open,EO", "shut=closed"], {"rest": ["open", "eo"], "shut": "closed"}],
)
def test_the_users_names_group_markers_and_only_those_end_a_block(condition):
    result = inion.analyze(
        session(["open", "closed", "blink in closed", "EO"]), "conditions", condition=condition, baseline="SHUT"
    )
    assert counts(result) == [("shut", 1, 17), ("rest", 2, 14)]
    assert [(each.kind, each.names) for each in result.unused] == [("marker", ("blink in closed",))]
    assert alpha(result).difference == pytest.approx(-np.log10(4), abs=0.2)


@pytest.mark.parametrize(
    ("duration_s", "span", "windows"), [(6, None, 3), (30, None, 7), (0, "2,8", 3), (0, (5, 40), 7)]
)
def test_no_window_straddles_two_blocks(duration_s, span, windows):
    result = inion.analyze(session(["open", "closed"] * 2, duration_s=duration_s), "conditions", span=span)
    assert result.blocks[0].window_count == windows
    assert all(
        before.end_sec <= after.start_sec for before, after in zip(result.blocks, result.blocks[1:], strict=False)
    )


def test_a_remark_among_blocks_with_durations_is_no_condition():
    recording = session(["open", "closed"] * 2, duration_s=10)
    result = inion.analyze(replace(recording, markers=(*recording.markers, Marker(13, "coughed"))), "conditions")
    assert counts(result) == [("open", 2, 14), ("closed", 2, 14)]


def test_whole_files_are_conditions_by_their_task_or_their_key_and_share_their_sites(tmp_path):
    rest, task = headset(steady_uv(20), markers=(Marker(0, "Recording starts"),)), headset(0.5 * steady_uv(20, 1))
    task.data_uv[4] = 0
    paths = [tmp_path / "sub-1_task-rest.npz", tmp_path / "sub-1_task-sums.npz"]
    write(rest, paths[0])
    write(task, paths[1])
    for result in (inion.analyze(paths, "conditions"), inion.analyze({"rest": rest, "sums": task}, "conditions")):
        assert counts(result) == [("rest", 1, 17), ("sums", 1, 17)]
        assert "O1" not in result.sites and alpha(result).difference == pytest.approx(np.log10(0.25), abs=0.15)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": "shut"}, "Nothing matches 'shut'.*'open', 'closed'"),
        ({"condition": "a=open,clsoed"}, "Nothing matches 'clsoed'.*'open', 'closed'"),
        ({"condition": ["open", "closed"], "baseline": "shut"}, "They are open and closed"),
        ({"within": "side"}, "no such column"),
        ({"condition": ["a=open", "b=OPEN"]}, "in two conditions"),
        ({"span": "0,2"}, "shorter than one 4 s window"),
        ({"span": "5,1"}, "two rising numbers"),
        ({"profile": "published"}, "cannot cut at markers"),
    ],
)
def test_a_design_that_cannot_work_is_explained(options, message):
    with pytest.raises(inion.InionError, match=message):
        inion.analyze(session(["open", "closed"]), "conditions", **options)


def test_plain_intervals_are_scipys():
    first, second = np.random.default_rng(0).normal(size=(2, 12)) * [[1], [3]]
    assert mean_interval(first) == pytest.approx(stats.ttest_1samp(first, 0).confidence_interval())
    low, high = stats.ttest_ind(first, second[:7], equal_var=False).confidence_interval()
    assert difference_half_width(first, second[:7]) == pytest.approx((high - low) / 2)


def test_blocks_that_are_whole_files_get_students_interval():
    values, is_task = np.random.default_rng(0).normal(size=6), np.arange(6) % 2 == 1
    half = block_half_widths(values[:, None], is_task, np.arange(6), np.full(6, 30.0), np.where(is_task, 1, -1) / 3)
    low, high = stats.ttest_ind(values[is_task], values[~is_task]).confidence_interval()
    assert half == pytest.approx([(high - low) / 2])


@pytest.mark.parametrize(("order", "most"), [("AB" * 6, 0.975), ("ABBA" * 3, 0.975), ("A" * 6 + "B" * 6, 0.995)])
def test_the_interval_over_drifting_blocks_keeps_its_promise_in_any_order(order, most):
    """When one condition comes first, a trend cannot be ruled out, and the interval errs on the wide side."""
    random, count = np.random.default_rng(0), len(order)
    drift = signal.lfilter([0.15], [1, -0.7], random.normal(size=(count + 20, 2000)), axis=0)[20:]
    values = drift + random.normal(0, 0.07, drift.shape)
    is_b = np.array(list(order)) == "B"
    weights = np.where(is_b, 2, -2) / count
    halves = block_half_widths(values, is_b, np.zeros(count), 20.0 * np.arange(count), weights)
    assert 0.93 <= np.mean(np.abs(weights @ values) <= halves) <= most


def test_the_coverage_benchmark_runs():
    assert coverage("conditions, ABBA twice", 10) >= 0.7


def test_a_mistyped_baseline_is_told_the_markers_that_it_could_have_meant(tmp_path):
    path = tmp_path / "sub-01_task-eyes.bdf"
    write(session(["open", "closed"] * 2, duration_s=10), path)
    with pytest.raises(inion.InionError, match=r"Nothing matches 'opne'.*'open', 'closed', 'eyes'"):
        inion.analyze(path, "conditions", baseline="opne")
    for baseline in ("open", "eyes"):
        assert inion.analyze(path, "conditions", baseline=baseline).conditions[0].name == baseline


@pytest.mark.parametrize("count", [400, 402, 5000])
def test_drift_is_allowed_for_over_any_number_of_blocks_in_little_memory(count):
    random = np.random.default_rng(count)
    values = np.cumsum(random.normal(0, 0.02, (count, 24)), axis=0) + random.normal(0, 0.1, (count, 24))
    is_b = np.arange(count) >= count / 2
    weights = np.where(is_b, 2, -2) / count
    tracemalloc.start()
    halves = block_half_widths(values, is_b, np.zeros(count), 4.0 * np.arange(count), weights)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.count_nonzero(np.abs(weights @ values) > halves) <= 4 and peak_bytes < 40e6


def test_a_protocols_blocks_are_not_relabelled_by_what_is_typed_and_a_pause_is_no_fault():
    recording = session(["open", "closed"] * 2, block_s=20, duration_s=20)
    blocks = [replace(marker, columns={"kind": "block"}) for marker in recording.markers]
    others = [Marker(25, "open"), Marker(45, "flash", 0.5), Marker(62, "BAD_pause", 12, {"kind": "pause"})]
    result = inion.analyze(replace(recording, markers=(*blocks, *others)), "conditions")
    assert counts(result) == [("open", 2, 34), ("closed", 2, 20)]
    assert (result.quality.grade, result.quality.retention_rate, result.quality.notices) == ("good", 1, [])


def test_no_window_crosses_a_break_and_a_break_makes_no_further_block():
    recording = replace(headset(steady_uv(20)), breaks=(2600,))
    result = inion.analyze(recording, "conditions")
    assert counts(result) == [("Recording", 1, 7 + 6)]
    assert not [row for row in result.windows if row.start_sec < 10.4 < row.start_sec + 4]


def test_a_contrast_of_sites_is_the_difference_of_their_powers():
    recording = session(["open", "closed"] * 3, strong=())
    recording.data_uv[4] *= np.tile(np.repeat([1, 2], 2500), 3)
    result = inion.analyze(recording, "conditions", site_contrast="o1-O2")
    assert alpha(result).interval_95[0] < np.log10(4) < alpha(result).interval_95[1]
    powers = {each.name: each.band_power_uv2["alpha"] for each in inion.analyze(recording, "psd").psd.channels}
    difference = next(
        row
        for row in inion.analyze(recording, "psd", site_contrast="O1-O2").site_differences()
        if "alpha" in row.measure
    )
    assert (difference.channel, difference.value) == ("O1-O2", pytest.approx(np.log10(powers["O1"] / powers["O2"])))


@pytest.mark.parametrize(
    ("name", "options", "difference"),
    [
        ("bv_blocks_one_sample_markers_a.vhdr", {}, 1.17),
        (
            "mind_monitor_blinks_end_blocks_a.csv",
            {"condition": ["a=/Marker/1", "b=/Marker/2"], "sites": "TP9,TP10"},
            1.12,
        ),
    ],
)
def test_blocks_as_other_programs_mark_them(recordings, name, options, difference):
    result = inion.analyze(recordings.parent / "inputs/open" / name, "conditions", **options)
    (alpha,) = [each for each in result.contrasts if each.measure == "log_alpha_power"]
    assert abs(alpha.difference) == pytest.approx(difference, abs=0.03)
