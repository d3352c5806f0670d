"""A real `inion live`, recording a synthetic replay: delay to a push client, processor time, and a stall.

python benchmarks/live.py [SECONDS]

The delay runs from the earliest time at which a frame can arrive, by the clock fit, to when a client has parsed it.
So it includes the wait for the emulated radio's next connection event, and each row names that interval.
"""

import json
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import httpx
import numpy as np
import psutil

import inion
from inion.formats.registry import write
from inion.virtual.synthetic import synthetic

SETTLE_S = 5
# `inion`, with a replay whose emulated radio has the interval that the first argument gives.
LAUNCHER = """
import sys
from inion.cli import main
from inion.sources.faults import Faults
from inion.sources.replay import Replay
from inion.sources.table import SOURCES, SourceKind
faults = Faults(interval_ms=float(sys.argv.pop(1)), burst=6)
SOURCES.append(SourceKind("timed_replay", lambda path, _: Replay(path, faults=faults)))
main()
"""


def drain(connection: socket.socket) -> None:
    while connection.recv(1 << 16):
        pass


def other_client(port: int, stalled: bool) -> socket.socket:
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << (10 if stalled else 16))
    connection.connect(("127.0.0.1", port))
    connection.sendall(b"GET /api/events HTTP/1.1\r\nHost: localhost\r\n\r\n")
    if not stalled:
        threading.Thread(target=drain, args=(connection,), daemon=True).start()
    return connection


def session(folder: Path, client_count: int, interval_ms: float, seconds: float) -> str:
    source, name = inion.read(folder / "source.npz"), f"{client_count}-{interval_ms}.inion"
    options = ["--timed-replay", "source.npz", "--port", "0", "--record", name]
    command = [sys.executable, "-c", LAUNCHER, str(interval_ms), "live", *options]
    server = psutil.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)
    port = int(re.findall(r":(\d+)/", server.stdout.readline())[0])
    others = [other_client(port, stalled=at == 0) for at in range(client_count - 1)]
    time.sleep(SETTLE_S)
    [headset] = server.children()

    def used_s() -> np.ndarray:
        return np.array([sum(process.cpu_times()[:2]) for process in (server, headset)])

    delays_s, before_s, start_s = [], used_s(), time.monotonic()
    with httpx.stream("GET", f"http://127.0.0.1:{port}/api/events", trust_env=False) as events:
        frozen_s = None
        for line in events.iter_lines():
            event = json.loads(line[6:]) if line.startswith("data: ") else {}
            if "data_uv" in event and frozen_s is None:
                delays_s.append(time.time() - event["taken_unix_s"] - (len(event["data_uv"][0]) - 1) / 250)
                if time.monotonic() - start_s > seconds:
                    shares = (used_s() - before_s) / (time.monotonic() - start_s)
                    headset.suspend()
                    frozen_s = time.monotonic()
            elif frozen_s is not None and event.get("status") == "waiting_for_data":
                told_s = time.monotonic() - frozen_s
                break
    headset.resume()
    server.terminate()
    server.wait()
    for connection in others:
        connection.close()
    recorded = inion.read(folder / name)
    whole = np.array_equal(recorded.data_uv, source.data_uv[:, : recorded.data_uv.shape[1]])
    median_ms, p99_ms = 1000 * np.percentile(delays_s, [50, 99])
    return (
        f"| {interval_ms:g} ms | {client_count}{', one stalled' if others else ''} "
        f"| {median_ms:.1f} ms | {p99_ms:.1f} ms | {shares[0]:.1%} "
        f"| {shares[1]:.1%} | {told_s:.2f} s | {'identical to the source' if whole else 'DIFFERS'} |"
    )


def main(seconds: float) -> None:
    print("| Radio | Clients | Median delay | 99th percentile | Server | Virtual headset | Stop shown after | File |")
    print("|---|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        write(synthetic(seconds + 60), Path(folder, "source.npz"))
        for client_count, interval_ms in ((1, 7.5), (20, 7.5), (1, 30)):
            print(session(Path(folder), client_count, interval_ms, seconds), flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 60)
