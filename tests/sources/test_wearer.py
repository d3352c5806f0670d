"""The virtual wearer answers what was shown, on time, and is no easier than real recordings."""

import tomllib

import numpy as np
import pytest
from scipy.signal import welch

import inion
from inion.errors import InionError
from inion.sources.wearer.model import VirtualWearer
from inion.sources.wearer.source import WornHeadset
from inion.streaming.stream import Stream

OZ, OCCIPITAL = 5, slice(4, 7)
BANDS_HZ = ((1, 4), (4, 8), (8, 13), (13, 20), (20, 40))


def band_rms_uv(data_uv, rate_hz):
    freqs_hz, psd = welch(np.nan_to_num(data_uv), rate_hz, nperseg=round(2 * rate_hz), average="median")
    return np.sqrt([psd.mean(axis=0)[(freqs_hz >= low) & (freqs_hz < high)].sum() / 2 for low, high in BANDS_HZ])


def response_uv(answers, show, seconds=10):
    wearer = VirtualWearer(answers, noise=0)
    show(wearer)
    return wearer.signal_uv(0, seconds * 250)


def code_frames(count=600):
    bits = np.random.default_rng(0).integers(0, 2, count // 2)
    return np.arange(count) / 60, np.stack([bits, 1 - bits], axis=1).ravel()


def test_the_signal_is_the_same_in_any_pieces_and_frames_may_come_in_any_batches():
    whole, pieces = VirtualWearer(seed=3), VirtualWearer(seed=3)
    times_s, lit = code_frames()
    whole.see_frames(times_s, lit)
    for at in range(0, 600, 7):
        pieces.see_frames(times_s[at : at + 7], lit[at : at + 7])
    joined = np.hstack([pieces.signal_uv(at / 250, 50) for at in range(0, 2500, 50)])
    np.testing.assert_allclose(joined, whole.signal_uv(0, 2500), atol=1e-6)


@pytest.mark.parametrize(("answer", "shares"), [("yes", [1, 0.1, 1]), ("no", [0.1, 1, 1]), ("away", [0, 0, 0])])
def test_the_patch_that_is_the_answer_is_followed(answer, shares):
    def size_uv(answer, patch):
        return response_uv(answer, lambda wearer: wearer.see_frames(*code_frames(), patch)).std()

    assert [size_uv(answer, patch) / size_uv("yes", None) for patch in ("yes", "no", None)] == pytest.approx(shares)


def test_a_list_answers_in_turn_and_only_yes_closes_the_eyes_for_a_question():
    wearer, gains = VirtualWearer("Yes, no,away"), []
    for start_s in range(0, 400, 100):
        wearer.next_question()
        wearer.hear_eyes_cue(start_s + 50, True, is_question=True)
        wearer.hear_eyes_cue(start_s + 99, False, is_question=True)
        before, after = (band_rms_uv(wearer.signal_uv(start_s + at, 45 * 250), 250)[2] for at in (1, 51))
        gains.append(after / before > 1.7)
    assert gains == [True, False, False, True]
    with pytest.raises(InionError, match="yes, no or away"):
        VirtualWearer("yes,maybe")


def test_through_the_headset_a_response_lies_where_it_was_put(tmp_path):
    source = WornHeadset(VirtualWearer(noise=0), fast=True)
    with Stream(source, duration_s=8, record=tmp_path / "a.inion") as stream:
        for block in stream:
            if block.end_sample > 1000 and not stream.markers:
                source.wearer.see_reversal(shown_s := source.now_s())
                stream.mark("reversal", shown_s)
    recording = inion.read(tmp_path / "a.inion")
    peak_s = recording.data_uv[OZ].argmax() / 250 - recording.markers[0].onset_s
    assert recording.synthetic and peak_s == pytest.approx(0.1, abs=0.01)


def test_its_noise_is_no_smaller_than_that_of_real_recordings(recordings):
    own_uv = band_rms_uv(VirtualWearer().signal_uv(0, 120 * 250)[OCCIPITAL], 250)
    for pattern, sites in (("ssvep/*run-1.edf", "O1 Oz O2"), ("cvep/*.edf", "O1 Oz O2"), ("muse/p300_*", "TP9 TP10")):
        real = [inion.read(path).pick(sites.split()) for path in recordings.glob(pattern)]
        real_uv = np.median([band_rms_uv(each.data_uv, each.rate_hz) for each in real], axis=0)
        print(pattern, real_uv.round(1), own_uv.round(1))
        assert (own_uv >= real_uv).all()


def test_its_responses_are_no_larger_than_those_of_real_recordings(recordings):
    # The peaks of the real differences are the reference figures in muse/SOURCES.md.
    standard, target = (
        response_uv("yes", lambda w, is_target=t: w.see_stimulus(1, is_target=is_target)) for t in (0, 1)
    )
    assert 0 < np.abs(target - standard).max() <= 5.4
    assert 0 < np.abs(response_uv("yes", lambda wearer: wearer.see_reversal(1))).max() <= 21.1

    real_uv = []
    for path in recordings.glob("cvep/*.edf"):
        # Each trial repeats its code five times, so the response is the part of the variance that the five share.
        cycles_uv = inion.read(path).pick(["O1", "Oz", "O2"]).data_uv.reshape(3, 100, 5, 504)
        real_uv.append(np.sqrt((5 * cycles_uv.mean(axis=2).var() - cycles_uv.var()) / 4))
    code = tomllib.loads((recordings / "cvep/codes.toml").read_text())["codes"]["code1"] * 5
    own_uv = response_uv("yes", lambda wearer: wearer.see_frames(np.arange(630) / 60, list(map(int, code))))
    print("codes", np.round(real_uv, 2), own_uv[OCCIPITAL].std())
    assert own_uv[OCCIPITAL].std() <= min(real_uv)

    def amplitude_uv(signal_uv, hz, rate_hz):
        return 2 * abs(np.mean(signal_uv * np.exp(-2j * np.pi * hz * np.arange(len(signal_uv)) / rate_hz)))

    real_uv = []
    for path in recordings.glob("ssvep/*run-1.edf"):
        real = inion.read(path).pick(["Oz"])
        starts = [round((marker.onset_s + 1) * 256) for marker in real.markers if marker.text == "13Hz"]
        real_uv.append(np.mean([amplitude_uv(real.data_uv[0, at : at + 1024], 13, 256) for at in starts]))
    own_uv = response_uv("yes", lambda wearer: wearer.see_flicker(np.arange(260) / 26, [1, 0] * 130))
    print("flicker", np.median(real_uv), amplitude_uv(own_uv[OZ, 250:1250], 13, 250))
    assert amplitude_uv(own_uv[OZ, 250:1250], 13, 250) <= np.median(real_uv)
