"""What the gate costs in time, on one core and synthetic signal: python benchmarks/gate.py"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
import tempfile
import time
from pathlib import Path

import anyio
import numpy as np
from mcp import Client, StdioServerParameters

from inion.routing.challenges.codes import FRAME_COUNT, CodeChallenge
from inion.routing.fitting import virtual_calibration
from inion.routing.machine import SeededDraws
from inion.routing.tools import load_tools
from inion.routing.windows import Window
from inion.sources.wearer.model import VirtualWearer

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.routing.assistant.world import notes_allow_list

_CHALLENGES, _CALLS = 40, 500


def in_words(times_s: list[float]) -> str:
    median, high = 1000 * np.percentile(times_s, [50, 95])
    return f"median {median:.1f} ms, 95th percentile {high:.1f} ms"


def looks() -> None:
    """Nobody answers, so every challenge has all ten looks. The first also lays out the undrawn codes."""
    codes, draws, looks_s = virtual_calibration().codes, SeededDraws("benchmark"), {}
    for number in range(_CHALLENGES):
        data_uv = VirtualWearer("away").signal_uv(20 * number, 2700)[2:]
        challenge = CodeChallenge(["yes", "no"], draws.codes(draws.seed(), 2, 1999), codes.model, 0.005, 250.0)
        challenge.add_frames(np.arange(FRAME_COUNT) * 250 / 60)
        while not challenge.is_over:
            (start, stop), count, began_s = challenge.wanted, len(challenge.looks), time.perf_counter()
            challenge.hear(Window(start, data_uv[:, start:stop], 250.0, True))
            if len(challenge.looks) > count:
                looks_s.setdefault(count, []).append(time.perf_counter() - began_s)
    print("A look at a code challenge, with 1,999 undrawn codes and five channels (target: 30 ms)")
    print(f"  the first: {in_words(looks_s[0])}\n  the last: {in_words(looks_s[9])}")


async def calls(folder: Path) -> None:
    """The same call by the official client, straight to a server and through the gate in turn."""
    tools = notes_allow_list(folder)
    program, *arguments = load_tools(tools).servers["notes"].run
    flags = ["-m", "inion", "gate", "mcp", "--tools", str(tools)]
    straight = StdioServerParameters(command=program, args=arguments, cwd=folder)
    gated = StdioServerParameters(command=sys.executable, args=flags, env={"INION_HOME": str(folder / "home")})
    async with Client(straight) as first, Client(gated) as second:
        times_s = [], []
        for _ in range(_CALLS):
            for client, own_s in zip((first, second), times_s, strict=True):
                began_s = time.perf_counter()
                result = await client.call_tool("read_note", {"name": "notes/shopping.txt"})
                own_s.append(time.perf_counter() - began_s)
                assert not result.is_error
    more = in_words(list(np.subtract(times_s[1], times_s[0])))
    print(f"A call that passes freely costs more by (target: 10 ms)\n  {more}")


if __name__ == "__main__":
    looks()
    with tempfile.TemporaryDirectory() as scratch:
        anyio.run(calls, Path(scratch))
