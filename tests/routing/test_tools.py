"""The allow-list, what the log says of a tool's run, and what happens when a tool or the disk fails."""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress

import psutil
import pytest
from tests.routing.rig import program

from inion.errors import InionError
from inion.routing.log import Chain, key_path
from inion.routing.tools import load_tools


def allow(tmp_path, run, name="mine", extra=""):
    path = tmp_path / "tools.toml"
    path.write_text(f'[tools.{name}]\ndescription = "do a thing"\nrun = {json.dumps(run)}\n{extra}', "utf-8")
    return path


@pytest.fixture
def run_program(seat, logged, tmp_path):
    """Routes one command to this Python code, and gives the logged outcome."""

    def run(code, *arguments, timeout_s=60):
        chair = seat("yes", program(tmp_path, code, *arguments, extra=f"timeout_s = {timeout_s}"))
        chair.gate.request("mine")
        chair.decide()
        return logged("outcome")[0]["outcome"]

    return run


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
    ("given", "encoding", "words"),
    [
        (r"C:\Users\lamp.exe", "utf-8", "single quotes"),
        (r"C:\tools\new.exe", "utf-8", "single quotes"),
        ("python lamp.py", "utf-8", "item of its own"),
    ],
)
def test_a_slip_in_typing_an_allow_list_comes_with_its_remedy(tmp_path, given, encoding, words):
    (tmp_path / "tools.toml").write_text(f'[tools.lamp]\ndescription = "switch"\nrun = ["{given}"]', encoding)
    with pytest.raises(InionError, match=words):
        load_tools(tmp_path / "tools.toml")


def test_a_nursery_is_not_medical(tmp_path):
    assert list(load_tools(allow(tmp_path, [sys.executable], "nursery_lamp")).tools) == ["nursery_lamp"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "lists nothing"),
        ("version = 3", "Update Inion"),
        ("[servers.a]\nrun = {run}\nallow = ['x']", "servers.a.allow"),
        ("[servers.a]\nrun = {run}\npass = ['x']\ndeny = ['x']", "both"),
        ("choices = ['a.x']\n[servers.a]\nrun = {run}\ndeny = ['x']", "not on the allow-list"),
    ],
)
def test_a_list_of_servers_that_cannot_be_meant_is_refused(tmp_path, text, words):
    (tmp_path / "tools.toml").write_text(text.format(run=json.dumps([sys.executable])))
    with pytest.raises(InionError, match=words):
        load_tools(tmp_path / "tools.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_an_allow_list_of_version_1_opens_however_it_was_saved(tmp_path, encoding):
    text = f"version = 1\r\n[tools.lamp]\r\ndescription = 'light the café'\r\nrun = {json.dumps([sys.executable])}"
    (tmp_path / "tools.toml").write_bytes(text.encode(encoding))
    assert load_tools(tmp_path / "tools.toml").tools["lamp"].description == "light the café"


def test_the_tool_finds_its_record_on_disk_and_its_arguments_untouched(run_program):
    code = "import json, sys; print(json.load(open('log.jsonl'))['decision'], sys.argv[1])"
    assert run_program(code, "$HOME;*")["output"] == "routed $HOME;*"


def test_nothing_runs_when_the_log_cannot_be_written(seat, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    chair = seat("yes", program(tmp_path, "open('ran', 'w')"))
    monkeypatch.setattr(os, "fsync", full)
    chair.gate.request("mine")
    with pytest.raises(InionError, match="nothing runs"):
        chair.decide()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("code", "status", "exit_code"), [("print('lit')", "succeeded", 0), ("print('lit'); exit(3)", "failed", 3)]
)
def test_a_tools_outcome_is_logged(run_program, code, status, exit_code):
    outcome = run_program(code)
    assert (outcome["of"], outcome["status"], outcome["exit_code"]) == (1, status, exit_code)
    assert "lit" in outcome["output"]


def test_a_tool_that_times_out_is_ended_with_its_children(run_program, tmp_path, monkeypatch):
    code = (
        "import os, subprocess, sys, time; child = subprocess.Popen([sys.executable, '-c', 'import time; "
        "time.sleep(100)']); print(child.pid, file=open('new', 'w'), flush=True); os.link('new', 'pid'); child.wait()"
    )
    wait = subprocess.Popen.wait

    def wait_from_the_childs_start(process, timeout=None):
        while process.poll() is None and not (tmp_path / "pid").exists():
            threading.Event().wait(0.02)
        return wait(process, timeout)

    monkeypatch.setattr(subprocess.Popen, "wait", wait_from_the_childs_start)
    assert run_program(code, timeout_s=0.1)["status"] == "timed_out"
    with suppress(psutil.NoSuchProcess):
        child = psutil.Process(int((tmp_path / "pid").read_text()))
        for _ in range(1000):
            if child.status() != psutil.STATUS_ZOMBIE:
                threading.Event().wait(0.02)
        assert child.status() == psutil.STATUS_ZOMBIE


@pytest.mark.skipif(sys.platform == "win32", reason="needs Linux or macOS")
@pytest.mark.parametrize("room_bytes", [500, 2000, 2100])
def test_a_full_disk_is_named_at_once_and_in_the_log_which_still_verifies(tmp_path, room_bytes):
    code = f"""
import pathlib, resource
from inion.routing.log import Log, LogEntry
log = Log(pathlib.Path("log.jsonl"))
resource.setrlimit(resource.RLIMIT_FSIZE, ({room_bytes}, {room_bytes}))
while True:
    log.append(LogEntry(decision="blocked", reason="gap"))
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert "(the disk is full)" in done.stderr
    chain = Chain(tmp_path / "log.jsonl", key_path().read_bytes())
    assert list(chain.records())[-1].end == "disk_full"
    assert chain.status == "verified" and "disk was full" in chain.message


def test_a_no_break_space_is_a_space_except_in_quotes(tmp_path):
    path = tmp_path / "tools.toml"
    path.write_text('[tools.mine]\ndescription\xa0=\xa0"a"\nrun = ["echo",\xa0"my\xa0file"]\n', "utf-8")
    assert list(load_tools(path).tools["mine"].command_line)[1:] == ["my\xa0file"]
