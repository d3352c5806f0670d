from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from tests.signals import headset, steady_uv, tone

import inion
from inion.measures.flicker import CLEAR_Z, flicker_scores, usable_harmonics
from inion.recording.model import Marker

STIMULI = {"left": 12.0, "right": 15.5}


def session(amplitude_uv, seed=0):
    names = ["left", "right", "rest"] * 6
    data_uv = steady_uv(5 * len(names), seed)
    for at, name in enumerate(names):
        if name in STIMULI:
            data_uv[4:, at * 1250 : at * 1250 + 1000] += tone(amplitude_uv, STIMULI[name], 4, phase=at)
    return headset(data_uv, markers=tuple(Marker(5 * at, name, 4) for at, name in enumerate(names)))


def test_a_response_is_detected_in_each_trial_and_a_trial_with_a_gap_counts_as_wrong():
    recording = session(2.5)
    recording.data_uv[:, 100:900] = np.nan
    result = inion.analyze(recording, "ssvep", stimulus=["LEFT=12", "right=15.5 Hz"])
    assert (result.trials[0].valid, result.trials[0].detected) == (False, None)
    summary = result.ssvep
    assert (summary.correct_count, summary.trial_count, summary.response) == (11, 12, "clear")
    assert summary.p_value == pytest.approx(stats.binomtest(11, 11, 0.5, alternative="greater").pvalue, rel=1e-5)
    assert sum(trial.clear for trial in result.trials if trial.condition == "rest") <= 1
    snr = summary.stimuli[1].harmonics[0]
    assert snr.snr_db_by_channel["Oz"] > 10 and abs(snr.snr_db_by_channel["PO3"]) < 4 and abs(snr.snr_elsewhere_db) < 3


def test_a_person_with_no_response_is_said_to_have_none():
    results = [inion.analyze(session(0, seed), "ssvep", stimulus=STIMULI) for seed in range(6)]
    assert sum(result.ssvep.responds for result in results) <= 1
    assert all("weak_response" in [notice.code for notice in result.notices] for result in results)


def test_a_lone_stimulus_is_detected_only_where_it_is_clear():
    trials = inion.analyze(session(2.5), "ssvep", stimulus={"left": 12}).trials
    assert [trial.detected for trial in trials] == ["left", None, None] * 6


def test_with_no_response_the_score_is_standard_normal_whatever_the_alpha_rhythm():
    pieces = np.split(steady_uv(1200, channels=5), 300, axis=1)
    scores = np.array([flicker_scores(piece, np.ones(1000, bool), 250, [15, 21]) for piece in pieces])
    assert abs(scores.mean()) < 0.5 and (scores > CLEAR_Z).mean() < 0.03


def test_a_harmonic_at_the_mains_or_at_another_stimulus_is_not_used():
    assert [usable_harmonics(hz, [10, 20, 30], 256) for hz in (10, 20, 30)] == [[1], [1, 2], [1]]


@pytest.mark.parametrize("hz", [20, 30, 40])
def test_a_strong_response_costs_no_channel_and_other_workflows_suspect_a_stimulus(recordings, hz):
    plain = inion.read(recordings / "neuradock/S01_rest_2.txt")
    wave_uv = 6 * np.sin(2 * np.pi * hz * np.arange(plain.data_uv.shape[1]) / 250)
    markers = tuple(Marker(at, f"{hz}Hz", 4) for at in range(0, 110, 5))
    recording = replace(plain, data_uv=plain.data_uv + wave_uv, markers=markers)
    result = inion.analyze(recording, "ssvep")
    assert result.quality.bad_channel_candidates == [] and result.quality.retention_rate > 0.93
    notice = next(each for each in inion.analyze(recording, "quality").notices if each.code == "narrow_line")
    assert f"{hz} Hz" in notice.finding and "stimulus" in notice.finding


@pytest.mark.parametrize(("fault_uv", "check"), [(tone(10, 33), "emg_or_high_frequency"), (tone(50, 60), "line_noise")])
def test_a_stimulus_excuses_no_other_tone_and_no_strong_mains(fault_uv, check):
    data_uv = steady_uv(20) + tone(6, 30, 20)
    data_uv[4, 2500:2750] += fault_uv
    quality = inion.analyze(headset(data_uv, markers=(Marker(0, "30 Hz", 20),)), "ssvep").quality
    assert [(each.segment_index, each.reasons["O1"][0]) for each in quality.rejections] == [(10, check)]


def test_broad_muscle_is_not_taken_for_a_stimulus():
    data_uv = steady_uv(40)
    data_uv[2, :2500] += np.random.default_rng(0).normal(0, 25, 2500)
    result = inion.analyze(headset(data_uv))
    assert len(result.quality.rejections) == 10 and "narrow_line" not in [each.code for each in result.notices]


def test_nine_peoples_trials_are_detected_and_the_one_who_barely_responds_is_named(recordings):
    options = {"sites": "PO3,PO4,O1,Oz,O2", "span": "1,5"}
    people = sorted({path.name[:6] for path in recordings.glob("ssvep/sub-*.edf")})
    found = {who: inion.analyze(sorted(recordings.glob(f"ssvep/{who}*")), "ssvep", **options).ssvep for who in people}
    assert sum(each.trial_count for each in found.values()) == 432
    assert sum(each.correct_count for each in found.values()) >= 0.83 * 432
    assert [who for who, each in found.items() if each.response != "clear"] == ["sub-02"]


def test_the_muse_trials_are_detected(recordings):
    files = sorted(recordings.glob("muse/ssvep_*"))
    result = inion.analyze(files, "ssvep", channels="Right AUX=POz", stimulus={"1": 30, "2": 20}, span=(0, 3))
    assert result.ssvep.trial_count - result.ssvep.correct_count <= 2


def test_markers_that_name_no_frequency_are_explained():
    with pytest.raises(inion.InionError, match="--stimulus left=13"):
        inion.analyze(session(1), "ssvep")


def test_a_strong_response_to_the_wrong_light_is_not_clear_and_nor_is_a_person_who_is_often_wrong():
    recording, other = session(2.5), {"left": "right", "right": "left", "rest": "rest"}
    markers = [replace(each, text=other[each.text]) if each.onset_s < 30 else each for each in recording.markers]
    result = inion.analyze(replace(recording, markers=markers), "ssvep", stimulus=STIMULI)
    flicker = [trial for trial in result.trials if trial.condition != "rest"]
    assert [trial.clear for trial in flicker] == [False] * 4 + [True] * 8
    assert result.ssvep.response == "weak"
