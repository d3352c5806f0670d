"""The gate on a synthetic wearer, who is asked at 2 s, hears the cue at 5 s and closes their eyes."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from inion.cli import main
from inion.errors import InionError
from inion.formats.registry import write
from inion.routing import fitting, sound
from inion.routing.calibration import load_calibration
from inion.routing.decoders import EyeSwitch, load_decoder
from inion.routing.gate import Gate
from inion.routing.rehearsal import rehearse
from inion.routing.tools import load_tools
from inion.virtual.synthetic import synthetic

CLOSED = [(5.2, 8.0)]
WEARER = synthetic(10, seed=3, eyes_closed=CLOSED)


def play(gate, blocks, request="note"):
    with gate:
        if request:
            gate.request(request)
        return [decision for block in blocks for decision in gate.feed(block)]


def allow(tmp_path, run, name="mine", extra=""):
    path = tmp_path / "tools.toml"
    path.write_text(f'[tools.{name}]\ndescription = "do a thing"\nrun = {json.dumps(run)}\n{extra}', "utf-8")
    return path


@pytest.mark.parametrize("size", [7, 50, 2500])
def test_a_confirmed_command_is_routed_wherever_blocks_end(gate, blocks, size):
    assert [(each.routed, each.at_s) for each in play(gate(), blocks(WEARER, size))] == [(True, 7.5)]


def test_the_tool_finds_its_record_on_disk_and_its_arguments_untouched(gate, blocks, tmp_path):
    code = "import json, sys; print(json.load(open('log.jsonl'))['decision'], sys.argv[1])"
    tools = allow(tmp_path, [sys.executable, "-c", code, "$HOME;*"])
    assert play(gate(tools=tools), blocks(WEARER), "mine")[0].output == "routed $HOME;*"


@pytest.mark.parametrize("at", [20, 120], ids=["command", "challenge"])
@pytest.mark.parametrize("reason", ["gap", "unauthenticated", "bad_quality"])
def test_one_bad_block_blocks(gate, blocks, logged, reason, at):
    stream = blocks(WEARER, 15)
    change = {
        "gap": {"data_uv": np.full((7, 15), np.nan)},
        "unauthenticated": {"authenticated": False},
        "bad_quality": {"data_uv": stream[at].data_uv + 400},
    }
    stream[at] = replace(stream[at], **change[reason])
    play(gate(), stream)
    assert [(each["decision"], each["reason"]) for each in logged()] == [("blocked", reason)]


@pytest.mark.parametrize("age_s", [None, 600, -600])
def test_samples_of_unknown_past_or_future_time_are_stale(gate, blocks, age_s):
    stream = [replace(block, host_time_s=age_s and time.perf_counter() - age_s) for block in blocks(WEARER)]
    assert [each.reason for each in play(gate(realtime=True), stream)] == ["stale"]


def test_samples_taken_before_the_tone_ended_do_not_count(gate, blocks, logged, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("inion.routing.router.time", type("Clock", (), {"perf_counter": lambda: now[0]}))
    with gate(realtime=True, cue=lambda: now.append(now.pop() + 1)) as live:
        live.request("note")
        for block in blocks(WEARER):
            now[0] = max(now[0], block.end_sample / 250)
            live.feed(replace(block, host_time_s=block.start_sample / 250))
    assert logged()[0]["confirmation"]["after"][0] == pytest.approx(6.5 * 250, abs=1)


@pytest.mark.parametrize(
    ("decoder", "reason"),
    [
        (lambda _: 1 / 0, "decoder_error"),
        (lambda _: 7, "decoder_error"),
        (lambda _: sys.exit(0), "decoder_error"),
        (lambda _: ("note", float("nan")), "decoder_error"),
        (lambda _: "format disk", "not_allowed"),
        (lambda _: ("note", 2.0), "confirmed"),
    ],
)
def test_a_decoder_routes_only_an_allowed_action(gate, blocks, decoder, reason):
    assert {each.reason for each in play(gate(decoder=decoder), blocks(WEARER), None)} == {reason}


def test_a_decoders_exception_is_named(gate, blocks):
    assert "IndexError" in str(play(gate(decoder=lambda window: window[9]), blocks(WEARER)[:10], None)[0])


def test_a_decoders_file_imports_its_neighbours_and_cannot_end_the_program(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "my_weights.py").write_text("ACTION = 'note'")
    (tmp_path / "mine.py").write_text("import my_weights\ndecode = lambda _: my_weights.ACTION")
    (tmp_path / "quits.py").write_text("raise SystemExit(0)")
    assert load_decoder(f"{tmp_path / 'mine.py'}:decode")(WEARER.data_uv) == "note"
    with pytest.raises(InionError, match="could not be loaded"):
        load_decoder(f"{tmp_path / 'quits.py'}:decode")


@pytest.mark.parametrize("has_record", [False, True])
def test_a_run_that_fails_prints_its_logs_end_or_leaves_no_log(calibration_file, tmp_path, monkeypatch, has_record):
    def lost(*_, **__):
        raise InionError("The link was lost.")

    monkeypatch.setattr("inion.sources.replay.Replay", lambda *_, **__: None)
    monkeypatch.setattr("inion.cli.gate.Stream", (lambda *_, **__: nullcontext()) if has_record else lost)
    monkeypatch.setattr(Gate, "run", lost)
    log = tmp_path / "log.jsonl"
    options = ["--replay", "any", "--request", "note", "--calibration", str(calibration_file), "--log", str(log)]
    done = CliRunner().invoke(main, ["gate", "run", *options])
    assert done.exit_code == 1 and "link was lost" in done.output and log.exists() == has_record
    assert not has_record or json.loads(log.read_text().splitlines()[-1])["mac"][:16] in done.output


def test_the_eye_switch_proposes_and_the_wearer_confirms(gate, blocks, calibration_file):
    wearer = synthetic(22, seed=3, eyes_closed=[(2, 8), (12.2, 17)])
    switch = EyeSwitch(load_calibration(calibration_file), "note")
    assert [(each.origin, each.routed) for each in play(gate(decoder=switch), blocks(wearer), None)] == [
        ("headset", True)
    ]


def test_three_failed_challenges_lock_the_gate(gate, blocks):
    reasons = [each.reason for each in play(gate(decoder=lambda _: "note"), blocks(synthetic(32, seed=4)), None)]
    assert reasons[:3] == ["not_confirmed"] * 3 and set(reasons[3:]) == {"retry_cap"}


def test_nothing_runs_when_the_log_cannot_be_written(gate, blocks, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    made = gate(tools=allow(tmp_path, [sys.executable, "-c", "open('ran', 'w')"]))
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InionError, match="nothing runs"):
        play(made, blocks(WEARER), "mine")
    assert not (tmp_path / "ran").exists()


def test_a_missing_calibration_or_one_for_other_hardware_stops_the_gate(gate, blocks, tmp_path):
    with pytest.raises(InionError, match="inion gate calibrate"):
        Gate(tmp_path / "none.json", tmp_path / "other.jsonl")
    with pytest.raises(InionError, match="unknown"):
        play(gate(), [replace(block, hardware="unknown") for block in blocks(WEARER)])


def test_a_missing_sound_device_is_an_error_and_is_logged(gate, blocks, logged, monkeypatch):
    monkeypatch.setattr(sound, "_play_file", lambda _: "no device")
    with pytest.raises(InionError, match="cannot be sounded"):
        play(gate(cue=sound.play), blocks(WEARER))
    assert [each["reason"] for each in logged()] == ["no_cue"]


@pytest.mark.parametrize(
    ("name", "run", "words"),
    [
        ("mine", "echo hello", "as a list"),
        ("mine", ["cmd" if os.name == "nt" else "sh", "-c", "echo"], "shell"),
        ("mine", ["no-such-program"], "not found"),
        ("wheelchair_left", [sys.executable], "safety-critical"),
    ],
)
def test_a_bad_allow_list_is_refused_with_its_cause(tmp_path, name, run, words):
    with pytest.raises(InionError, match=words):
        load_tools(allow(tmp_path, run, name))


@pytest.mark.parametrize(
    ("program", "encoding", "words"),
    [
        ("lamp", "utf-16", "Save it as UTF-8"),
        (r"C:\Users\lamp.exe", "utf-8", "single quotes"),
        (r"C:\tools\new.exe", "utf-8", "single quotes"),
        ("python lamp.py", "utf-8", "item of its own"),
    ],
)
def test_a_slip_in_typing_an_allow_list_comes_with_its_remedy(tmp_path, program, encoding, words):
    (tmp_path / "tools.toml").write_text(f'[tools.lamp]\ndescription = "switch"\nrun = ["{program}"]', encoding)
    with pytest.raises(InionError, match=words):
        load_tools(tmp_path / "tools.toml")


def test_a_nursery_is_not_medical(tmp_path):
    assert list(load_tools(allow(tmp_path, [sys.executable], "nursery_lamp"))) == ["nursery_lamp"]


def test_a_tool_is_stopped_at_its_time_limit(gate, blocks, tmp_path):
    tools = allow(tmp_path, [sys.executable, "-c", "import time; time.sleep(300)"], extra="timeout_s = 0.2")
    (decision,) = play(gate(tools=tools), blocks(WEARER), "mine")
    assert decision.tool_failed and "stopped" in decision.output


def test_guided_calibration_measures_closures_on_cue(blocks):
    opened, closed = (blocks(synthetic(200, seed=6, eyes_closed=spans)) for spans in ([], [(0, 200)]))
    marks = ["eyes open"]
    wearer = (pair[marks[-1] == "eyes closed"] for pair in zip(opened, closed, strict=True))
    found = fitting.guided(wearer, 0.1, "p", say=str, cue=str, done=str, mark=marks.append)
    assert found.cued and len(found.closures) == 10 and found.utility >= 0.5 and found.made_at and found.signature


def test_the_rehearsal_routes_one_command_and_blocks_one_injection(tmp_path):
    assert [(each.action, each.reason) for each in rehearse(tmp_path).decisions] == [
        ("note", "confirmed"),
        ("chime", "context_origin"),
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="needs Linux or macOS")
def test_a_hang_up_ends_a_run_as_ctrl_c_does(calibration_file, tmp_path):
    write(WEARER, tmp_path / "a.npz")
    options = ["--replay", tmp_path / "a.npz", "--request", "note@2", "--calibration", calibration_file]
    command = [sys.executable, "-m", "inion", "gate", "run", *options]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as run:
        next(line for line in run.stdout if line.startswith("[note]"))
        run.send_signal(signal.SIGHUP)
        assert "Routed 0 of 1 decision" in run.stdout.read()
    assert run.returncode == 0
