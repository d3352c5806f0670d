from dataclasses import replace

import mne
import numpy as np
import pytest
from tests.signals import headset, steady_uv

import inion
from inion.analysis.fir import band_pass_taps
from inion.recording.model import Marker
from inion.recording.spans import gaps_in

MUSE = {"vep": ("POz", -21.1, 0.121), "p300": ("TP10", -5.4, 0.340)}


def session(delay_s=0.0, **fields):
    """Every third marker is a target, which a bump of 12 µV follows at O1 after 300 ms."""
    markers = tuple(Marker(2 + 1.5 * at, "standard" if at % 3 else "target") for at in range(1, 76))
    data_uv, times_s = steady_uv(120), np.arange(30_000) / 250
    for marker in markers[2::3]:
        data_uv[4] += 12 * np.exp(-0.5 * ((times_s - marker.onset_s - delay_s - 0.3) / 0.02) ** 2)
    return headset(data_uv, markers=markers, **fields)


def test_a_response_is_found_at_its_site_and_time_and_nowhere_else():
    result = inion.analyze(session(), "erp", amplitude_window="0.28-0.32")
    assert {name: each.trial_count for name, each in result.erp.conditions.items()} == {"standard": 50, "target": 25}
    (difference,) = result.erp.differences
    assert (difference.peak_channel, difference.peak_time_s) == ("O1", pytest.approx(0.3, abs=0.012))
    assert {span.channel for span in difference.significant_spans} == {"O1"}
    assert [each.channel for each in result.contrasts if each.interval_95[0] > 3] == ["O1"]


def test_no_epoch_spans_a_gap_a_fault_a_marked_span_or_an_end():
    recording = session()
    recording.data_uv[:, 1300:1310] = np.nan
    recording.data_uv[2, 5000:5250] = 0
    recording.data_uv[3, 7650:7700] += 400
    markers = (*recording.markers, Marker(41.3, "BAD_blink", 0.1), Marker(119.9, "standard"))
    result = inion.analyze(replace(recording, markers=markers, gaps=gaps_in(recording.data_uv)), "erp")
    assert {trial.onset_s: trial.reason for trial in result.trials if not trial.valid} == {
        5: "gap",
        20: "flatline",
        30.5: "peak_to_peak",
        41: "marked_bad",
        119.9: "edge",
    }
    assert np.isfinite(result.erp.conditions["standard"].mean_uv["PO3"]).all()


def test_the_measured_delay_of_the_markers_is_used_and_its_absence_is_said(tmp_path):
    def peak_s(recording, **options):
        return inion.analyze(recording, "erp", **options).erp.differences[0].peak_time_s

    assert peak_s(session(0.06), out=tmp_path, figures=False) == pytest.approx(0.36, abs=0.012)
    assert "were not measured" in (tmp_path / "report.md").read_text("utf-8")
    assert peak_s(session(0.06, marker_delay_s=0.06, marker_jitter_s=0.002)) == pytest.approx(0.3, abs=0.012)
    assert peak_s(session(0.06), marker_delay_ms=60) == pytest.approx(0.3, abs=0.012)


def test_a_site_that_would_cost_most_trials_is_left_out_unless_it_is_kept():
    recording = session()
    recording.data_uv[0, :20_000] *= 12
    assert "CP5" not in inion.analyze(recording, "erp").erp.sites
    assert sum(trial.valid for trial in inion.analyze(recording, "erp", keep="CP5").trials) < 30


@pytest.mark.parametrize(("band_hz", "rate_hz"), [((1, 20), 256), ((0.1, 30), 500), ((4, 40), 160)])
def test_the_filter_responds_as_mnes(band_hz, rate_hz):
    ours, theirs = band_pass_taps(band_hz, rate_hz), mne.filter.create_filter(None, rate_hz, *band_hz, verbose="error")
    np.testing.assert_allclose(*(np.abs(np.fft.rfft(taps, 1 << 16)) for taps in (ours, theirs)), atol=0.01)


def muse(recordings, kind):
    return [
        inion.read(path, channels="Right AUX=POz" if kind == "vep" else None)
        for path in sorted(recordings.glob(f"muse/{kind}_*"))
    ]


@pytest.mark.parametrize("kind", MUSE)
def test_the_difference_is_mnes_on_the_same_trials_and_is_significant(recordings, kind):
    runs = muse(recordings, kind)
    result = inion.analyze(runs, "erp", condition=["1", "2"])
    epochs = {"1": [], "2": []}
    for name, run in zip(result.recordings, runs, strict=True):
        info = mne.create_info(list(run.channels), 256, "eeg")
        raw = mne.io.RawArray(run.data_uv.copy(), info, verbose="error").filter(1, 20, verbose="error")
        for condition, found in epochs.items():
            kept = [
                each for each in result.trials if each.valid and (each.recording, each.condition) == (name, condition)
            ]
            events = np.array([[round(trial.onset_s * run.rate_hz), 0, 1] for trial in kept])
            found.extend(mne.Epochs(raw, events, 1, -0.1, 0.8, preload=True, verbose="error").get_data())
    (difference,) = result.erp.differences
    expected_uv = np.mean(epochs["2"], axis=0) - np.mean(epochs["1"], axis=0)
    errors_uv = dict(
        zip(result.erp.sites, np.abs(list(difference.mean_uv.values()) - expected_uv).max(axis=1), strict=True)
    )
    # AF8 saturates for a moment in p300_2. MNE's filter rings with that into the trials beside it, and ours does not.
    assert errors_uv.pop("AF8") < 0.2 and max(errors_uv.values()) < 0.01
    site, size_uv, time_s = MUSE[kind]
    assert difference.significant and min(difference.mean_uv[site]) == pytest.approx(size_uv, abs=0.2)
    assert result.erp.times_s[np.argmin(difference.mean_uv[site])] == pytest.approx(time_s, abs=0.005)


def test_shuffled_labels_are_seldom_significant(recordings):
    run, random, found = muse(recordings, "vep")[0].pick(["TP10", "POz"]), np.random.default_rng(0), []
    for _ in range(60):
        texts = random.permutation([marker.text for marker in run.markers]).tolist()
        markers = tuple(Marker(marker.onset_s, text) for marker, text in zip(run.markers, texts, strict=True))
        found.append(
            inion.analyze(replace(run, markers=markers), "erp", condition=["1", "2"]).erp.differences[0].p_value
        )
    assert np.mean(np.array(found) <= 0.05) <= 0.12 and 0.35 < np.mean(found) < 0.65


def evoked(seed=0, **fields):
    """Every third trial is a target, with a response of 8 µV at 400 ms. Its side alternates."""
    data_uv, markers = steady_uv(130, seed), []
    for at in range(120):
        columns = {"side": ["left", "right"][at % 2], "response_time": f"{0.2 + at / 400:.3f}"}
        markers.append(Marker(2 + at, "standard" if at % 3 else "target", columns=columns))
        data_uv[:, (2 + at) * 250 + 75 : (2 + at) * 250 + 125] += 0 if at % 3 else 8 * np.hanning(50)
    return headset(data_uv, markers=tuple(markers), **fields)


def test_a_site_that_is_left_out_for_its_swings_is_left_out_of_the_reference_too(recordings):
    files = sorted(recordings.glob("muse/p300_*.csv"))
    raws = [inion.read(path) for path in files]
    swings_uv = [np.outer([0, 0, 0, 200], np.sin(np.arange(raw.data_uv.shape[1]) / 13)) for raw in raws]
    for given, options in (
        (files, {}),
        ([replace(raw, data_uv=raw.data_uv + each) for raw, each in zip(raws, swings_uv, strict=True)], {}),
    ):
        result = inion.analyze(given, "erp", reference="average", **options)
        left_out = [name for notice in result.notices if notice.code == "sites_left_out" for name in notice.channels]
        assert result.erp == inion.analyze(given, "erp", reference="average", bad=left_out).erp
        assert np.abs(np.sum(list(result.erp.differences[0].mean_uv.values()), axis=0)).max() < 1e-4
    assert left_out == ["TP10"]


def test_the_limit_follows_the_persons_epochs_and_spares_a_rare_large_response():
    small, large = evoked(), evoked(hardware="unknown")
    large.data_uv[:] *= 5
    for recording, scale in ((small, 1), (large, 5)):
        recording.data_uv[3, 10 * 250 + 50 : 10 * 250 + 150] += scale * 90 * np.hanning(100)
        assert [trial.onset_s for trial in inion.analyze(recording, "erp").trials if not trial.valid] == [10]
    assert inion.analyze(large, "erp", peak_to_peak_uv=100).quality.grade == "unusable"


def test_columns_of_the_events_pick_and_split_conditions_and_reach_the_table_of_trials():
    result = inion.analyze(evoked(), "erp", within=["trial_type", "Side"], baseline="standard", sites="O1,O2")
    assert {name: each.trial_count for name, each in result.erp.conditions.items()} == {
        "standard/left": 40,
        "standard/right": 40,
        "target/left": 20,
        "target/right": 20,
    }
    trials = result.to_dataframe("trials").query("condition == 'target/left'")
    amplitude = next(
        each
        for each in result.erp.amplitudes
        if (each.condition, each.channel) == ("target/left", "O1") and "300" in each.measure
    )
    assert trials["amplitude_uv_300_500ms[O1]"].mean() == pytest.approx(amplitude.mean_uv, abs=1e-3)
    assert list(trials["response_time"][:2]) == ["0.200", "0.215"]
    picked = inion.analyze(evoked(), "erp", condition=["fast=target&response_time<0.35", "other=standard&side=LEFT"])
    assert [each.trial_count for each in picked.erp.conditions.values()] == [20, 40]


def test_no_epoch_or_filter_crosses_a_break_or_a_gap_and_a_protocols_bad_trial_is_rejected():
    plain = evoked(breaks=(12_600,))
    jumped = replace(plain, data_uv=plain.data_uv + 5000 * (np.arange(plain.data_uv.shape[1]) >= 12_600))
    results = [inion.analyze(recording, "erp") for recording in (plain, jumped)]
    assert [(trial.onset_s, trial.reason) for trial in results[1].trials if not trial.valid] == [(50, "break")]
    np.testing.assert_allclose(*(result.erp.conditions["target"].mean_uv["O1"] for result in results), atol=1e-4)
    markers = [replace(marker, columns={"kind": "trial"}) for marker in plain.markers]
    markers[3] = replace(markers[3], columns={"kind": "trial", "bad": "a dropped frame"})
    result = inion.analyze(replace(plain, breaks=(), markers=(*markers, Marker(7.5, "typed"))), "erp")
    assert list(result.erp.conditions) == ["target", "standard"] and result.trials[3].reason == "a dropped frame"


def test_a_peak_is_found_at_its_latency():
    peaks = inion.analyze(evoked(), "erp", baseline="standard", amplitude_window="0.2-0.6").erp.peaks
    latencies_s = [peak.latency_s for peak in peaks if peak.wave == "target − standard"]
    assert len(latencies_s) == 7 and np.median(latencies_s) == pytest.approx(0.4, abs=0.03)


def test_real_data_survives_the_default_limit(recordings):
    motor = inion.analyze(recordings / "motor", "erp", sites="O1,O2", condition=["left", "right"], pool="task")
    assert motor.to_dataframe("trials")["valid"].mean() >= 0.8
    cueing = inion.analyze(recordings / "cueing", "erp", sites="TP9,TP10").to_dataframe("trials")
    errors_uv = cueing.query("valid").groupby("person")["amplitude_uv_300_500ms"].sem()
    assert cueing["valid"].mean() >= 0.7 and errors_uv.reindex(set(cueing["person"])).fillna(np.inf).median() <= 0.65


@pytest.mark.parametrize("name", ["bv_paused_new_segment_a.vhdr", "biosemi_paused_bit16.bdf"])
def test_the_trial_in_which_another_recorder_was_paused_is_rejected(recordings, name):
    trials = inion.analyze(recordings.parent / "inputs/open" / name, "erp").trials
    reasons = {round(trial.onset_s, 2): trial.reason for trial in trials}
    assert reasons[20.75] in ("gap", "break") and reasons[18.25] is None


def test_a_lone_condition_opens_with_its_largest_peak(tmp_path):
    inion.analyze(session(), "erp", condition="target", amplitude_window="0.2-0.4", figures=False, out=tmp_path)
    assert "The response to target has its largest peak at O1" in (tmp_path / "report.md").read_text("utf-8")
