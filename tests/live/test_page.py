"""The page in headless Chromium. Set INION_SCREENSHOTS to a folder to keep a picture of each state."""

import functools
import re
import threading
from contextlib import closing
from dataclasses import replace
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from playwright.sync_api import expect
from tests.live.rig import Desktop, live, picture, until
from tests.signals import neuradock_rows, steady_uv

import inion
from inion.formats.registry import write
from inion.recording.signal import HEADSET_CHANNELS

EXAMPLES = Path(__file__).parent.parent.parent / "examples"
MARKER = '<img src=x onerror="window.injected=1"> & <b>go</b>'


def test_a_whole_session_on_a_real_recording(page, recordings, tmp_path):
    source = inion.read(recordings / "neuradock/example_data_usb.txt", channels=HEADSET_CHANNELS)
    # A stretch in which three electrodes are bad and the others pass, repeated for however long the test takes.
    looped = np.tile(np.hstack([source.data_uv[:, 4750:8000], source.data_uv[:, 7999:4749:-1]]), 8)
    write(replace(source, data_uv=looped, flags=None), tmp_path / "&lt;a.npz")
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    with live(tmp_path, "--replay", "&lt;a.npz") as client:
        page.goto(client.link)
        expect(page.locator("#state")).to_contain_text("Streaming")
        expect(page.locator("#source")).to_contain_text("&lt;a.npz")
        page.click("#record")
        expect(page.locator("#record")).to_contain_text("Stop recording")
        drawn = set()
        until(
            lambda: drawn.add(page.evaluate("document.querySelector('#traces canvas').toDataURL()")) or len(drawn) > 3
        )
        expect(page.locator("#advice")).to_contain_text(re.compile("O1.*: mains noise – reseat the electrode"))
        picture(page, "withheld")

        page.keyboard.press("7")
        expect(page.locator("#marked")).to_contain_text(": 7")
        page.fill("#marker-text", MARKER)
        page.keyboard.press("Enter")
        expect(page.locator("#marked")).to_contain_text(MARKER)
        expect(page.locator("#load")).to_have_text(re.compile(r"\d+"))
        page.fill("#question", "Can this diagnose epilepsy?")
        page.keyboard.press("Enter")
        expect(page.locator("#answer")).to_contain_text(re.compile("diagnos", re.IGNORECASE))
        picture(page, "recording")

        page.click("#record")
        with page.expect_popup() as opened:
            page.click("#open-report")
        picture(page, "stopped")
        report = opened.value
        expect(report.locator("td", has_text=MARKER)).to_be_visible()
        picture(report, "report")
        assert (page.evaluate("window.injected"), report.evaluate("window.injected")) == (None, None)
        assert page.evaluate("document.documentElement.scrollHeight") <= 720
    expect(page.locator("#state")).to_contain_text("No server")
    expect(page.locator("#load")).to_have_text("–")
    assert {marker.text for marker in inion.read(next(tmp_path.glob("*.inion"))).markers} == {"7", MARKER}
    assert not errors
    assert all(url.startswith(str(client.base_url)) for url in requests)


def test_when_the_stream_stops_the_page_and_the_example_show_no_old_value(page, tmp_path):
    site = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=EXAMPLES))
    threading.Thread(target=site.serve_forever, daemon=True).start()
    origin = f"http://127.0.0.1:{site.server_port}"
    rows = iter(neuradock_rows(steady_uv(600)))
    with (
        site,
        closing(Desktop()) as desktop,
        live(tmp_path, "--tcp", desktop.address, "--allow-origin", origin) as client,
    ):
        example = page.context.new_page()
        example.goto(f"{origin}/adaptive_page.html?port={client.base_url.port}")
        page.goto(client.link)
        expect(page.locator("#state")).to_contain_text("Waiting")
        picture(page, "waiting")

        def both_show_an_index():
            desktop.send([next(rows) for _ in range(25)])
            return all(each.text_content("#load").isdigit() for each in (page, example))

        until(both_show_an_index)
        expect(page.locator("#state")).to_contain_text("Stream stopped")
        for figure in ("#power", "#peak", "#load"):
            expect(page.locator(figure)).to_have_text("–")
        expect(page.locator("#advice")).to_contain_text("Not measured")
        expect(example.locator("#load")).to_have_text("not measured")
        picture(page, "stalled")
        site.shutdown()
