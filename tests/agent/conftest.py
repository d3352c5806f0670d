import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from inion.formats.registry import write
from inion.recording.model import Marker, Recording
from inion.recording.signal import HEADSET_CHANNELS
from inion.run import analyze


@pytest.fixture(scope="session")
def faulty_recording():
    """A synthetic minute of 10 Hz alpha, with O1 flat from 20 to 26 s."""
    rng = np.random.default_rng(1)
    time_s = np.arange(60 * 250) / 250
    data_uv = (10 + 4 * np.sin(time_s / 3)) * np.sin(2 * np.pi * 10 * time_s) + rng.normal(0, 2, (7, time_s.size))
    data_uv[4, 20 * 250 : 26 * 250] = 0
    return Recording(data_uv, HEADSET_CHANNELS, 250.0, markers=(Marker(3, "Jane Roe blinked"),), hardware="inion")


@pytest.fixture(scope="session")
def load_result(faulty_recording):
    return analyze(faulty_recording, "load")


@pytest.fixture
def recording_file(faulty_recording, tmp_path):
    path = tmp_path / "study" / "patient smith.npz"
    path.parent.mkdir()
    write(faulty_recording, path)
    return path


class _Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.path, self.headers, body))
        reply = self.server.script(self, json.loads(json.loads(body)["messages"][1]["content"]))
        if reply is not None:
            self.send(200, json.dumps({"choices": [{"message": {"content": reply}}]}).encode())

    def send(self, status, body, headers=None):
        self.send_response(status)
        for header in (headers or {}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def chat(monkeypatch):
    """A configured chat server on loopback. It keeps each request, and answers with `script(handler, content)`."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Chat)
    server.requests, server.done = [], threading.Event()
    server.script = lambda handler, content: content.get("draft", '{"entries": []}')
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("INION_LLM_URL", f"http://127.0.0.1:{server.server_port}/v1")
    monkeypatch.setenv("INION_LLM_MODEL", "scripted")
    monkeypatch.setenv("INION_LLM_KEY", "sk-test-key")
    yield server
    server.done.set()
    server.shutdown()
    server.server_close()


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Synthetic: in sums, person N's alpha has 1 / (N + 1) of its amplitude at rest, and only sub-02's beta falls."""
    folder = tmp_path_factory.mktemp("roe-lab") / "study"
    folder.mkdir()
    time_s, rng = np.arange(20 * 250) / 250, np.random.default_rng(2)
    markers = tuple(Marker(1 + at, code) for at, code in enumerate(["11", "12", "21"] * 5))
    for person in (1, 2, 3):
        for task, alpha_uv in (("rest", 24), ("sums", 24 / (person + 1))):
            beta_uv = 2 if (person, task) == (2, "sums") else 4
            waves_uv = alpha_uv * np.sin(2 * np.pi * 10 * time_s) + beta_uv * np.sin(2 * np.pi * 16 * time_s)
            recording = Recording(waves_uv + rng.normal(0, 1, (7, time_s.size)), HEADSET_CHANNELS, 250.0)
            write(recording, folder / f"sub-0{person}_task-{task}.npz")
    (folder / "participants.tsv").write_text("participant_id\thand\nsub-01\tdexter\nsub-02\tsinister\nsub-03\tdexter\n")
    (folder.parent / "marked").mkdir()
    write(replace(recording, markers=markers), folder.parent / "marked" / "faces.npz")
    return folder
