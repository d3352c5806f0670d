import json
import socket
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import httpx
import jsonschema
import numpy as np
import pytest
from click.testing import CliRunner
from tests.live.rig import Desktop, Wearer, live, status_when, until
from tests.signals import headset, neuradock_rows, steady_uv
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import inion
from inion.cli import main
from inion.live.contract import ApiLink
from inion.live.guard import BURST, MAX_BODY_BYTES
from inion.live.server import openapi
from inion.live.tracker import Tracker
from inion.recording.model import Block
from inion.recording.signal import HEADSET_CHANNELS

ROOT = Path(__file__).parent.parent.parent
DATA = headset(steady_uv(30)).data_uv
ROWS = neuradock_rows(DATA, first_counter=0)
CURRENT = {
    "sample_index", "time_sec", "quality_status", "visual_load_index", "alpha_state", "posterior_log_alpha_power",
    "alpha_suppression_from_baseline", "alpha_peak_hz", "alpha_asymmetry_right_minus_left",
}  # fmt: skip


def check(content, model):
    jsonschema.validate(content, {"$ref": f"#/components/schemas/{model}", "components": openapi()["components"]})
    return content


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    with closing(Desktop()) as desktop:
        arguments = ("--tcp", desktop.address, "--allow-origin", "HTTP://Lab.test:80/")
        with live(tmp_path_factory.mktemp("live"), *arguments) as client:
            yield client


def test_the_published_contract_is_the_servers(idle):
    assert idle.get("/api/openapi.json").json() == json.loads((ROOT / "docs/openapi.json").read_bytes())


def test_status_has_neuradocks_fields_and_withholds_them_when_the_stream_stops(tmp_path, desktop):
    with live(tmp_path, "--tcp", desktop.address) as client:
        assert check(client.get("/api/health").json(), "Health")["sampling_rate_hz"] == 250
        assert client.get("/api/status").json()["status"] == "waiting_for_data"
        desktop.send(ROWS[:500])
        status = check(status_when(client, lambda status: len(status["history"]) == 7), "Status")
        assert set(status["history"][-1]) >= CURRENT
        offline = inion.analyze(headset(DATA[:, :2500]), "load").windows
        assert [each["posterior_alpha_power"] for each in status["history"]] == [
            w.posterior_alpha_power for w in offline
        ]
        stopped = status_when(client, lambda status: status["stream"]["status"] == "stalled")
        assert (stopped["status"], stopped["current"], stopped["spectrum"]) == ("waiting_for_data", None, None)
        assert (stopped["channels"], stopped["stream"]["connected"]) == ([], False)
        assert "stopped" in stopped["withheld"]
        time.sleep(2)  # The program paused for at least this long, so what it sends now is current, not late.
        with closing(Wearer(desktop, first_row=500)):
            status_when(client, lambda status: status["status"] == "ok")


def test_posted_samples_are_analysed_apart_from_the_stream(idle):
    def post(data_uv, reset=False):
        return check(idle.post("/api/analyze", json={"samples": data_uv.T.tolist(), "reset": reset}).json(), "Status")

    assert post(DATA[:, :600], reset=True)["status"] == "warming_up"
    status = post(DATA[:, 600:2000])
    assert (status["status"], status["current"]["sample_index"], status["quality"]["status"]) == ("ok", 2000, "pass")
    flat = DATA[:, :250].copy()
    flat[4] = 0
    status = post(flat)
    assert (status["current"]["visual_load_index"], status["current"]["quality_status"]) == (None, "warning")
    assert "flatline" in status["channels"][4]["reasons"] and "flatline on O1" in status["withheld"]
    assert idle.get("/api/status").json()["stream"]["samples_received"] == 0


def test_the_mains_ridden_example_gets_advice_to_refit(idle, recordings):
    samples = inion.read(recordings / "neuradock/example_data_usb.txt", channels=HEADSET_CHANNELS).data_uv.T.tolist()
    status = idle.post("/api/analyze", json={"samples": samples, "reset": True}).json()
    advised = {channel["name"] for channel in status["channels"] if channel["fault"] == "mains noise"}
    assert advised == {"CP5", "O1"} and status["quality"] == {"status": "warning", "bad_channel_candidates": ["CP6"]}


def test_markers_reach_the_file_whole_and_a_stalled_client_costs_it_nothing(tmp_path, desktop):
    with live(tmp_path, "--tcp", desktop.address, "--record", "a.inion") as client:
        stalled = socket.create_connection(("127.0.0.1", client.base_url.port))
        stalled.sendall(b"GET /api/events HTTP/1.1\r\nHost: localhost\r\n\r\n")
        with client.stream("GET", "/api/events") as events:
            lines = events.iter_lines()
            next(lines)
            desktop.send(ROWS)
            samples = check(json.loads(next(line for line in lines if "data_uv" in line)[6:]), "Samples")
        np.testing.assert_array_equal(samples["data_uv"], DATA[:, : len(samples["data_uv"][0])])
        subprocess.run([sys.executable, ROOT / "examples/send_markers.py", str(client.base_url)], check=True)
        texts = [f"{at} " + "x" * 9000 for at in range(600)]  # More than the stalled client's socket and queue hold.
        assert all(client.post("/api/markers", json={"text": text}).json()["recorded"] for text in texts)
        assert client.post("/api/recording/start").status_code == 409
    stalled.close()
    assert client.process.returncode == 0
    recording = inion.read(tmp_path / "a.inion")
    np.testing.assert_array_equal(recording.data_uv[:, :7500], DATA)
    assert {marker.text for marker in recording.markers} == {"trial 1", "trial 2", "trial 3", *texts}


def test_a_marker_outside_a_recording_says_that_it_is_in_no_file(idle):
    assert check(idle.post("/api/markers", json={"text": "a"}).json(), "Marker")["recorded"] is False


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.test:8765"},
        {"Host": "localhost.rebound.test"},
        {"Origin": "http://other.test"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_pages_can_neither_read_nor_command(idle, headers):
    for method, path in [("GET", "/api/status"), ("GET", "/api/events"), ("POST", "/api/recording/start")]:
        response = idle.request(method, path, headers=headers)
        assert (response.status_code, response.headers.get("access-control-allow-origin")) == (403, None)
    assert idle.get("/api/status").json()["recorder"]["recording"] is None


def test_a_named_origin_is_allowed(idle):
    for method, code in (("GET", 200), ("OPTIONS", 204)):
        response = idle.request(method, "/api/status", headers={"Origin": "http://lab.test"})
        assert (response.status_code, response.headers["access-control-allow-origin"]) == (code, "http://lab.test")


@pytest.mark.parametrize(
    ("path", "body", "code", "word"),
    [
        ("analyze", b'{"samples": [[1, 2]]}', 400, "samples.0"),
        ("analyze", b'{"samples": [[1e999, 2, 3, 4, 5, 6, 7]]}', 400, "samples.0.0"),
        ("analyze", b"[" * 100_000, 400, "body"),
        ("markers", b"\xff", 400, "body"),
        ("markers", json.dumps({"text": "a", "at_unix_s": time.time() * 1000}).encode(), 400, "seconds"),
        ("markers", b" " * (MAX_BODY_BYTES + 1), 413, "MiB"),
        ("report", b"", 409, "no finished recording"),
        ("nothing", b"", 404, "Not Found"),
    ],
    ids=range(8),
)
def test_bad_requests_get_their_reason(idle, path, body, code, word):
    response = idle.post(f"/api/{path}", content=iter([body]))
    assert response.status_code == code
    assert word in check(response.json(), "Problem")["error"]


def test_beyond_loopback_needs_a_token(monkeypatch):
    monkeypatch.delenv("INION_LIVE_TOKEN", raising=False)
    result = CliRunner().invoke(main, ["live", "--replay", "absent.inion", "--listen", "127.0.0.2"])
    assert result.exit_code == 2 and "INION_LIVE_TOKEN" in result.output


def test_a_token_is_asked_of_everyone_and_a_flood_is_slowed(tmp_path, desktop, monkeypatch):
    monkeypatch.setenv("INION_LIVE_TOKEN", "correct-horse-battery")
    with live(tmp_path, "--tcp", desktop.address) as client:
        del client.headers["Authorization"]
        assert [client.get(path).status_code for path in ("/", "/api/status", "/?token=wrong")] == [401] * 3
        assert client.get("/api/status", headers={"Authorization": "Bearer correct-horse-battery"}).status_code == 200
        assert client.get("/?token=correct-horse-battery", follow_redirects=True).status_code == 200
        with socket.create_connection(("127.0.0.1", client.base_url.port)) as flood:
            request = b"GET /x HTTP/1.1\r\nHost: localhost\r\n\r\n"
            until(lambda: flood.sendall(request * (BURST // 10)) or b" 429 " in flood.recv(1 << 20))


def test_what_names_a_participant_or_gives_a_report_needs_the_links_token(tmp_path, desktop):
    with (
        live(tmp_path, "--tcp", desktop.address, "--study", "day") as client,
        httpx.Client(base_url=client.base_url, trust_env=False) as stranger,
    ):
        client.post("/api/study/participant", json={"id": "P77", "notes": "thick hair"})
        assert "P77" in client.post("/api/recording/start").text
        open_paths = {f"/api/{name}" for name in ("health", "clock", "status", "events", "markers", "analyze")}
        guarded = [(method, path) for path, routes in openapi()["paths"].items() for method in routes]
        guarded += [("get", path) for path in ("/report", "/reports/a/report.html", "/group/index.html", "/api/setup")]
        for method, path in guarded:
            if path not in open_paths:
                assert stranger.request(method, path, params={"token": "wrong"}).status_code == 401, path
        assert stranger.post("/api/markers", json={"text": "go"}).json()["recorded"]
        status = stranger.get("/api/status")
        assert status.json()["recorder"]["recording"] == "task-rest_run-1.inion" and "P77" not in status.text
        with stranger.stream("GET", "/api/events") as events:
            assert "P77" not in next(line for line in events.iter_lines() if "recorder" in line)
        with connect(f"ws://127.0.0.1:{client.base_url.port}/page/events", proxy=None) as socket_events:
            assert "P77" not in next(message for message in socket_events if "recorder" in message)
        stranger.get(client.link)
        assert stranger.get("/api/study").json()["notes"] == "thick hair"


def test_a_reports_folder_is_served_and_nothing_outside_it(tmp_path, desktop):
    (tmp_path / "secret.txt").write_text("secret")
    with live(tmp_path, "--tcp", desktop.address, "--record", "a b.inion", "--workflow", "quality") as client:
        desktop.send(ROWS[:300])
        status_when(client, lambda status: status["stream"]["samples_received"] == 1500)
        client.post("/api/recording/stop")
        assert "<h1" in client.get("/report", follow_redirects=True).text
        assert client.get("/reports/a b.inion/results.json").json()["quality"]
        for path in ("%2e%2e/secret.txt", str(tmp_path / "secret.txt"), "%00", ""):
            assert client.get(f"/reports/a b.inion/{path}").status_code == 404


def test_a_marker_can_have_columns_and_a_time_on_the_servers_clock(tmp_path, desktop):
    with live(tmp_path, "--tcp", desktop.address, "--record", "a.inion") as client:
        desktop.send(ROWS[:100])
        status_when(client, lambda status: status["stream"]["samples_received"] == 500)
        now_s, columns = client.get("/api/clock").json()["now_s"], {"correct": True, "response_time": 0.4, "bad": None}
        client.post("/api/markers", json={"text": "a", "at_s": now_s - 1, "columns": columns})
        client.post("/api/markers", json={"text": "b", "at_s": now_s})
        assert client.post("/api/markers", json={"text": "c", "at_s": now_s, "at_unix_s": time.time()}).is_client_error
    first, second = inion.read(tmp_path / "a.inion").markers
    assert first.columns == {"correct": "1", "response_time": "0.4"}
    assert second.onset_s - first.onset_s == pytest.approx(1, abs=0.04)


def test_a_port_in_use_is_a_clear_error(idle, desktop):
    result = CliRunner().invoke(main, ["live", "--tcp", desktop.address, "--port", str(idle.base_url.port)])
    assert result.exit_code == 1 and "--port" in result.output


def test_the_verdict_says_when_the_stream_stopped_before_the_recording(tmp_path, desktop):
    with live(tmp_path, "--tcp", desktop.address, "--record", "a.inion") as client:
        desktop.send(ROWS[:100])
        status_when(client, lambda s: (s["stream"]["samples_received"], s["stream"]["status"]) == (500, "stalled"))
        client.post("/api/recording/stop")
        report = client.post("/api/report").json()
    assert report["quality_status"] == "warning"
    assert "stream stopped" in report["summary"][0]


def test_a_name_and_a_duration_are_honoured_and_any_other_field_is_said_to_be_unused(tmp_path, desktop):
    with live(tmp_path, "--tcp", desktop.address) as client:
        for name in ("../a", "a/b", ".hidden", "c:d"):
            assert client.post("/api/recording/start", json={"name": name}).status_code == 400
        started = client.post("/api/recording/start", json={"name": "pilot 1", "colour": "red"}).json()
        assert (started["recording"], started["unused_fields"]) == ("pilot 1.inion", ["colour"])
        desktop.send(ROWS[:100])
        status_when(client, lambda status: status["stream"]["samples_received"] == 500)
        assert "unused_fields" not in client.post("/api/markers", json={"text": "a", "duration_s": 1.5}).json()
        assert client.post("/api/markers", json={"text": "b", "duration_s": -1}).status_code == 400
        assert client.post("/api/recording/stop", content=b"{now").json()["finished"] == "pilot 1.inion"
        assert client.post("/api/recording/start", json={"name": "pilot 1.inion"}).status_code == 409
    assert [(m.text, m.duration_s) for m in inion.read(tmp_path / "pilot 1.inion").markers] == [("a", 1.5)]


def test_the_pages_socket_is_guarded_as_the_routes_are(idle):
    address = f"ws://127.0.0.1:{idle.base_url.port}/page/events"
    with connect(address, origin=f"http://127.0.0.1:{idle.base_url.port}", proxy=None) as own:
        assert own.recv(30).startswith("event: health")
    with pytest.raises(InvalidStatus, match="403"):
        connect(address, origin="http://other.test", proxy=None)


def test_routes_that_need_a_study_a_protocol_or_the_headset_say_so(idle):
    for path, body in [
        ("study/participant", {"id": "1"}),
        ("protocol/pause", {"on": True}),
        ("impedance", {"on": True}),
    ]:
        assert idle.post(f"/api/{path}", json=body).status_code == 409
    assert (idle.head("/api/status").status_code, idle.get("/api/analyze").status_code) == (200, 405)


def test_the_load_index_starts_afresh_with_each_recording():
    tracker, link = Tracker(), ApiLink(connected=True, status="streaming", samples_received=0)

    def indices(data_uv):
        for at in range(0, data_uv.shape[1], 100):
            tracker.push(Block(tracker.length, data_uv[:, at : at + 100], np.zeros((7, 100), np.uint8)))
        return [each.visual_load_index for each in tracker.status(link).history]

    indices(steady_uv(62, alpha=40)[:, :15_100])
    tracker.start_afresh()
    assert tracker.status(link).current.visual_load_index is None
    # Against the first person's tenfold alpha, each of these windows would rank near 100.
    second = indices(steady_uv(40, seed=1))
    assert len(second) == 40 and 30 < np.median(second[10:]) < 70


def test_a_long_outage_leaves_no_blame_on_the_electrodes():
    tracker, data_uv, statuses = Tracker(), steady_uv(36), []
    data_uv[:, 2500:7500] = np.nan
    for at in range(0, 9000, 250):
        tracker.push(Block(at, data_uv[:, at : at + 250], np.zeros((7, 250), np.uint8)))
        statuses.append(tracker.status(ApiLink(connected=True, status="streaming", samples_received=0)))
    assert [bool(status.link_fault) for status in statuses] == [False] * 10 + [True] * 20 + [False] * 6
    assert not any(status.quality.bad_channel_candidates for status in statuses)
    assert {channel.status for status in statuses for channel in status.channels} == {"pass"}
    assert statuses[-1].current.quality_status == "pass"
