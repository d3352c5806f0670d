"""Real pylsl outlets that imitate the makers' senders, and BrainFlow's real serial drivers on a pseudo-terminal."""

import os
import secrets
import select
import threading
import time
from contextlib import closing

import numpy as np
import pytest
from tests.live.rig import Desktop, until
from tests.quality.test_channel_order import scalp
from tests.signals import STEP, neuradock_rows

import inion
from inion.formats.registry import write
from inion.link import host_clock
from inion.live.lsl import MarkerInlet
from inion.recording.layout import Layout
from inion.recording.model import Gap
from inion.recording.neuradock_order import ORDERS
from inion.sources.brainflow_board import BrainFlowSource, load_brainflow

O1 = {"label": "O1", "type": "EEG", "unit": "microvolts"}


def outlet(pylsl, name, source_id, channels=(O1,), kind="EEG", rate_hz=250):
    info = pylsl.StreamInfo(name, kind, len(channels), rate_hz, "double64", source_id)
    described = info.desc().append_child("channels")
    for channel in channels:
        node = described.append_child("channel")
        for field, value in channel.items():
            node.append_child_value(field, value)
    return pylsl.StreamOutlet(info)


def test_two_headsets_of_one_name_are_refused_and_a_source_id_chooses(pylsl):
    name = secrets.token_hex(4)
    first, second = outlet(pylsl, name, f"{name}-a"), outlet(pylsl, name, f"{name}-b")
    with pytest.raises(inion.InionError, match=f"2 LSL streams.*{name}-a"), inion.stream(from_lsl=name) as stream:
        next(stream)
    with inion.stream(from_lsl=f"{name}-a"):
        until(first.have_consumers)
        assert not second.have_consumers()


def test_a_stream_takes_the_eeg_of_its_name_and_never_goes_on_with_another_headset(pylsl):
    name = secrets.token_hex(4)
    mine, sensor = outlet(pylsl, name, "mine"), outlet(pylsl, name, "mine", [{"label": "X"}], "ACC")
    with inion.stream(from_lsl=name) as stream:
        until(mine.have_consumers)
        mine.push_chunk([[1.0]] * 100)
        until(lambda: stream.health.received_samples)
        theirs = outlet(pylsl, name, "theirs")
        del mine
        until(lambda: stream.health.last_error)
        assert not theirs.wait_for_consumers(2.5)
        mine = outlet(pylsl, name, "mine")
        until(mine.have_consumers)
        assert not theirs.have_consumers() and not sensor.have_consumers()


def test_scaling_factors_powers_of_ten_fill_flags_triggers_and_sensors_are_read_live(pylsl, tmp_path):
    channels = [O1 | {"scaling_factor": "0.1"}, O1 | {"label": "O2", "unit": "-3"}, {"label": "Interpolate"}]
    channels += [{"label": "VEOG", "type": "EOG", "unit": "mV"}, {"label": "TRIGGER"}]
    sender, at = outlet(pylsl, name := secrets.token_hex(4), "amp", channels), np.arange(250)
    with inion.stream(from_lsl=name, record=tmp_path / "a.inion", duration_s=1) as stream:
        until(sender.have_consumers)
        rows = np.column_stack([0 * at + 100, 0 * at + 0.01, at // 10 == 5, at, 7 * (at // 5 == 20)])
        sender.push_chunk(rows.tolist(), (pylsl.local_clock() + at / 250).tolist())
        list(stream)
    recording = inion.read(tmp_path / "a.inion")
    np.testing.assert_allclose(recording.data_uv[:, 0], [10, 10])
    assert recording.gaps == (Gap(50, 10),)
    assert [(round(marker.onset_s * 250), marker.text) for marker in recording.markers] == [(100, "7")]
    (eye,) = recording.auxiliary
    assert (eye.name, eye.kind, eye.unit, eye.values[200]) == ("VEOG", "eog", "mV", 200)


def test_markers_on_unix_time_are_placed_and_a_value_at_every_sample_gives_only_its_changes(pylsl):
    sender, marked = outlet(pylsl, name := secrets.token_hex(4), "gui", [{}], "Markers"), []
    stopped = threading.Event()

    def push_zeros():
        while not stopped.wait(0.004):
            sender.push_sample([0.0], time.time())

    with MarkerInlet(name, lambda text, at_s: marked.append((text, at_s)), lambda _: None):
        until(sender.have_consumers)
        unix_s, host_s, at = time.time(), time.perf_counter(), np.arange(500)
        sender.push_chunk((5.0 * (at // 10 % 25 == 5))[:, None].tolist(), (unix_s - 2 + at / 250).tolist())
        until(lambda: len(marked) >= 2)
        # A sender that never pauses must not keep the inlet from stopping.
        pushing = threading.Thread(target=push_zeros)
        pushing.start()
    stopped.set()
    pushing.join()
    assert [text for text, _ in marked] == ["5", "5"]
    assert [at_s - host_s for _, at_s in marked] == pytest.approx([-1.8, -0.8], abs=0.1)


class OpenBci:
    """A Cyton, as its serial protocol describes it. Each packet's values are its true number."""

    def __init__(self, lost, connect_s=0.0):
        pty = pytest.importorskip("pty")
        self._own, self._other = pty.openpty()
        self.port, self._lost, self._connect_s = os.ttyname(self._other), lost, connect_s
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def _run(self):
        began_s, number = None, 0
        while not self._stopping.is_set():
            commands = os.read(self._own, 64) if select.select([self._own], [], [], 0.004)[0] else b""
            if b"v" in commands or b"d" in commands:
                time.sleep(self._connect_s)
                os.write(self._own, b"OpenBCI V3 8-16 channel\n$$$")
            if b"b" in commands or b"s" in commands:
                began_s = time.perf_counter() if b"b" in commands else None
            while began_s and number < (time.perf_counter() - began_s) * 250:
                if number not in self._lost:
                    accelerometer = (8000).to_bytes(2) * 3
                    os.write(self._own, bytes([0xA0, number % 256]) + number.to_bytes(3) * 8 + accelerometer + b"\xc0")
                number += 1

    def close(self):
        self._stopping.set()
        self._thread.join()
        os.close(self._own)
        os.close(self._other)


def record(tmp_path, board, lost, **keywords):
    with closing(OpenBci(lost)) as device:
        address = f"{board}:{device.port}"
        with inion.stream(brainflow=address, record=tmp_path / "a.inion", duration_s=3, **keywords) as stream:
            list(stream)
    return inion.read(tmp_path / "a.inion")


def test_a_cyton_keeps_every_packet_in_its_place_and_its_default_names_are_not_exported(tmp_path):
    recording = record(tmp_path, "cyton", {300, 301, 302})
    numbers = np.rint(recording.data_uv[0] / STEP)
    assert recording.gaps == (Gap(300, 3),) and np.nanmax(np.abs(numbers - np.arange(750))) == 0
    assert [(each.kind, each.unit, each.values[9]) for each in recording.auxiliary[:3]] == [
        ("accelerometer", "g", 1)
    ] * 3
    with pytest.raises(inion.InionError, match="--channels"):
        write(recording, tmp_path / "a.bdf")
    write(inion.read(tmp_path / "a.inion", channels="F3,F4,C3,C4,P3,P4,O1,O2"), tmp_path / "a.bdf")


def test_a_daisy_that_loses_either_packet_of_a_pair_shifts_nothing(tmp_path):
    recording = record(tmp_path, "cyton_daisy", {200, 401, 600})
    pairs = np.rint(recording.data_uv[[0, 8]] / STEP) // 2
    assert recording.gaps == (Gap(100, 1), Gap(200, 1), Gap(300, 1))
    assert np.nanmax(np.abs(pairs - np.arange(375))) == 0


def test_the_wait_for_samples_starts_when_a_slow_board_has_connected(monkeypatch):
    shim, now_s = load_brainflow().BoardShim, [0.0]
    monkeypatch.setattr(host_clock, "now_s", lambda: now_s[0])
    prepare = shim.prepare_session
    monkeypatch.setattr(shim, "prepare_session", lambda board: (prepare(board), now_s.insert(0, 14.0)))
    monkeypatch.setattr(shim, "get_board_data", lambda board: np.zeros((32, 0)))
    with closing(BrainFlowSource("synthetic", Layout())) as source:
        assert source.poll() == []


@pytest.mark.parametrize("step_s", [2, -2])
def test_a_stamp_is_converted_by_the_offset_that_held_when_it_was_made(step_s):
    clock = host_clock.WallClock()
    clock.to_host(np.array([1000.0]), 0.0, 1000.0)
    stamps_s = np.array([1000.01, 1000.02 + step_s])
    assert clock.to_host(stamps_s, 0.03, 1000.0 + step_s) == pytest.approx([0.01, 0.02])


def test_ant_neuros_volts_are_scaled():
    source = BrainFlowSource("ant_neuro_ee_411", Layout())
    data = np.full((source._about["num_rows"], 1), 1e-5)
    source.board = type("Board", (), {"get_board_data": lambda _: data})()
    assert source._receive()[1].values[0, 0] == pytest.approx(10)


def test_neuradocks_stream_is_never_reordered_and_its_recording_takes_the_order_that_fits(tmp_path):
    with (
        closing(Desktop()) as desktop,
        inion.stream(tcp=desktop.address, record=tmp_path / "a.inion", duration_s=24) as stream,
    ):
        desktop.send(neuradock_rows(scalp(ORDERS["earlier"]).data_uv[:, :6000]))
        assert {block.channels for block in stream} == {ORDERS["current"]}
    assert inion.read(tmp_path / "a.inion").channels == ORDERS["earlier"]


def test_a_stream_with_no_unit_can_be_given_one_later_and_refused_markers_are_counted(pylsl, tmp_path):
    sender = outlet(pylsl, name := secrets.token_hex(4), "amp", [{"label": "O1"}])
    cues = pylsl.StreamOutlet(pylsl.StreamInfo(f"{name}m", "Markers", 1, 0, "string", "cues"))
    told, millivolts = [], np.random.default_rng(0).normal(0, 0.01, (500, 1))
    with (
        inion.stream(from_lsl=name, record=tmp_path / "a.inion", duration_s=2) as stream,
        MarkerInlet(f"{name}m", stream.mark, told.append, stream.leave_out),
    ):
        until(lambda: sender.have_consumers() and told)
        for _ in range(2):
            cues.push_sample(["x" * 20_000])
        until(lambda: len(told) == 3)
        sender.push_chunk(millivolts.tolist())
        list(stream)
    recording = inion.read(tmp_path / "a.inion")
    assert "2 markers could not be placed" in recording.notes[-1] and recording.unused[0].in_doubt
    with pytest.raises(inion.InionError, match="--unit"):
        recording.require_unit()
    np.testing.assert_allclose(inion.read(tmp_path / "a.inion", unit="mV").data_uv, 1000 * millivolts.T)
