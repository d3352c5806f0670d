import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import resample_poly
from tests.routing.rig import Chair

from inion.errors import InionError
from inion.routing.calibration import load_calibration
from inion.routing.closure import closure_score
from inion.routing.fitting import budget_risk, expectations, from_recordings, virtual_calibration
from inion.routing.guided import WearerSitting
from inion.routing.windows import RecordedSamples
from inion.virtual.synthetic import synthetic

FIXTURES = Path(__file__).parents[1] / "fixtures"


def guide(chair, kind):
    def flash(codes):
        times_s = (chair.now_s() + np.arange(codes.shape[1]) / 60).tolist()
        chair.wearer.see_frames(times_s, codes[0].tolist())
        return times_s

    sitting = WearerSitting(iter(chair.block, None), 0.005, str)
    if kind == "code":
        return sitting.calibration("p", None, None, sitting.codes(str, flash))
    return sitting.calibration(
        "p", None, sitting.eyes(lambda closed: chair.wearer.hear_eyes_cue(chair.now_s(), closed)), None
    )


@pytest.mark.parametrize("kind", ["code", "eyes"])
def test_a_guided_calibration_takes_about_a_minute_is_stored_and_then_confirms(seat, tmp_path, kind, monkeypatch):
    monkeypatch.setattr("secrets.token_bytes", np.random.default_rng(0).bytes)
    chair = seat(kind=kind)
    guide(chair, kind).save(tmp_path / "c.json")
    assert 55 < chair.now_s() < 80
    chair.gate.machine.calibration = calibration = load_calibration(tmp_path / "c.json")
    assert "trial answers were understood" in expectations(calibration)[1] and len(expectations(calibration)) == 2
    chair.gate.request("note")
    assert chair.reasons() == ["confirmed"]


@pytest.mark.parametrize("kind", ["code", "eyes"])
def test_a_wearer_who_does_not_respond_is_told(kind):
    assert "does not work" in expectations(guide(Chair("away"), kind))[-1]


@pytest.mark.parametrize("kind", ["code", "eyes"])
def test_a_calibration_on_a_loose_electrode_is_given_up_and_names_it(kind):
    chair = Chair()
    chair.spoil = lambda block: replace(block, data_uv=block.data_uv * (np.arange(7) != 5)[:, None])
    with pytest.raises(InionError, match=r"too poor.*Oz"):
        guide(chair, kind)


def test_too_few_windows_say_how_much_more():
    with pytest.raises(InionError, match=r"9 .* are 5\. Record at least 8 s more"):
        from_recordings([("a", synthetic(10, seed=1))], [], 0.005, "p")


def test_a_recording_given_twice_is_refused():
    with pytest.raises(InionError, match="same samples"):
        from_recordings([("a", synthetic(20)), ("b", synthetic(20))], [], 0.1, "p")


def test_the_risk_over_the_budget_allows_for_tries_that_end_in_a_chance_no():
    assert budget_risk(0.005) == pytest.approx(10 * 0.005 / 0.99) and budget_risk(0.2) == budget_risk(0.5) == 1


def test_the_score_is_a_log_power_that_survives_resampling():
    slow = resample_poly(synthetic(2).data_uv, 16, 25, axis=1)
    assert closure_score(resample_poly(slow, 25, 16, axis=1), 250) == pytest.approx(closure_score(slow, 160), abs=0.01)
    assert closure_score(2 * slow, 160) == pytest.approx(closure_score(slow, 160) + np.log(4), abs=0.01)


def test_an_electrode_that_is_loose_all_along_passes_no_window_on_unknown_hardware():
    sound = replace(synthetic(30), hardware="unknown")
    data_uv = sound.data_uv.copy()
    data_uv[3] += np.cumsum(np.random.default_rng(0).normal(0, 20, data_uv.shape[1]))
    assert any(window.is_clean for window in RecordedSamples(sound).windows())
    assert all("PO4" in window.faults for window in RecordedSamples(replace(sound, data_uv=data_uv)).windows())


@pytest.mark.parametrize(("version", "band_hz"), [(1, (8, 13)), (2, (7, 14))])
def test_an_earlier_version_opens_with_its_scores(version, band_hz):
    path = FIXTURES / f"calibration-v{version}.json"
    stored, opened = json.loads(path.read_text()), load_calibration(path)
    assert (opened.person, opened.alpha, opened.eyes.band_hz) == ("synthetic", 0.1, band_hz)
    assert opened.eyes.open_scores == stored["open_scores"][0]
    assert opened.eyes.closed_scores == [after for _, after in stored["closures"] if after is not None]
    # As the first release gives it.
    assert version == 2 or opened.eyes.threshold == pytest.approx(1.3129679)


def test_version_3_opens():
    opened = load_calibration(FIXTURES / "calibration-v3.json")
    assert opened.codes.model.responses.shape == (72, 5) and opened.eyes.threshold > min(opened.eyes.open_scores)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"inion_calibration_version": 4}, "Update Inion"),
        ({"inion_calibration_version": "x"}, "not a calibration"),
        ({"inion_calibration_version": 2}, "not a calibration"),
        ({"sites": ["Oz"]}, "not a calibration"),
    ],
)
def test_a_newer_or_damaged_calibration_says_so(tmp_path, change, words):
    (tmp_path / "c.json").write_text(json.dumps(virtual_calibration().model_dump(mode="json") | change))
    with pytest.raises(InionError, match=words):
        load_calibration(tmp_path / "c.json")
