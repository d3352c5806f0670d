"""`inion gate mcp` as a process, between the official client and the protocol's own servers."""

import json
import os
import subprocess
import sys
import threading
from contextlib import asynccontextmanager, contextmanager

import anyio
import pytest
from mcp import Client, StdioServerParameters
from tests.routing.assistant.reference_servers import reference_servers
from tests.routing.assistant.world import journal, notes_allow_list
from tests.routing.rig import Chair, records

from inion.formats.registry import write
from inion.routing.assistant.line import GateLine, claim_line
from inion.routing.log import Chain, key_path
from inion.sources.wearer.model import VirtualWearer
from inion.virtual.synthetic import synthetic


def allow(folder, **servers):
    """Each server is (command line, tools that pass)."""
    tables = [
        f"[servers.{name}]\nrun = {json.dumps(list(map(str, run)))}\npass = {json.dumps(passed)}\n"
        for name, (run, passed) in servers.items()
    ]
    (folder / "tools.toml").write_text("version = 2\n" + "".join(tables))
    return folder / "tools.toml"


@asynccontextmanager
async def assistant(tools, *flags, mode="auto"):
    arguments = ["-m", "inion", "gate", "mcp", "--tools", str(tools), *map(str, flags)]
    parameters = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    async with Client(parameters, mode=mode) as client:
        yield client


@contextmanager
def running_gate(tools, log, answers, **options):
    """What `inion live --gate` offers a proxy. Its wearer's time passes only while `chair.is_worn` is set."""
    chair, stopping = Chair(answers), threading.Event()
    chair.wearer = VirtualWearer(answers, noise=0.5)
    chair.is_worn = threading.Event()

    def feed():
        while not stopping.wait(0.002):
            if not chair.is_worn.is_set():
                chair.gate.router.idle()
            elif chair.gate.machine.question or chair.gate.machine.waiting_count:
                chair.wait(0.2)
            else:
                chair.gate.router.idle()

    with claim_line(tools) as address, chair.seat(log, tools, **options) as gate, GateLine(gate) as line:
        line.leave_address(address)
        chair.wait(3)
        chair.is_worn.set()
        feeder = threading.Thread(target=feed)
        feeder.start()
        try:
            yield chair
        finally:
            stopping.set()
            feeder.join()


def said(result):
    return result.content[0].text


def test_with_the_reference_servers_reads_pass_and_only_a_yes_writes(tmp_path, log, logged):
    files_server, git_server = reference_servers()
    work, text = tmp_path / "work", "Grüße\n\t<b>exactly</b> this \u202e"
    work.mkdir()
    (work / "old.txt").write_text("old")

    def git(*arguments):
        return subprocess.run(["git", "-C", work, *arguments], check=True, capture_output=True, text=True).stdout

    git("init")
    git("config", "user.name", "Test")
    git("config", "user.email", "test@example.com")
    tools = allow(
        tmp_path, files=([*files_server, work], ["read_text_file"]), git=([*git_server, work], ["git_status"])
    )

    async def play(chair):
        async with assistant(tools, "--log", tmp_path / "own.jsonl") as client:
            names = {tool.name for tool in (await client.list_tools()).tools}
            assert {"write_file", "read_text_file", "git_commit", "git_status"} <= names
            assert said(await client.call_tool("read_text_file", {"path": str(work / "old.txt")})) == "old"
            assert "old.txt" in said(await client.call_tool("git_status", {"repo_path": str(work)}))
            assert not chair.asked

            async def write_file(name):
                return await client.call_tool("write_file", {"path": str(work / name), "content": text})

            assert not (await write_file("yes.txt")).is_error
            assert "declined" in said(await write_file("no.txt"))
            assert "did not answer" in said(await write_file("silence.txt"))
            for tool, arguments in (("git_add", {"files": ["yes.txt"]}), ("git_commit", {"message": "Wanted"})):
                assert not (await client.call_tool(tool, {"repo_path": str(work), **arguments})).is_error
            assert (await client.call_tool("git_create_branch", {"repo_path": str(work), "branch_name": "b"})).is_error
            # The server says that this one only reads, which decides nothing.
            assert not (await client.call_tool("list_directory", {"path": str(work)})).is_error

            chair.is_worn.clear()
            chair.gate.router.clock = lambda: chair.now_s() + 60
            assert "have stopped" in said(await write_file("lost.txt"))

    with running_gate(tools, log, "yes,no,away,yes,yes,no,yes") as chair:
        anyio.run(play, chair)
    assert sorted(path.name for path in work.iterdir()) == [".git", "old.txt", "yes.txt"]
    assert (work / "yes.txt").read_bytes() == text.encode()
    assert git("log", "--format=%s").split() == ["Wanted"] and "b" not in git("branch").split()
    assert logged()[0]["proposal"]["shown"][-1] == 'content: "Grüße\\n\\t<b>exactly</b> this \\u202e"'
    assert len(chair.asked) == 7 and [each["outcome"]["status"] for each in logged("outcome")] == ["succeeded"] * 4
    own = Chain(tmp_path / "own.jsonl", key_path().read_bytes())
    assert [each.reason for each in own.records() if each.is_decision] == [each["reason"] for each in logged()]
    assert own.status == "verified"


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_a_held_call_sends_progress_and_one_that_is_cancelled_never_runs(tmp_path, log, logged, mode):
    tools = notes_allow_list(tmp_path)

    async def play():
        async with assistant(tools, mode=mode) as client:
            assert "inion live --gate tools.toml" in said(await client.call_tool("erase_note", {"name": "a"}))
            assert said(await client.call_tool("list_notes")) == "Did list_notes."
            assert "erase_all" not in {tool.name for tool in (await client.list_tools()).tools}
            with running_gate(tools, log, "yes") as chair:
                chair.is_worn.clear()
                with anyio.CancelScope() as waiting:

                    async def give_up(*_):
                        waiting.cancel()

                    await client.call_tool("erase_note", {"name": "b"}, progress_callback=give_up)
                while not logged():
                    await anyio.sleep(0.02)
                chair.is_worn.set()
                assert said(await client.call_tool("erase_note", {"name": "c"})) == "Did erase_note."

    anyio.run(play)
    assert journal(tmp_path) == [("erase_note", {"name": "c"})]
    assert [each["reason"] for each in logged()] == ["cancelled", "confirmed"]


@pytest.mark.parametrize("flags", [[], ["--run-tools"]])
def test_our_own_server_goes_behind_the_gate_and_a_virtual_wearer_runs_it_only_if_asked(tmp_path, flags):
    (tmp_path / "eeg").mkdir()
    write(synthetic(10), tmp_path / "eeg" / "a.npz")
    tools = allow(tmp_path, inion=([sys.executable, "-m", "inion", "mcp", "eeg"], []))

    async def play():
        async with assistant(tools, "--wearer", "yes", "--fast", *flags) as client:
            # The challenge is really random here, and this wearer misses about one in a hundred.
            for _ in range(4):
                if "did not answer" not in (answer := said(await client.call_tool("list_recordings", {"start": 0}))):
                    return answer

    answer = anyio.run(play)
    assert json.loads(answer)["total"] == 1 if flags else "--run-tools" in answer
    assert records(tmp_path / "gate-log.jsonl", "outcome")[0]["outcome"]["status"] == (
        "succeeded" if flags else "not_run"
    )


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (("erase_all", "erase_al"), "'erase_al', which notes does not have"),
        (("notes_server", "absent"), "did not start"),
    ],
)
def test_a_mistyped_tool_or_a_server_that_fails_is_named_and_nothing_is_served(tmp_path, change, words):
    tools = notes_allow_list(tmp_path)
    tools.write_text(tools.read_text().replace(*change))
    done = subprocess.run(
        [sys.executable, "-m", "inion", "gate", "mcp", "--tools", tools], input="", capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (1, "") and words in done.stderr and "Traceback" not in done.stderr
