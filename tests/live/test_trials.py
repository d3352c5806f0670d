"""Protocols of trials, with no browser: their files, their order, their frequencies and their markers."""

import re
from collections import Counter
from pathlib import Path

import pytest

from inion.errors import InionError
from inion.live.experiment.contract import ApiShownTrial, ApiWindow
from inion.live.experiment.protocol import load_protocol
from inion.live.experiment.run import MarkerPen
from inion.live.experiment.trial_run import TrialRun
from inion.live.experiment.window import ParticipantWindow
from inion.live.reports import plan_reports

TRIAL = '[[trials]]\nname = "a"\nduration_s = 0.2\n'
CIRCLE = TRIAL + 'shape = "circle"\n'


@pytest.fixture
def load(tmp_path):
    def load_text(text):
        (tmp_path / "own").mkdir(exist_ok=True)
        (tmp_path / "own/p.toml").write_text(text, "utf-8")
        return load_protocol(str(tmp_path / "own/p.toml"))

    return load_text


def test_the_manuals_protocols_load(load):
    manual = (Path(__file__).parents[2] / "docs/protocols.md").read_text("utf-8")
    plans = [plan_reports(None, load(text)) for text in re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)]
    assert [(plan.workflow, plan.options["baseline"]) for plan in plans] == [
        ("conditions", "silence"),
        ("erp", "animal"),
    ]


def test_the_order_and_the_jitter_follow_the_seed_and_the_participant():
    oddball = load_protocol("oddball")
    trials = oddball.trials_for(0)
    assert trials == load_protocol("oddball").trials_for(0) != oddball.trials_for(1)
    assert trials != oddball.model_copy(update={"seed": 1}).trials_for(0)
    assert all(Counter(trial.kind for trial in trials[at : at + 20]) == {0: 16, 1: 4} for at in range(0, 200, 20))
    gaps_s = [trial.gap_s for trial in trials]
    assert 0.7 <= min(gaps_s) < 0.72 and 0.98 < max(gaps_s) <= 1.0


@pytest.mark.parametrize("screen_hz", [59.94, 60, 75, 90, 100, 119.88, 144, 165, 240])
def test_the_shipped_flicker_has_two_frequencies_on_any_usual_screen(screen_hz):
    (slow_hz, slow), (fast_hz, fast) = (kind.flicker_on(screen_hz) for kind in load_protocol("flicker").trials)
    assert (slow_hz, fast_hz) == pytest.approx((screen_hz / slow, screen_hz / fast), rel=0.005) and slow_hz < fast_hz


def test_a_frequency_that_the_screen_cannot_show_is_refused_with_those_that_it_can(load):
    kind = load(CIRCLE + "flicker_hz = 13").trials[0]
    assert kind.why_not_on(59.94).endswith("at 13 Hz. It can at 6, 6.667, 7.5, 8.571, 10, 12, 15, 20, 30 Hz.")
    assert kind.why_not_on(65) is None
    codes = load('[[trials]]\nshape = "codes"\nduration_s = 2').trials[0]
    assert [codes.why_not_on(hz) is None for hz in (60, 75, 120, 144)] == [True, False, True, False]


@pytest.mark.parametrize(
    ("text", "flashes"),
    [(CIRCLE, False), ("gap_s = 0.1\n" + CIRCLE, True), ("gap_s = 0\n" + TRIAL + "tone_hz = 440", False)],
)
def test_rapid_pictures_count_as_flashing(load, text, flashes):
    assert load(text).flashes == flashes


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TRIAL, "In trial 1, there is nothing to show"),
        (CIRCLE + 'text = "x"', "only one of text, shape and image"),
        (TRIAL + 'shape = "star"', "shape must be 'circle'"),
        (CIRCLE + 'key = "F12"', "key must be one letter"),
        (CIRCLE + "gap_s = 1", "gap_s is for the whole protocol. Move it above the first .*trials"),
        (CIRCLE.replace('"a"', '"13 Hz"') + "flicker_hz = 12", "another frequency"),
        (TRIAL + 'image = "absent.png"', "no image 'absent.png' in the protocol's folder"),
        (TRIAL + 'image = "../outside.png"', "no image '../outside.png' in the protocol's folder"),
        (TRIAL + 'sound = "p.toml"', "must end in one of .wav"),
        (CIRCLE + '[[blocks]]\nname = "a"\nduration_s = 5', "both"),
        ("repeats = 1000\n" + CIRCLE + "count = 100", "at most 20,000"),
        ("[analysis]\nspam = 1\n" + CIRCLE, "spam"),
    ],
)
def test_a_wrong_protocol_is_refused_before_anyone_is_recorded(load, tmp_path, text, words):
    (tmp_path / "outside.png").touch()
    with pytest.raises(InionError, match=words):
        plan_reports(None, load(text))


def test_a_report_counts_once_and_a_resumed_run_goes_on_after_the_last(load):
    markers = []
    pen = MarkerPen(lambda *marker: markers.append(marker[:2]) or 0, lambda _, duration_s: markers.append(duration_s))
    run = TrialRun(load(CIRCLE + "count = 2"), 0, 0, pen, 60)

    def report(number, at_s):
        run.take(ApiShownTrial(run=run.id, number=number, onset_s=at_s, duration_s=0.2, clock_error_s=0), at_s + 1)

    assert not run.advance(4) and run.advance(5) and run.cue(5).trials.showing
    report(0, 5)
    report(0, 5)
    run.pause(7)
    run.resume(10)
    assert not run.cue(10).trials.showing and run.advance(15)
    assert [trial.number for trial in run.remaining().trials] == [1]
    report(1, 15)
    assert not run.advance(16.5) and run.advance(17) and run.state == "done"
    assert markers == [("a", 5), ("BAD_pause", 7), 8, ("a", 15)]


def test_the_window_that_was_opened_last_is_the_participants():
    older, newer = (ApiWindow(id=f"{at_s}", opened_s=at_s, rate_hz=60, hidden=False) for at_s in (1, 2))
    window = ParticipantWindow()
    assert [window.hear(each) for each in (older, newer, older, newer)] == [True, True, False, True]
