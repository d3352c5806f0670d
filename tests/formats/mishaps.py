"""Runs `inion record` many times, ends each run badly at a random moment, and prints what became of it as JSON.

python -m tests.formats.mishaps FOLDER COUNT

Each recorder is a fork of this process, which spares it the imports, and has a terminal of its own. A hang-up is that
terminal being closed. A full disk is a limit on the size of a file, which the system enforces in the middle of a write.
"""

import json
import mmap
import os
import random
import resource
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from inion.cli import main
from inion.formats.inion.header import Header
from inion.link.source import Arrived, LinkState, Samples
from inion.recording.signal import HEADSET_SIGNAL
from inion.sources.table import SOURCES, SourceKind

MISHAPS = ("kill", "hang-up", "full disk")
AT_ONCE = 20


def counts(start, stop):
    return np.arange(start, stop, dtype=np.int32) * np.arange(1, 8, dtype=np.int32)[:, None]


class Ramp:
    """It never runs ahead of real time to catch up, so that a second of signal is a second under any load."""

    fast, true_clock, link, header = False, False, LinkState(), Header(signal=HEADSET_SIGNAL, synthetic=True)
    now_s, close = staticmethod(time.perf_counter), list

    def __init__(self, given):
        self._given = given

    def poll(self):
        time.sleep(0.1)
        start = int(self._given[0])
        self._given[0] = start + 25
        return [Arrived(start + 24, self.now_s()), Samples(counts(start, start + 25), np.zeros((7, 25), np.uint8))]


def record(path, given, most_bytes):
    os.closerange(3, 1024)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
    SOURCES.append(SourceKind("ramp", lambda *_: Ramp(given)))
    try:
        main(["record", str(path), "--ramp", "1"])
    except SystemExit as end:
        os._exit(end.code)
    finally:
        os._exit(99)


def run(folder, number, given):
    """Yields whenever it has to wait."""
    generator, path, mishap = random.Random(number), folder / f"{number}.inion", MISHAPS[number % 3]
    most_bytes = generator.randrange(100, 20_000) if mishap == "full disk" else resource.RLIM_INFINITY
    copy_at, end_at = sorted(generator.uniform(25, 600) for _ in range(2))
    pid, terminal = os.forkpty()
    if pid == 0:
        record(path, given, most_bytes)
    os.set_blocking(terminal, False)
    outcome, said = {"number": number, "mishap": mishap}, b""
    while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
        with suppress(OSError, TypeError):
            said += os.read(terminal, 1 << 16)
        if "copied_at" not in outcome and given[0] >= copy_at:
            with suppress(FileNotFoundError):
                reached = int(given[0])
                shutil.copyfile(path, folder / f"{number}-copy.inion")
                outcome["copied_at"] = reached
        if mishap != "full disk" and terminal is not None and given[0] >= end_at:
            # Not only just after a poll.
            for _ in range(generator.randrange(20)):
                yield
            outcome["ended_at"] = int(given[0])
            if mishap == "kill":
                os.kill(pid, signal.SIGKILL)
            terminal = os.close(terminal)
        yield
    if terminal is not None:
        with suppress(OSError):
            while data := os.read(terminal, 1 << 16):
                said += data
        os.close(terminal)
    more = {"given": int(given[0]), "exit": os.waitstatus_to_exitcode(ended[1]), "said": said.decode(errors="replace")}
    print(json.dumps(outcome | more), flush=True)


if __name__ == "__main__":
    import inion.cli.record  # noqa: F401

    folder, count = Path(sys.argv[1]), int(sys.argv[2])
    shared = np.frombuffer(mmap.mmap(-1, 8 * count), np.int64)
    waiting, running = [run(folder, number, shared[number:]) for number in range(count)], []
    while waiting or running:
        if waiting and len(running) < AT_ONCE:
            running.append(waiting.pop())
        running = [each for each in running if next(each, "done") is None]
        time.sleep(0.005)
