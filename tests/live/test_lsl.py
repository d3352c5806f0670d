"""Real liblsl at both ends, confined to this machine."""

import secrets
import threading
from contextlib import closing

import numpy as np
from tests.live.rig import Desktop, live, status_when, until
from tests.signals import headset, neuradock_rows, steady_uv

import inion
from inion.live.lsl import MarkerInlet


def test_an_inlet_gets_the_samples_unchanged_and_markers_pass_both_ways(tmp_path, pylsl):
    name = f"cue's {secrets.token_hex(4)}"
    data_uv = headset(steady_uv(4)).data_uv
    rows = neuradock_rows(data_uv)
    cues = pylsl.StreamOutlet(pylsl.StreamInfo(name, "Markers", 1, 0, "string", name))
    with (
        closing(Desktop()) as desktop,
        live(tmp_path, "--tcp", desktop.address, "--lsl", "--lsl-markers", name, "--record", "a.inion") as client,
    ):
        eeg, markers = (
            pylsl.StreamInlet(pylsl.resolve_byprop("name", each, timeout=30)[0]) for each in ("Inion", "Inion markers")
        )
        eeg.open_stream(30)
        markers.open_stream(30)
        desktop.send(rows[:100] + rows[110:])
        status_when(client, lambda status: status["stream"]["samples_received"] == 950)
        samples, stamps = eeg.pull_chunk(30, 1000)
        info = eeg.info(30)
        assert (info.get_channel_labels()[4], set(info.get_channel_units())) == ("O1", {"microvolts"})

        until(cues.have_consumers)
        cues.push_sample(["<b>go</b>"], stamps[-1] - 1.0)
        echoed, echoed_s = markers.pull_sample(30)

    data_uv[:, 500:550] = np.nan
    np.testing.assert_array_equal(np.transpose(samples), data_uv)
    assert (np.diff(stamps) > 0).all()
    assert echoed == ["<b>go</b>"] and abs(echoed_s - (stamps[-1] - 1.0)) < 0.05
    assert [marker.text for marker in inion.read(tmp_path / "a.inion").markers] == echoed


def test_markers_are_not_lost_when_their_sender_exits_while_one_is_being_stored(monkeypatch, pylsl):
    name = secrets.token_hex(4)
    cues = pylsl.StreamOutlet(pylsl.StreamInfo(name, "Markers", 1, 0, "string", name))
    pulled, stored, disk_free = [], [], threading.Event()
    monkeypatch.setattr("inion.live.lsl.lsl_ahead_s", lambda: pulled.append(1) or 0.0)
    with MarkerInlet(name, lambda text, _: disk_free.wait(60) and stored.append(text), print):
        until(cues.have_consumers)
        for number in range(20):
            cues.push_sample([str(number)])
        until(lambda: len(pulled) == 20)
        del cues
        disk_free.set()
    assert stored == list(map(str, range(20)))
