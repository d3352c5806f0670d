"""Real liblsl, confined to this machine, and BrainFlow's own synthetic and playback boards."""

import secrets
import time

import numpy as np
import pytest
from click.testing import CliRunner
from tests.live.rig import until

import inion
from inion.cli import main
from inion.link import host_clock
from inion.link.source import Missing, Samples, SourceNote
from inion.recording.model import Gap
from inion.sources.brainflow_board import load_brainflow
from inion.sources.sequencer import PacketCounter, Sequencer

DATA = np.random.default_rng(0).normal(0, 20, (3, 4000)).astype(np.float32)


def outlet_for(pylsl, name, channels, rate_hz=500, kind="float32"):
    info = pylsl.StreamInfo(name, "EEG", len(channels), rate_hz, kind, name)
    described = info.desc().append_child("channels")
    for channel in filter(None, channels):
        node = described.append_child("channel")
        for field, value in zip(("label", "type", "unit"), channel, strict=True):
            node.append_child_value(field, value)
    return pylsl.StreamOutlet(info)


def test_an_lsl_stream_is_recorded_value_for_value_over_a_loss_and_a_restart(pylsl, tmp_path):
    name, channels = secrets.token_hex(4), [("o1", "EEG", "microvolts"), ("T", "Trigger", ""), ("O2", "EEG", "mV")]
    outlet = outlet_for(pylsl, name, channels)
    with inion.stream(from_lsl=name, record=tmp_path / "a.inion", duration_s=8) as stream:
        until(outlet.have_consumers)
        # Of many readings of both clocks, the one that nothing came between.
        readings = [(pylsl.local_clock(), time.perf_counter()) for _ in range(50)]
        lsl_s, host_s = min(readings, key=lambda reading: reading[1] - reading[0])

        def send(start, stop):
            outlet.push_chunk(DATA.T[start:stop].copy(), [lsl_s + at / 500 for at in range(start, stop)])
            until(lambda: stream.health.received_samples + stream.health.lost_samples == stop)

        stream.mark("first", host_s + 0.5)
        send(0, 1000)
        send(1003, 2000)
        stream.mark("between", host_s + 3)
        del outlet
        until(lambda: stream.health.last_error)
        outlet = outlet_for(pylsl, name, channels)
        until(outlet.have_consumers)
        stream.mark("last", host_s + 7)
        send(2750, 4000)
        assert {block.authenticated for block in stream} == {False} and stream.health.reconnects == 1
    recording, expected = inion.read(tmp_path / "a.inion"), DATA[[0, 2]] * np.array([[1.0], [1000.0]])
    expected[:, 1000:1003] = expected[:, 2000:2750] = np.nan
    np.testing.assert_array_equal(recording.data_uv, expected)
    assert (recording.channels, recording.gaps) == (("O1", "O2"), (Gap(1000, 3, True), Gap(2000, 750, True)))
    errors = np.array([marker.onset_s for marker in recording.markers]) * 500 - [250, 1500, 3500]
    print("marker errors in samples:", errors)
    assert np.abs(errors).max() <= 2


def test_an_lsl_stream_with_no_description_and_another_clock_is_named_by_the_user(pylsl, tmp_path):
    outlet = outlet_for(pylsl, name := secrets.token_hex(4), [None] * 3, kind="int16")
    with inion.stream(
        from_lsl=name, channels="Oz,-,Pz", unit="nV", record=tmp_path / "a.inion", duration_s=1
    ) as stream:
        until(outlet.have_consumers)
        outlet.push_chunk([[at, 0, -at] for at in range(500)], time.time())
        assert abs(next(stream).host_time_s - time.perf_counter()) < 30
        list(stream)
    recording = inion.read(tmp_path / "a.inion")
    assert recording.channels == ("Oz", "Pz") and "not on LSL's clock" in " ".join(recording.notes)
    np.testing.assert_array_equal(recording.data_uv, np.outer([1, -1], np.arange(500)) * 1e-3)


@pytest.mark.parametrize(
    ("channels", "rate_hz", "words"), [([("O1", "EEG", "counts")], 250, "--unit"), ([None], 0, "--lsl-markers")]
)
def test_an_lsl_stream_that_is_not_eeg_in_volts_is_refused(pylsl, tmp_path, channels, rate_hz, words):
    _outlet = outlet_for(pylsl, name := secrets.token_hex(4), channels, rate_hz)
    done = CliRunner().invoke(main, ["record", str(tmp_path / "a.inion"), "--from-lsl", name])
    assert done.exit_code == 1 and words in done.output and not list(tmp_path.iterdir())


def test_a_cytons_file_is_played_value_for_value_with_exact_losses_and_an_estimated_restart(tmp_path):
    about = load_brainflow().BoardShim.get_board_descr(0)
    rows = np.zeros((about["num_rows"], 2500))
    rows[about["eeg_channels"]] = np.random.default_rng(1).normal(0, 20, (8, 2500)).round(4)
    rows[about["timestamp_channel"]] = 1.7e9 + np.arange(2500) / 250
    # The board restarts at sample 1900. Of the losses, the second is longer than the counter can tell.
    rows[about["package_num_channel"]] = np.r_[0:1900, 0:600] % 256
    lost = np.r_[400:403, 800:1100, 1600:1900]
    np.savetxt(tmp_path / "cyton.csv", np.delete(rows, lost, axis=1).T, "%.6f", "\t")
    done = CliRunner().invoke(main, ["record", str(tmp_path / "a.inion"), "--brainflow", f"Cyton:{tmp_path}/cyton.csv"])
    assert done.exit_code == 0, done.output
    recording = inion.read(tmp_path / "a.inion")
    assert recording.gaps == (Gap(400, 3), Gap(800, 300), Gap(1600, 300, estimated=True))
    received = recording.data_uv[:, ~np.isnan(recording.data_uv[0])]
    np.testing.assert_array_equal(received, np.delete(rows[about["eeg_channels"]], lost, axis=1))
    assert recording.channels[-2:] == ("O1", "O2") and not recording.synthetic


def test_the_synthetic_board_is_recorded_value_for_value_over_a_loss_and_a_restart(tmp_path, monkeypatch):
    shim, given = load_brainflow().BoardShim, []
    next_stamps_s = {}
    about, get_board_data = shim.get_board_descr(-1), shim.get_board_data

    def lossy(board):
        data, before = get_board_data(board), sum(part.shape[1] for part in given)
        # The board stamps a sample when its thread gets to run. Here its clock is even, however busy the machine is.
        if count := data.shape[1]:
            first_s = next_stamps_s.get(board, time.time() - count / 250 - 1)
            data[about["timestamp_channel"]] = first_s + np.arange(count) / 250
            next_stamps_s[board] = first_s + count / 250
        given.append(data)
        return data[:, ~np.isin(before + np.arange(data.shape[1]), range(300, 307))]

    monkeypatch.setattr(shim, "get_board_data", lossy)
    with inion.stream(brainflow="synthetic", record=tmp_path / "a.inion") as stream:
        until(lambda: stream.health.received_samples > 750)
        stream._source.board.stop_stream()
        until(lambda: stream.health.reconnects)
        resumed = stream.health.received_samples
        until(lambda: stream.health.received_samples > resumed + 750)
        data = np.hstack(given)
        marked = [400, resumed + 400]
        for at in marked:
            stream.mark("here", data[about["timestamp_channel"], at] - host_clock.unix_ahead_s())
    recording = inion.read(tmp_path / "a.inion")
    assert recording.synthetic and recording.gaps[0] == Gap(300, 7) and recording.gaps[1].estimated
    present = np.flatnonzero(~np.isnan(recording.data_uv[0]))
    expected = np.delete(np.hstack(given)[about["eeg_channels"]], range(300, 307), axis=1)
    np.testing.assert_array_equal(recording.data_uv[:, present], expected[:, : len(present)])
    errors = np.array([marker.onset_s for marker in recording.markers]) * 250 - present[np.array(marked) - 7]
    print("marker errors in samples:", errors)
    assert np.abs(errors).max() <= 2


@pytest.mark.parametrize(
    ("address", "words"), [("cytron", "cyton_daisy"), ("synthetic:absent.csv", "no file"), ("playback", "BOARD:FILE")]
)
def test_a_wrong_board_or_file_is_a_clear_error(address, words):
    with pytest.raises(inion.InionError, match=words):
        inion.stream(brainflow=address)


def sequenced(stamps_s, counts=None, counter=None, size=10):
    """The losses that are found, each as (samples received before it, its length, estimated)."""
    sequencer, events = Sequencer(1, 250, counter), []
    for at in range(0, len(stamps_s), size):
        part = slice(at, at + size)
        numbers = np.arange(len(stamps_s), dtype=float)[None, part]
        events += sequencer.feed(numbers, stamps_s[part], stamps_s[part][-1], None if counts is None else counts[part])
    losses, values = [], []
    for event in events + sequencer.restart(stamps_s[-1]):
        if isinstance(event, Samples):
            values += event.values[0].tolist()
        elif isinstance(event, Missing) and event.sample_count:
            losses.append((len(values), event.sample_count, event.estimated))
    assert values == list(range(len(stamps_s)))
    return losses


def arrival_stamps(seed, length=5000, packet=10, ppm=0):
    """Packets that come up to 15 ms late, with a stall of 2 s, each sample dated back from its packet's arrival."""
    taken_s = np.arange(packet - 1, length, packet) / 250 * (1 + ppm * 1e-6)
    arrived_s = taken_s + np.random.default_rng(seed).uniform(0, 0.015, len(taken_s))
    arrived_s[(taken_s > 5) & (taken_s < 7)] = 7
    return (np.maximum.accumulate(arrived_s)[:, None] - np.arange(packet)[::-1] / 250).ravel()


@pytest.mark.parametrize("seed", range(10))
def test_jitter_drift_and_a_stall_are_no_loss_and_a_loss_among_them_is_found(seed):
    stamps_s = arrival_stamps(seed, ppm=(seed - 5) * 1000)
    assert sequenced(stamps_s) == []
    assert sequenced(np.delete(stamps_s, range(3000, 3050))) == [(3000, pytest.approx(50, abs=2), True)]


@pytest.mark.parametrize(
    ("counter", "counts"),
    [
        (PacketCounter(), np.arange(6000) % 256),
        (PacketCounter(step=2), (2 * np.arange(6000) + 1) % 256),
        (PacketCounter(2**16, samples=12), (65_500 + np.arange(6000) // 12) % 2**16),
    ],
)
def test_a_counter_makes_losses_exact_even_past_its_wrap(counter, counts):
    kept = np.delete(np.arange(6000), np.r_[600:612, 3000:3600])
    found = sequenced(arrival_stamps(0, 6000, packet=12)[kept], counts[kept].astype(float), counter)
    assert found == [(600, 12, False), (2988, 600, False)]


def test_a_counter_that_never_moves_leaves_losses_to_the_clock():
    stamps_s = np.delete(np.arange(2000) / 250, range(900, 940))
    assert sequenced(stamps_s, np.zeros(1960), PacketCounter()) == [(900, 40, True)]


def test_a_sender_that_is_only_slow_gets_a_note_and_no_gaps():
    stamps_s = np.cumsum(0.004 + np.random.default_rng(0).exponential(0.0005, 5000))
    assert sequenced(stamps_s, size=5) == []
    assert sequenced(np.delete(stamps_s, range(3000, 3100)), size=5) == [(3000, pytest.approx(112, abs=6), True)]
    for stamps, is_slow in ((stamps_s, True), (arrival_stamps(0, ppm=5000), False)):
        sequencer = Sequencer(1, 250)
        events = [each for part in stamps.reshape(-1, 10) for each in sequencer.feed(part[None], part, part[-1])]
        assert any(isinstance(event, SourceNote) for event in events) == is_slow
