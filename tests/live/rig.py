"""A real `inion live` in a process of its own, and a stand-in for NeuraDock's desktop program."""

import os
import queue
import re
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
from tests.signals import neuradock_rows, steady_uv

# On a busy machine, a report can take minutes. A test that passes never waits this long.
PATIENCE_S = 240
# On Windows `terminate` kills outright. Ctrl-Break asks, and goes to a whole group.
STOP = getattr(signal, "CTRL_BREAK_EVENT", signal.SIGTERM)
OWN_GROUP = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)

# A headless browser on a busy machine drops frames. With this init script its frames are stamped at an even 60 Hz, and
# those that it owes are made up at once. `stallFrames(n)` drops the next n.
STEADY_FRAMES = """{
  const periodMs = 1000 / 60;
  let frame = 0, waiting = [], isRunning = false;
  const channel = new MessageChannel();
  const step = () => {
    const earlyMs = (frame + 1) * periodMs - performance.now();
    if (earlyMs > 0) return setTimeout(step, earlyMs);
    const due = waiting;
    [waiting, isRunning] = [[], due.length > 0];
    frame++;
    for (const act of due) act(frame * periodMs);
    if (isRunning) channel.port2.postMessage(0);
  };
  channel.port1.onmessage = () => { if (waiting.length) step(); else isRunning = false; };
  window.stallFrames = (count) => { frame += count; };
  window.requestAnimationFrame = (act) => {
    waiting.push(act);
    if (isRunning) return;
    [frame, isRunning] = [Math.max(frame, Math.floor(performance.now() / periodMs)), true];
    setTimeout(step);
  };
}"""
# Whether a report's viewer shows traces: its first canvas has hundreds of different columns of pixels.
VIEWER_HAS_DRAWN = """() => {
  const canvas = document.querySelector("canvas"), { width, height } = canvas;
  canvas.scrollIntoView();
  const column = (x) => canvas.getContext("2d").getImageData(x, 0, 1, height).data.join();
  return width > 0 && height > 0 && new Set(Array.from({ length: width }, (_, x) => column(x))).size > 200;
}"""


def patient(noise=1.0):
    """The launcher for a test that runs a protocol or the gate, which stop at a hiccup of the stream or the window."""
    return Path(__file__).with_name("patient.py"), str(noise)


@contextmanager
def live(folder, *arguments, launcher=("-m", "inion")):
    """Its client has the token, and so has `client.link`. `launcher` may name a module that registers a source."""
    command = [sys.executable, *launcher, "live", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, creationflags=OWN_GROUP
    ) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith("Open"), f"{line}{process.stdout.read()}(exit code {process.wait()})"
            link, address, token = re.search(r"((http://[\d.:]+)/\?token=(\S+))", line).groups()
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(base_url=address, headers=headers, trust_env=False, timeout=PATIENCE_S) as client:
                client.process, client.link = process, link
                yield client
        finally:
            process.send_signal(STOP)
            output = process.communicate(timeout=PATIENCE_S)[0]
    assert "Traceback" not in output, output


def until(probe):
    deadline_s = time.monotonic() + PATIENCE_S
    while not (value := probe()):
        assert time.monotonic() < deadline_s, "it never happened"
        time.sleep(0.05)
    return value


def status_when(client, holds):
    return until(lambda: holds(status := client.get("/api/status").json()) and status)


def next_status(page):
    """Wait until the page has drawn another status."""
    page.evaluate("import('./server.js').then(({ on }) => new Promise((drawn) => on('status', () => drawn())))")


def open_participant_window(page, frames=STEADY_FRAMES):
    """`page` is the operator's. The window is small, as drawing it is most of what it costs."""
    window = page.context.new_page()
    window.set_viewport_size({"width": 640, "height": 480})
    if frames:
        window.add_init_script(frames)
    window.goto(f"{page.url}participant.html")
    page.locator("#screen", has_text="frames a second").wait_for()
    return window


def picture(page, name):
    """Set INION_SCREENSHOTS to a folder to keep a picture of each state."""
    if folder := os.environ.get("INION_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


class Desktop:
    """Sends the rows that it is given to whoever says `start`. None hangs up."""

    def __init__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._outbox = queue.Queue()
        threading.Thread(target=self._serve, daemon=True).start()

    def send(self, rows):
        self._outbox.put(rows and "".join(f"{row}\r\n" for row in rows).encode())

    def close(self):
        self._listener.close()
        self.send(None)

    def _serve(self):
        with suppress(OSError):
            unsent = None
            while True:
                with self._listener.accept()[0] as connection, suppress(ConnectionError):
                    assert connection.recv(64) == b"start"
                    # After a long silence Inion hangs up and calls again, and the rows must go to that call.
                    while (unsent := unsent or self._outbox.get()) and not select.select([connection], [], [], 0)[0]:
                        connection.sendall(unsent)
                        unsent = None


class Wearer:
    """Sends a Desktop clean synthetic rows in real time, without end. While it is `silent` they are lost."""

    def __init__(self, desktop, first_row=0):
        self.silent, self._desktop, self._sent, self._stopping = False, desktop, 5 * first_row, threading.Event()
        # It is made in the frequency domain, so its end leads smoothly into its start.
        self._data_uv = steady_uv(300)
        self._step, self._lost_count, self._lock = (0, range(0)), 0, threading.Lock()
        threading.Thread(target=self._send, daemon=True).start()

    def spoil(self, channel):
        """Add a step to a few of the next samples."""
        with self._lock:
            self._step = channel, range(self._sent + 100, self._sent + 110)

    def lose(self, row_count):
        """Leave out the next rows, of five samples each."""
        with self._lock:
            self._lost_count = row_count

    def close(self):
        self._stopping.set()

    def _send(self):
        began_s = time.monotonic() - self._sent / 250
        while not self._stopping.wait(0.04):
            with self._lock:
                start, self._sent = self._sent, int((time.monotonic() - began_s) * 50) * 5
                numbers, (channel, stepped) = np.arange(start, self._sent), self._step
                data_uv = self._data_uv.take(numbers, axis=1, mode="wrap")
                data_uv[channel] += 400 * np.isin(numbers, stepped)
                rows = neuradock_rows(data_uv, start_s=36_000 + start / 250, first_counter=start // 5)
                rows, self._lost_count = rows[self._lost_count :], max(0, self._lost_count - len(rows))
            if rows and not self.silent:
                self._desktop.send(rows)
