import mne
import numpy as np
import pytest
from tests.signals import headset, steady_uv, tone

import inion
from inion.measures.morlet import morlet_power
from inion.recording.model import Marker
from inion.workflows.stored import load_result


def movements(seed=0):
    """Alpha halves in amplitude for 4 s after "move", at O1 alone, and stays as it is after "wait"."""
    markers = tuple(Marker(3 + 8 * at, ["wait", "move"][at % 2]) for at in range(40))
    gains = np.ones((7, 325 * 250))
    for marker in markers[1::2]:
        gains[4, round(250 * marker.onset_s) : round(250 * (marker.onset_s + 4))] = 0.5
    return headset(0.2 * steady_uv(325, seed) + gains * tone(20, 10.5, 325), markers=markers)


@pytest.mark.parametrize(("rate_hz", "cycles"), [(160, lambda hz: hz / 2), (250.5, lambda hz: 5 + 0 * hz)])
def test_morlet_power_is_mnes(rate_hz, cycles):
    data, freqs_hz = np.random.default_rng(0).normal(size=(3, 900)), np.arange(4.0, 34)
    expected = mne.time_frequency.tfr_array_morlet(
        data[None], rate_hz, freqs_hz, cycles(freqs_hz), zero_mean=True, output="power"
    )[0]
    np.testing.assert_allclose(morlet_power(data, rate_hz, freqs_hz, cycles(freqs_hz)), expected, atol=1e-9, rtol=0)
    samples = np.array([0, 17, 899])
    np.testing.assert_allclose(
        morlet_power(data, rate_hz, freqs_hz, cycles(freqs_hz), samples), expected[..., samples], atol=1e-9
    )


def test_a_halved_rhythm_is_six_db_at_its_own_site_and_in_its_own_condition(tmp_path):
    result = inion.analyze(movements(), "tfr", out=tmp_path, signal=False)
    alpha = {(each.condition, each.channel): each for each in result.tfr.changes if each.measure == "alpha_change_db"}
    assert alpha["move", "O1"].change_db == pytest.approx(-6.02, abs=0.2)
    assert max(abs(each.change_db) for key, each in alpha.items() if key[1] and key != ("move", "O1")) < 0.15
    assert load_result(tmp_path) == result and (tmp_path / "figures/tfr.png").exists()
    (contrast,) = [
        each for each in inion.analyze(movements(), "tfr", site_contrast="O1-O2").contrasts if "alpha" in each.measure
    ]
    assert contrast.difference == pytest.approx(-6.02, abs=0.2) and np.ptp(contrast.interval_95) < 0.5


def test_windows_and_bands_of_ones_own_get_measures_of_their_own():
    result = inion.analyze(
        movements(), "tfr", sites="O1", band="gamma=30-45", span="-2,5", amplitude_window="1-2,4.5-5"
    )
    changes = {each.measure: each.change_db for each in result.tfr.changes if each.condition == "move"}
    assert changes["alpha_change_db_1000_2000ms"] < -5.5 and abs(changes["alpha_change_db_4500_5000ms"]) < 0.3
    assert "gamma_change_db_1000_2000ms" in changes


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"span": "-1,3"}, "Set --baseline-span"),
        ({"amplitude_window": "3-5"}, "Set --amplitude-window"),
        ({"band": "slow=1-3"}, "start at 4 Hz"),
    ],
)
def test_what_the_wavelets_cannot_give_is_refused(options, words):
    with pytest.raises(inion.InionError, match=words):
        inion.analyze("unread.edf", "tfr", **options)
