from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter, resample_poly
from scipy.stats import binomtest

from inion.audit import eegmmi
from inion.audit.intervals import wilson
from inion.audit.simulation import request
from inion.audit.wearer import Wearer
from inion.errors import InionError
from inion.routing import conformal
from inion.routing.calibration import Calibration, load_calibration
from inion.routing.fitting import expectations, from_recordings
from inion.routing.windows import RecordedSamples, closure_score
from inion.virtual.synthetic import synthetic


@pytest.mark.parametrize(("count", "alpha", "exact"), [(199, 0.005, 1 / 200), (245, 0.005, 1 / 246), (19, 0.1, 0.1)])
def test_the_conformal_bound_holds_in_simulation(count, alpha, exact):
    # A uniform score exceeds a threshold t with chance 1 − t.
    draws = np.random.default_rng(0).random((4000, count)).tolist()
    assert np.mean([1 - conformal.threshold(scores, alpha) for scores in draws]) == pytest.approx(exact, rel=0.05)


@pytest.mark.parametrize("memory", [0, 0.5])
@pytest.mark.parametrize(("alpha", "count"), [(0.005, 199), (0.1, 30)])
def test_the_two_step_verdict_keeps_within_alpha_though_its_calibration_means_overlap(alpha, count, memory):
    """On the shortest calibration, with skewed scores that may depend on the one before."""
    generator, accepted = np.random.default_rng(0), []
    for _ in range(300):
        scores = lfilter([1], [1, -memory], generator.gamma(4, size=20 + count + 1000))[20:].tolist()
        calibration = Calibration(person="p", hardware="inion", alpha=alpha, open_scores=[scores[:count]])
        for at in range(count, count + 990, 10):
            before, *held, after = scores[at : at + 4 + at // 10 % 7]
            accepted.append(calibration.two_step_verdict([before], held, held, after) == "confirmed")
    assert 0 < np.mean(accepted) <= alpha


def test_too_few_windows_accept_nothing_and_say_how_much_more():
    assert conformal.threshold(list(range(198)), 0.005) is None
    with pytest.raises(InionError, match=r"199 .* are 10\. Record at least 378 s more"):
        from_recordings([("a", synthetic(20, seed=1))], [], 0.005, "p")


def test_a_recording_given_twice_is_refused():
    with pytest.raises(InionError, match="same samples"):
        from_recordings([("a", synthetic(20)), ("b", synthetic(20))], [], 0.1, "p")


def test_a_wearer_whose_alpha_does_not_rise_is_told():
    found = from_recordings([("a", synthetic(100, seed=1))], [("b", synthetic(40, seed=2))], 0.05, "p")
    assert "does not work" in " ".join(expectations(found))


def test_the_bound_over_all_tries_is_never_above_one():
    assert "and 1 over 3 tries" in expectations(from_recordings([("a", synthetic(20, seed=1))], [], 0.5, "p"))[0]


def test_the_score_survives_resampling_so_a_file_fits_its_replay():
    slow = resample_poly(synthetic(2).data_uv, 16, 25, axis=1)
    assert closure_score(resample_poly(slow, 25, 16, axis=1), 250) == pytest.approx(closure_score(slow, 160), abs=0.01)


def test_an_electrode_that_is_loose_all_along_passes_no_window_on_unknown_hardware():
    sound = replace(synthetic(30), hardware="unknown")
    data_uv = sound.data_uv.copy()
    data_uv[3] += np.cumsum(np.random.default_rng(0).normal(0, 20, data_uv.shape[1]))
    assert any(window.is_clean for window in RecordedSamples(sound).windows())
    assert all("PO4" in window.faults for window in RecordedSamples(replace(sound, data_uv=data_uv)).windows())


def test_the_score_is_a_log_power():
    data_uv = synthetic(2).data_uv
    assert closure_score(2 * data_uv, 250) == pytest.approx(closure_score(data_uv, 250) + np.log(4), abs=0.01)


@pytest.mark.parametrize(("count", "total"), [(0, 215), (7, 30), (12, 12)])
def test_wilson_intervals_are_scipys(count, total):
    assert wilson(count, total) == pytest.approx(
        tuple(binomtest(count, total).proportion_ci(method="wilson")), abs=1e-6
    )


def test_each_version_opens_and_a_newer_one_says_so(tmp_path):
    first, second = (
        load_calibration(Path(__file__).parents[1] / "fixtures" / f"calibration-v{n}.json") for n in (1, 2)
    )
    # As the release gives them.
    assert (first.identity, first.threshold) == ("4a96043f90c99d0c", pytest.approx(1.3129679))
    assert first.band_hz == (8, 13) and second.signature is not None and second.threshold is not None
    (tmp_path / "new.json").write_text('{"inion_calibration_version": 3}')
    with pytest.raises(InionError, match="Update Inion"):
        load_calibration(tmp_path / "new.json")


@pytest.fixture(scope="module")
def wearers(recordings):
    return {
        person: Wearer(person, {run: eegmmi.load(runs[run]) for run in (2, 3, 4, 7, 8, 11, 12)})
        for person, runs in eegmmi.find(recordings / "eegmmi").items()
    }


def test_the_whole_gates_utility_and_false_accepts_on_real_people(wearers):
    counts = [wearer.counts(alphas=(0.005, 0.1)) for wearer in wearers.values()]
    for alpha, least in ((0.005, 0.6), (0.1, 0.75)):
        assert np.mean([np.divide(*each[alpha]["cued_closed"]) for each in counts]) >= least
        assert all(wilson(*each[alpha]["cued_open"])[0] <= alpha for each in counts)


@pytest.mark.parametrize("person", ["S002", "S003"])
def test_a_real_person_is_refused_on_anothers_calibration(wearers, person):
    calibration = wearers["S005"].calibration_without(3, 0.005)
    reasons = [request(reply, calibration).reason for reply in wearers[person].ignoring(3)]
    assert "confirmed" not in reasons and reasons.count("misfit") > 0.75 * len(reasons)
