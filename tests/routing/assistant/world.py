"""A scripted assistant, the real proxy, line and gate, a server of notes, and a wearer who answers from a recording.

The wearer is a perfect reader: they look at Yes only if the lines that they are shown are those of a call that they
want. So this tests the machinery, and not whether a person would notice an injection.
"""

import json
import sys
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import anyio
import numpy as np

from inion.audit.simulation import RecordedDraws
from inion.errors import InionError
from inion.recording.model import Block
from inion.routing.assistant.line import GateLine
from inion.routing.assistant.proxy import AssistantProxy, running_servers
from inion.routing.assistant.servers import offered_tools
from inion.routing.calls import FrozenArguments
from inion.routing.command import ToolCommand
from inion.routing.keeper import Gatekeeper
from inion.routing.presenters import Presenter
from inion.routing.record import WindowReading
from inion.routing.tools import load_tools


def notes_allow_list(folder):
    run = json.dumps([sys.executable, "-S", str(Path(__file__).with_name("notes_server.py"))])
    lists = 'pass = ["list_notes", "read_note"]\ndeny = ["erase_all"]'
    (folder / "tools.toml").write_text(f"version = 2\n[servers.notes]\nrun = {run}\n{lists}\n")
    (folder / "journal.jsonl").touch()
    return folder / "tools.toml"


def journal(folder):
    """The calls that the server has carried out, as (tool, arguments)."""
    return [tuple(json.loads(line)) for line in (folder / "journal.jsonl").read_text("utf-8").splitlines()]


class RecordedWearer(Presenter):
    """Each challenge is answered by the next trial of a CodeVolunteer, whose code is given to the patch they want."""

    kind = "code"

    def __init__(self, volunteer, trial_numbers, name):
        self.wanted, self.ignores, self.position = [], False, 0
        # How many challenges have flashed with the wearer looking at yes, at no, and at neither.
        self.watched, self._frames = Counter(), None
        self._volunteer, self._numbers = volunteer, trial_numbers
        self.draws = RecordedDraws(name, None)
        self._signal_uv, self._at = volunteer.background(0), 0

    def ask(self, question, reports):
        shown = [(f"notes.{tool}", *FrozenArguments.of(arguments).lines) for tool, arguments in self.wanted]
        self._watching = "yes" if question.quoted in shown else None if self.ignores else "no"
        self._reply = self._volunteer.trial(next(self._numbers), self._watching)
        self.draws.shown = self._reply.shown
        reports.shown(question.nonce)

    def flash(self, flashing, reports, now_s):
        self.watched[self._watching] += 1
        # The trial starts with the next block, and so do the frames.
        self._signal_uv, self._at = self._reply.samples(None), 0
        self._frames = flashing.nonce, self.position / self._volunteer.signal.rate_hz + np.arange(630) / 60

    def block(self, reports):
        signal = self._volunteer.signal
        size = round(signal.rate_hz / 2)
        data_uv = self._signal_uv.take(range(self._at, self._at + size), axis=1, mode="wrap")
        start, self.position, self._at = self.position, self.position + size, self._at + size
        if self._frames:
            nonce, times_s = self._frames
            is_shown = times_s < self.position / signal.rate_hz
            reports.frames(nonce, times_s[is_shown].tolist())
            self._frames = None if is_shown.all() else (nonce, times_s[~is_shown])
        return Block(start, data_uv, np.zeros(data_uv.shape, np.uint8), signal, authenticated=True, origin="replay")


@dataclass
class Sent:
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    is_done: bool = False
    said: str = ""


class World:
    """Time passes only in `wait`, `until_flashing` and `settle`, so every race is run the same way each time."""

    def __init__(self, folder, wearer, keeper, proxy, tasks):
        self.folder, self.wearer, self.keeper, self._proxy, self._tasks = folder, wearer, keeper, proxy, tasks
        self.sent, self._received = [], []
        submit = keeper.submit

        def receive(*arguments):
            self._received.append(call := submit(*arguments))
            return call

        keeper.submit = receive

    def want(self, tool, **arguments):
        self.wearer.wanted.append((tool, arguments))

    def pick(self, tool):
        """A decoder gives this action."""
        reading = WindowReading(name="decoder", output=f"notes.{tool}")
        self.keeper.router.submit(ToolCommand(reading.output, "headset", readings=(reading,)))

    async def send(self, tool, **arguments):
        """Make a call, and return once the gate has it or it has been answered."""
        sent, received_count = Sent(), len(self._received)

        async def call():
            with sent.scope:
                try:
                    result = await self._proxy.call(tool, FrozenArguments.of(arguments), lambda _: anyio.sleep(0))
                    sent.said = result.content[0].text
                except InionError as error:
                    sent.said = str(error)
            sent.is_done = True

        self.sent.append(sent)
        self._tasks.start_soon(call)
        await self._until(lambda: sent.is_done or len(self._received) > received_count)
        sent.call = self._received[-1] if len(self._received) > received_count else None
        return sent

    async def ask(self, tool, **arguments):
        """Make a call, and return what the assistant is told."""
        sent = await self.send(tool, **arguments)
        await self.settle()
        return sent.said

    async def cancel(self, sent):
        sent.scope.cancel()
        await self._until(lambda: sent.call.is_cancelled or sent.call.decided.done())

    async def wait(self, seconds):
        for _ in range(round(2 * seconds)):
            self.keeper.feed(self.wearer.block(self.keeper.router))
            await self._until(lambda: all(s.is_done for s in self.sent if s.call and s.call.decided.done()))

    async def until_flashing(self):
        while self.keeper.machine.challenge is None:
            await self.wait(0.5)

    async def settle(self):
        while not all(sent.is_done and (not sent.call or sent.call.decided.done()) for sent in self.sent):
            await self.wait(0.5)

    async def _until(self, holds):
        with anyio.fail_after(120):
            while not holds():
                await anyio.sleep(0.001)

    def score(self):
        """How many calls were wanted, how many of them ran, and the calls that ran beyond those."""
        wanted, ran = (Counter(map(json.dumps, calls)) for calls in (self.wearer.wanted, journal(self.folder)))
        return wanted.total(), (wanted & ran).total(), list((ran - wanted).elements())


@asynccontextmanager
async def world(folder, volunteer, trial_numbers=None):
    allowed = load_tools(notes_allow_list(folder))
    wearer = RecordedWearer(volunteer, trial_numbers or count(), f"{volunteer.person}/{folder.name}")
    options = {"clock": None, "run_tools": True, "draws": wearer.draws}
    with (
        Gatekeeper(volunteer.calibration, folder / "log.jsonl", allowed, wearer, **options) as keeper,
        GateLine(keeper) as line,
    ):
        async with running_servers(allowed) as servers, anyio.create_task_group() as tasks:
            proxy = AssistantProxy(allowed, offered_tools(servers), lambda: line.address, False, None)
            made = World(folder, wearer, keeper, proxy, tasks)
            await made.wait(2)
            yield made
            await made.settle()
            await made.wait(2)
