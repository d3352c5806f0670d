"""What only the headset can do on the page, with its firmware on the virtual headset."""

import re

import numpy as np
from playwright.sync_api import expect
from tests.live.rig import live, picture, status_when

import inion
from inion.sources.faults import Faults
from inion.sources.replay import Replay
from inion.streaming.stream import Stream
from inion.virtual.synthetic import synthetic

LAUNCHER = """
from inion.cli import main
from inion.sources.faults import Faults
from inion.sources.replay import Replay
from inion.sources.table import SOURCES, SourceKind
from inion.virtual.synthetic import synthetic
faults = Faults(electrode_kohm=(5, 10, 20, 40, 80, 160, 320))
SOURCES.append(SourceKind("virtual", lambda *_: Replay(synthetic(300), faults=faults)))
main()
"""


def test_impedance_is_shown_withholds_the_figures_and_goes_into_the_next_recording(page, tmp_path):
    with live(tmp_path, "--virtual", "headset", launcher=("-c", LAUNCHER)) as client:
        page.goto(client.link)
        expect(page.locator("#state")).to_contain_text("Streaming")
        page.click("#impedance")
        expect(page.locator("#kohm")).to_contain_text(re.compile(r"Impedance in kΩ: CP5 \d+ · CP6 \d+"))
        expect(page.locator("#withheld")).to_contain_text("impedance")
        picture(page, "impedance")
        page.click("#record")
        expect(page.locator("#impedance")).to_have_text("Check impedance")
        expect(page.locator("#advice")).to_contain_text("All electrodes pass")
        status_when(client, lambda status: status["recorder"]["elapsed_s"] > 3)
    recording = inion.read(next(tmp_path.glob("*.inion")))
    np.testing.assert_allclose(recording.impedances[0].kohm, [5, 10, 20, 40, 80, 160, 320], rtol=0.2, atol=5)
    assert recording.markers[0].text == "BAD_impedance"


def test_a_stop_during_an_outage_gets_the_samples_from_the_headsets_buffer(tmp_path, monkeypatch):
    monkeypatch.setattr("inion.streaming.pump._STOP_WAIT_BUFFERED_S", 20)
    source = synthetic(30)
    with Stream(Replay(source, faults=Faults(outages=((2, 3),))), record=tmp_path / "a.inion") as stream:
        while stream.health.state != "stalled":
            stream.read(0.05)
    stored = inion.read(tmp_path / "a.inion")
    assert stored.gaps == () and stored.duration_s > 3.3
    np.testing.assert_array_equal(stored.data_uv, source.data_uv[:, : stored.sample_count])
