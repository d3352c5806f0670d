import secrets
import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright
from tests.live.rig import PATIENCE_S, Desktop

from inion.sources.lsl_library import THIS_COMPUTER_ONLY, load_pylsl

PATIENCE_MS = 1000 * PATIENCE_S
expect.set_options(timeout=PATIENCE_MS)
# A page that hears nothing for a second or so says that the server has gone, and stops what it shows. On a busy machine
# that would be a false alarm, so here it waits until the page's socket has closed.
PATIENT_PAGE = """{
  const later = setTimeout, Socket = WebSocket;
  let isOpen = false, alarm = null;
  window.WebSocket = class extends Socket {
    constructor(address) {
      super(address);
      this.addEventListener("message", () => { [isOpen, alarm] = [true, null]; });
      this.addEventListener("close", () => { alarm?.(); [isOpen, alarm] = [false, null]; });
    }
  };
  window.setTimeout = (act, ms) => later(act.name === "showSilence" ? () => isOpen ? alarm = act : act() : act, ms);
}"""


@pytest.fixture
def desktop():
    with closing(Desktop()) as desktop:
        yield desktop


@pytest.fixture(scope="session")
def lsl_settings(tmp_path_factory):
    """Confined to this machine, and to this process and its children, so that parallel tests never meet."""
    path = tmp_path_factory.mktemp("lsl") / "lsl_api.cfg"
    path.write_text(f"{THIS_COMPUTER_ONLY}[lab]\nSessionID = {secrets.token_hex(8)}\n")
    return path


@pytest.fixture
def pylsl(lsl_settings, monkeypatch):
    monkeypatch.setenv("LSLAPICFG", str(lsl_settings))
    return load_pylsl()


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        pytest.skip("needs a browser: chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A script error in any tab fails the test."""
    errors, context = [], browser.new_context(viewport={"width": 1280, "height": 720})
    context.on("weberror", lambda error: errors.append(error.error))
    # Without a graphics card, twenty redraws a second are most of what these tests cost.
    context.add_init_script("{ const every = setInterval; setInterval = (act, ms) => every(act, Math.max(ms, 500)); }")
    context.add_init_script(PATIENT_PAGE)
    context.set_default_timeout(PATIENCE_MS)
    yield context.new_page()
    context.close()
    assert not errors
