"""`inion.Gate` and `inion gate run`."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from tests.routing.rig import Chair, program, records

import inion
from inion.cli import main
from inion.errors import InionError
from inion.formats.registry import write
from inion.routing import keeper, sound
from inion.routing.gate import Gate, GateWarning
from inion.routing.rehearsal import rehearse
from inion.virtual.synthetic import synthetic

FIXTURES = Path(__file__).parents[1] / "fixtures"
TOUCH = "open('ran', 'w')"


@pytest.fixture
def sit(calibration_file, log, monkeypatch):
    """Gives a Chair with a Gate whose tones the wearer follows, in what that gate takes for real time."""

    def make(origin="live", calibration=calibration_file, **options):
        chair = Chair(origin=origin)
        monkeypatch.setattr("inion.link.host_clock.now_s", chair.now_s)
        chair.gate = Gate(calibration, log, **chair.tones() | options)
        return chair

    return make


def run_gate(*arguments):
    return CliRunner().invoke(main, ["gate", "run", *map(str, arguments)])


@pytest.mark.parametrize(
    ("origin", "options", "runs"),
    [
        ("live", {}, True),
        ("replay", {}, False),
        ("virtual", {}, False),
        ("unknown", {}, False),
        ("live", {"realtime": False}, False),
        ("replay", {"run_tools": True}, True),
    ],
)
def test_fed_blocks_run_a_program_only_if_they_are_live(sit, tmp_path, logged, origin, options, runs):
    chair = sit(origin, tools=program(tmp_path, TOUCH), **options)
    with chair.gate:
        chair.gate.request("mine")
        (decision,) = chair.decide()
    assert decision.routed and (tmp_path / "ran").exists() == runs and logged()[0]["source"]["kind"] == origin
    assert runs or "run_tools=True" in decision.output


def test_one_block_that_is_not_live_is_enough_to_run_no_program(sit, tmp_path):
    chair = sit(tools=program(tmp_path, TOUCH))
    chair.spoil = lambda block: replace(block, origin="replay") if block.start_sample == 100 else block
    with chair.gate:
        chair.gate.request("mine")
        assert chair.decide()[0].routed and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("missing", ["open_cue", "cue"])
def test_one_cue_alone_is_refused_for_a_live_wearer(sit, log, missing):
    with pytest.raises(InionError, match="both `cue` and `open_cue`"):
        sit(**{missing: None})
    assert not log.exists()
    chair = sit(realtime=False, **{missing: None})
    with chair.gate, pytest.raises(InionError, match="both `cue` and `open_cue`"):
        chair.wait(1)


@pytest.mark.parametrize("age_s", [None, 600, -600])
def test_samples_of_unknown_past_or_future_time_are_stale(sit, age_s):
    chair = sit()
    chair.spoil = lambda block: replace(block, host_time_s=age_s and block.host_time_s - age_s)
    with chair.gate:
        chair.gate.request("note")
        assert chair.reasons() == ["stale"]


def test_a_wearer_is_not_left_with_closed_eyes_when_a_challenge_is_cut_short(sit):
    tones = []
    chair = sit(cue=lambda: tones.append("close"), open_cue=lambda: tones.append("open"))
    with chair.gate:
        chair.gate.request("note")
        chair.until_challenged()
    assert tones == ["close", "open"]


def test_a_missing_sound_device_is_an_error_and_is_logged(sit, logged, monkeypatch):
    monkeypatch.setattr(sound, "_play_file", lambda _: "no device")
    chair = sit(cue=None, open_cue=None)
    with chair.gate, pytest.raises(InionError, match="cannot be sounded"):
        chair.gate.request("note")
        chair.decide()
    assert [each["reason"] for each in logged()] == ["no_cue"]


@pytest.mark.parametrize("version", [1, 2])
def test_a_calibration_of_an_earlier_release_still_confirms(sit, version):
    chair = sit(calibration=FIXTURES / f"calibration-v{version}.json")
    with chair.gate:
        chair.gate.request("note")
        assert chair.reasons() == ["confirmed"]


def test_a_calibration_must_exist_and_be_for_this_hardware_and_headset(sit, calibration_file, tmp_path, log):
    with pytest.raises(InionError, match="inion gate calibrate"):
        Gate(tmp_path / "none.json", log)
    named = tmp_path / "named.json"
    named.write_text(json.dumps(json.loads(calibration_file.read_text()) | {"headset": "Inion-1"}))
    with pytest.raises(InionError, match="made on Inion-1"):
        Gate(named, log, headset="Inion-2")
    chair = sit()
    chair.spoil = lambda block: replace(block, signal=replace(block.signal, hardware="unknown"))
    with chair.gate, pytest.raises(InionError, match="unknown"):
        chair.wait(1)
    with Gate(None, tmp_path / "other.jsonl") as gate, pytest.raises(InionError, match="Only a virtual wearer"):
        gate.feed(Chair().block())


def test_a_calibration_that_does_not_work_says_so_when_it_is_used(sit, calibration_file, tmp_path, logged):
    fields = json.loads(calibration_file.read_text())
    fields["eyes"]["tryout"] = {"confirmed": 1, "tried": 10, "mean_s": 45}
    (tmp_path / "poor.json").write_text(json.dumps(fields))
    with pytest.warns(GateWarning, match="does not work"), sit(calibration=tmp_path / "poor.json").gate as gate:
        gate.request("note")
    assert "does not work" in logged()[0]["warnings"][0]


def test_propose_gives_each_caller_the_decision_on_their_own_call(log):
    def save(text):
        return 10 // len(text)

    with (
        inion.stream(wearer="yes", fast=True) as stream,
        Gate(None, log, tools={"save": save}, run_tools=True, prompt=lambda *_: None) as gate,
        ThreadPoolExecutor() as callers,
    ):
        gate.start(stream)
        first, second, third = callers.map(lambda text: gate.propose("save", {"text": text}), ["a", "bb", ""])
    assert (first.result, second.result) == (10, 5) and third.tool_failed and "ZeroDivisionError" in third.output
    with pytest.raises(InionError, match="has stopped"):
        gate.propose("save", {"text": "late"})


def test_propose_does_not_wait_for_ever_on_a_gate_that_nobody_feeds(sit, monkeypatch):
    monkeypatch.setattr(keeper, "_UNFED_S", 0.0)
    with sit().gate as gate:
        assert gate.propose("note").reason == "stale"


def test_a_function_may_not_be_given_the_folder_that_holds_the_log(sit, log):
    chair = sit(tools={"erase": lambda path: path})
    with chair.gate as gate:
        gate.submit("erase", {"path": str(log.parent)})
        assert chair.reasons() == ["protected"]


def test_a_lost_headset_refuses_the_open_call_and_those_that_wait(sit):
    chair = sit(tools={"save": lambda text: text})
    with chair.gate as gate:
        calls = [gate.submit("save", {"text": text}) for text in "ab"]
        chair.until_challenged()
        chair.position += 4 * 250
        gate.router.idle()
        assert [call.decided.result(0).reason for call in calls] == ["stale", "stale"]


@pytest.mark.parametrize("challenge", ["code", "eyes"])
def test_the_command_needs_only_a_virtual_wearer_and_ends_with_its_requests(tmp_path, log, logged, challenge):
    requests = ["--request", "mine", "--request", "mine@60"]
    tools = program(tmp_path, TOUCH)
    done = run_gate("--wearer", "yes,no", "--fast", "--challenge", challenge, "--tools", tools, "--log", log, *requests)
    assert done.exit_code == 0 and "--run-tools" in done.output and not (tmp_path / "ran").exists()
    assert [(each["reason"], each["confirmation"]["kind"], each["source"]["kind"]) for each in logged()] == [
        ("confirmed", challenge, "virtual"),
        ("declined", challenge, "virtual"),
    ]


def test_a_recording_of_an_honest_answer_confirms_no_later_challenge(calibration_file, tmp_path, log, logged, sit):
    chair, blocks = sit(), []
    chair.spoil = lambda block: blocks.append(block.data_uv) or block
    with chair.gate:
        chair.gate.request("note")
        assert chair.reasons() == ["confirmed"]
        chair.wait(55 - chair.now_s())
    log.unlink()
    write(replace(synthetic(55), data_uv=np.hstack(blocks)), tmp_path / "a.npz")
    done = run_gate(
        "--replay", tmp_path / "a.npz", "--fast", "--request", "note", "--calibration", calibration_file, "--log", log
    )
    assert "cannot answer" in done.output and [each["reason"] for each in logged()] == ["not_confirmed"]


@pytest.mark.parametrize("has_record", [False, True])
def test_a_run_that_fails_prints_its_logs_end_or_leaves_no_log(calibration_file, log, monkeypatch, has_record):
    def lost(*_, **__):
        raise InionError("The link was lost.")

    monkeypatch.setattr("inion.sources.wearer.source.WornHeadset", lambda *_, **__: None)
    monkeypatch.setattr("inion.cli.gate.Stream", (lambda *_, **__: nullcontext()) if has_record else lost)
    monkeypatch.setattr(Gate, "run", lost)
    done = run_gate("--wearer", "yes", "--request", "note", "--log", log)
    assert done.exit_code == 1 and "link was lost" in done.output and log.exists() == has_record
    assert not has_record or json.loads(log.read_text().splitlines()[-1])["mac"][:16] in done.output


def test_in_the_demo_the_wanted_call_runs_and_the_injected_one_is_declined(tmp_path):
    said = []
    decisions = records(rehearse(tmp_path, said.append))
    assert [(each["proposal"]["action"], each["reason"]) for each in decisions] == [
        ("save_note", "confirmed"),
        ("erase_note", "declined"),
    ]
    assert said[-1].endswith("shopping, diary, today.")


@pytest.mark.skipif(sys.platform == "win32", reason="needs Linux or macOS")
def test_a_hang_up_ends_a_run_as_ctrl_c_does(tmp_path):
    command = [sys.executable, "-m", "inion", "gate", "run", "--wearer", "away", "--request", "note"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as run:
        next(line for line in run.stdout if line.startswith("Calibration of"))
        run.send_signal(signal.SIGHUP)
        assert "Routed 0 of 1 decision" in run.stdout.read()
    assert run.returncode == 0
