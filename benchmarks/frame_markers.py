"""How far the markers of /inion.js scatter about the frames that they mark, with and without delayed requests.

    python benchmarks/frame_markers.py [MARKERS]

Headless Chromium marks frames through a proxy that holds each request and each reply for a random time. The frames'
own timestamps are the reference. The virtual headset's clock is exact, so a marker's time in the file should be its
frame's time plus a constant, and the scatter is the standard deviation of the difference. For comparison, each frame
also gets a marker that is placed when its request arrives. No screen is involved, so a screen's delay is not measured.
"""

import random
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, sync_playwright

import inion

MARK_FRAMES = """async (count) => {
    const inion = await (await import("/inion.js")).connect(), framesMs = [], sent = [];
    for (let at = 0; at < count; at++) {
        await new Promise((resume) => setTimeout(resume, 150 + 100 * Math.random()));
        sent.push(inion.mark(`frame ${at}`));
        await new Promise(requestAnimationFrame);
        framesMs.push(await new Promise(requestAnimationFrame));
        sent.push(inion.post("api/markers", { text: `arrival ${at}` }));
    }
    await Promise.all(sent);
    return [framesMs, inion.clockErrorS];
}"""


def start_proxy(port: int, request_delay_s: float, reply_delay_s: float) -> int:
    """Pass connections on to `port`, holding each message for up to that long. Returns the proxy's own port."""
    listener = socket.create_server(("127.0.0.1", 0))

    def carry(source: socket.socket, target: socket.socket, most_delay_s: float) -> None:
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError), target:
            while data := source.recv(1 << 16):
                if data.startswith((b"GET", b"POST", b"HTTP")):
                    time.sleep(random.uniform(0, most_delay_s))
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    def accept() -> None:
        while True:
            browser, server = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
            threading.Thread(target=carry, args=(browser, server, request_delay_s), daemon=True).start()
            threading.Thread(target=carry, args=(server, browser, reply_delay_s), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return listener.getsockname()[1]


def measure(browser: Browser, count: int, request_delay_s: float, reply_delay_s: float) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a.inion")
        command = [sys.executable, "-m", "inion", "live", "--wearer", "away", "--port", "0", "--record", path]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                port = int(server.stdout.readline().split(":")[2].split("/")[0])
                page = browser.new_page()
                page.goto(f"http://127.0.0.1:{start_proxy(port, request_delay_s, reply_delay_s)}/api/health")
                frames_ms, clock_error_s = page.evaluate(MARK_FRAMES, count)
                page.close()
            finally:
                server.terminate()
        markers = {marker.text: marker for marker in inion.read(path).markers}
    cells = [f"{1000 * request_delay_s:.0f} ms", f"{1000 * reply_delay_s:.0f} ms"]
    for kind in ("frame", "arrival"):
        errors_ms = np.array([1000 * markers[f"{kind} {at}"].onset_s for at in range(count)]) - frames_ms
        cells.append(f"{errors_ms.std(ddof=1):.2f} ms")
    bad_count = sum("bad" in marker.columns for marker in markers.values())
    return f"| {' | '.join(cells)} | {1000 * clock_error_s:.1f} ms | {bad_count} of {count} |"


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 150
    print("| Requests held up to | Replies held up to | Scatter (SD) | If timed by arrival | Clock known to | Bad |")
    print("|---|---|---|---|---|---|")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for delays_s in ((0, 0), (0.1, 0), (0.1, 0.1)):
            print(measure(browser, count, *delays_s), flush=True)


if __name__ == "__main__":
    main()
