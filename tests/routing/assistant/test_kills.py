"""The client, the server, the proxy and the gate are killed at random moments."""

import json
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from tests.routing.assistant.world import journal, notes_allow_list

from inion.routing.challenges.rework import is_confirmed
from inion.routing.log import Chain, key_path

# A gate as `inion live --gate` runs it, with a wearer whose time passes as fast as it can while a call waits.
GATE = """
import sys, time
from pathlib import Path
from tests.routing.assistant.test_proxy import running_gate
from inion.routing.log import free_log_name
folder = Path(sys.argv[1])
with running_gate(folder / "tools.toml", free_log_name(folder / "gate.jsonl"), "yes,yes,no") as chair:
    print("ready", flush=True)
    for _ in sys.stdin:
        chair.gate.renew()
"""
# It passes its input on to the proxy, which it has started, as any client does.
CLIENT = """
import subprocess, sys
proxy = subprocess.Popen([sys.executable, "-m", "inion", "gate", "mcp", "--tools", sys.argv[1]], stdin=subprocess.PIPE)
for line in sys.stdin.buffer:
    proxy.stdin.write(line)
    proxy.stdin.flush()
"""
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


def start(code, argument):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([sys.executable, "-c", code, argument], cwd=Path(__file__).parents[3], text=True, **pipes)


def send(process, **message):
    print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)


def end(process):
    """Hang up, and wait until all that holds its output has gone."""
    with suppress(OSError):
        process.stdin.close()
    process.stdout.read()
    process.stdout.close()
    process.wait()


def logs_text(folder):
    return "".join(path.read_text() for path in folder.glob("gate*.jsonl"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs Linux or macOS")
def test_a_proxy_that_is_asked_to_stop_finishes_its_log_and_ends_its_servers(tmp_path):
    flags = "['gate', 'mcp', '--tools', sys.argv[1], '--log', sys.argv[1] + '.jsonl']"
    code = f"import sys; from inion.cli import main; main({flags})"
    proxy = start(code, notes_allow_list(tmp_path))
    send(proxy, id=0, method="initialize", params=HELLO)
    assert "inion-gate" in proxy.stdout.readline()
    servers = psutil.Process(proxy.pid).children()
    proxy.terminate()
    assert proxy.wait(60) == 0 and not psutil.wait_procs(servers, 120)[1]
    end(proxy)
    assert '"end":"closed"' in (tmp_path / "tools.toml.jsonl").read_text()


def test_no_call_runs_twice_or_without_a_logged_yes(tmp_path):
    chance, tools, gate = random.Random(0), notes_allow_list(tmp_path), None
    victims = ["client", "server", "proxy", "gate"] * 2
    chance.shuffle(victims)
    for turn, victim in enumerate(victims):
        client = start(CLIENT, tools)
        if gate is None:
            gate = start(GATE, tmp_path)
            assert gate.stdout.readline() == "ready\n"
        send(gate)
        send(client, id=0, method="initialize", params=HELLO)
        assert "inion-gate" in client.stdout.readline()
        send(client, method="notifications/initialized")
        for number in range(1, 5):
            call = {"name": "save_note", "arguments": {"name": f"turn{turn}-{number}", "text": "x"}}
            send(client, id=number, method="tools/call", params=call)
        # The most telling moments are just after a decision has reached the log, while its call is on its way.
        decided = chance.choice([1, 2])
        while logs_text(tmp_path).count(f'"name":"turn{turn}-') < decided:
            time.sleep(0.0005)
        time.sleep(chance.choice([0, 0.01, 0.1]) * chance.random())
        (proxy,) = psutil.Process(client.pid).children()
        (server,) = proxy.children()
        {"client": client, "server": server, "proxy": proxy, "gate": gate}[victim].kill()
        if victim in ("server", "gate"):
            # The assistant is told of every call, whatever became of it.
            answered = set()
            while len(answered) < 4:
                answered |= {json.loads(client.stdout.readline()).get("id")} - {None}
        end(client)
        if victim == "gate":
            end(gate)
            gate = None
    if gate:
        end(gate)

    chains = [Chain(path, key_path().read_bytes()) for path in tmp_path.glob("gate*.jsonl")]
    confirmed = Counter(
        each.proposal.call["name"] for chain in chains for each in chain.records() if is_confirmed(each)
    )
    ran = Counter(arguments["name"] for _, arguments in journal(tmp_path))
    assert all(chain.is_authentic for chain in chains)
    assert set(ran.values()) == {1} and ran <= confirmed and len(ran) < 4 * len(victims)
