import sys
import threading
from dataclasses import replace

import numpy as np
import pytest

from inion.errors import InionError
from inion.recording.signal import HEADSET_CHANNELS
from inion.routing.decoders import EyeSwitch, FlickerDecoder, TimedDecoder, load_decoder
from inion.routing.fitting import virtual_calibration
from inion.routing.gate import Gate, GateWarning


def looking(hz, start_s, stop_s):
    """Adds the response to a flickering light to a block."""

    def add(block):
        times_s = block.host_time_s + np.arange(block.data_uv.shape[1]) / 250
        wave_uv = 3 * np.sin(2 * np.pi * hz * times_s) * ((start_s <= times_s) & (times_s < stop_s))
        return replace(block, data_uv=block.data_uv + wave_uv)

    return add


@pytest.mark.parametrize(
    ("decoder", "reason", "words"),
    [
        (lambda window: window[9], "decoder_error", "IndexError: index 9 is out of bounds"),
        (lambda _: 7, "decoder_error", "it returned 7"),
        (lambda _: sys.exit(0), "decoder_error", "SystemExit"),
        (lambda _: ("note", float("nan")), "decoder_error", "nan"),
        (lambda _: "format disk", "not_allowed", "format disk"),
        (lambda _: ("note", 2.0), "confirmed", "Noted"),
    ],
)
def test_a_decoder_routes_only_an_allowed_action_and_its_error_is_shown(seat, decoder, reason, words):
    (decision,) = seat(decoder=TimedDecoder(decoder, 60)).decide()
    assert decision.reason == reason and words in str(decision)


def test_a_decoder_gets_the_channels_and_the_rate_if_it_asks(seat):
    got = []
    seat(
        decoder=TimedDecoder(lambda window, rate_hz, channels: got.append((window.shape, rate_hz, channels)), 60)
    ).wait(2)
    assert got == [((7, 500), 250, HEADSET_CHANNELS)]


def test_a_decoder_that_reads_every_channel_needs_them_all(seat):
    chair = seat(decoder=TimedDecoder(lambda _: "note", 60))
    chair.spoil = lambda block: replace(block, data_uv=block.data_uv * (np.arange(7) > 0)[:, None])
    assert chair.reasons() == ["bad_quality"]


def test_a_decoder_that_hangs_is_refused_once_and_the_gate_goes_on(seat):
    release = threading.Event()
    chair = seat(decoder=TimedDecoder(lambda _: release.wait() and "chime", 0.05))
    chair.gate.request("note", 2.1)
    assert chair.reasons(2) == ["decoder_timeout", "confirmed"]
    release.set()


def test_a_decoders_file_imports_its_neighbours_and_cannot_end_the_program(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "my_weights.py").write_text("ACTION = 'note'")
    (tmp_path / "mine.py").write_text("import my_weights\ndecode = lambda _: my_weights.ACTION")
    (tmp_path / "quits.py").write_text("raise SystemExit(0)")
    assert load_decoder(f"{tmp_path / 'mine.py'}:decode")(None) == "note"
    with pytest.raises(InionError, match="could not be loaded"):
        load_decoder(f"{tmp_path / 'quits.py'}:decode")


def test_the_eye_switch_proposes_once_and_the_answer_by_closed_eyes_proposes_nothing(seat):
    chair = seat(kind="eyes", decoder=EyeSwitch(virtual_calibration().eyes, "note"))
    for at_s, closed in ((3, True), (9, False)):
        chair.wearer.hear_eyes_cue(at_s, closed)
    assert [(each.origin, each.routed) for each in chair.wait(90)] == [("headset", True)] and len(chair.asked) == 1


def test_a_look_at_a_light_proposes_its_action_once(seat):
    chair = seat(decoder=FlickerDecoder({"note": 17, "chime": 21}))
    chair.spoil = looking(17, 4, 9)
    assert [(each.action, each.routed) for each in chair.wait(30)] == [("note", True)]


def test_a_look_that_began_in_poor_signal_is_not_lost(seat):
    def spoil(block):
        block.flags[5] = block.host_time_s < 5
        return looking(17, 2, 10)(block)

    chair = seat(decoder=FlickerDecoder({"note": 17}))
    chair.spoil = spoil
    reasons = [each.reason for each in chair.until(lambda decisions: any(each.routed for each in decisions))]
    assert set(reasons[:-1]) == {"bad_quality"}


def test_flicker_comes_with_the_warning_about_epilepsy(calibration_file, log):
    with pytest.warns(GateWarning, match="seizures"):
        Gate(calibration_file, log, flicker={"note": 17}).close()


@pytest.mark.parametrize("flicker", [{"note": 60}, {"note": 17, "chime": 17.2}, {"lamp": 17}, {}, {"note": 12}])
def test_flickers_that_cannot_work_or_that_look_like_closed_eyes_are_refused(calibration_file, log, flicker):
    with pytest.raises(InionError, match=r"Hz|allow-list"):
        Gate(calibration_file, log, flicker=flicker)
    assert not log.exists()
