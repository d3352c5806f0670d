import errno
import queue
import sys
import threading
import time
from contextlib import suppress
from unittest.mock import Mock

import numpy as np
import pytest
from tests.link.headset_model import KEY, Model

import inion
from inion.formats.inion.header import Header
from inion.formats.inion.writer import Writer
from inion.link.receiver import Receiver
from inion.link.source import Arrived, LinkState, Missing, Samples, SourceNote
from inion.recording.model import Gap, Impedance, Marker
from inion.recording.signal import ads1299_signal
from inion.streaming.stream import Stream
from inion.virtual.synthetic import synthetic


class Scripted:
    """A source whose events and clock the test supplies."""

    fast, true_clock, link, _closed = False, True, LinkState(), False
    header = Header(signal=ads1299_signal(hardware="neuradock"))

    def __init__(self):
        self.time_s, self.position, self._events = 100.0, 0, queue.Queue()

    def now_s(self):
        return self.time_s

    def poll(self):
        try:
            events = self._events.get(timeout=0.01)
        except queue.Empty:
            return []
        if isinstance(events, Exception):
            raise events
        return events

    def close(self):
        self._closed = True
        return []

    def give(self, events):
        """Returns once the stream has taken them."""
        self._events.put(events)
        self._events.put([])
        while self._events.qsize() and isinstance(events, list) and not self._closed:
            time.sleep(0.001)

    def lose(self, count):
        self.position += count
        self.time_s += count / 250
        self.give([Missing(count)])

    def sample(self, count):
        counts = np.tile(np.arange(self.position, self.position + count, dtype=np.int32), (7, 1))
        self.position += count
        self.time_s += count / 250
        self.give([Arrived(self.position - 1, self.time_s), Samples(counts, np.zeros(counts.shape, np.uint8))])


def test_a_source_that_is_slow_to_close_after_the_last_sample_has_not_stalled(tmp_path):
    source, seen = Scripted(), []

    def close_slowly():
        source.time_s += 5
        seen.append(stream.health)
        return Scripted.close(source)

    source.close = close_slowly
    with Stream(source, record=tmp_path / "a.inion", duration_s=1) as stream:
        source.sample(250)
        list(stream)
    assert (seen[0].state, seen[0].recorded_s) == ("streaming", 1)


def test_health_goes_from_connecting_to_streaming_to_stalled_within_two_seconds_to_ended():
    source = Scripted()
    with Stream(source) as stream:
        assert stream.health.state == "connecting" and stream.read(0.01) is None and not stream.ended
        source.sample(10)
        block = stream.read(5)
        assert stream.health.state == "streaming" and not block.authenticated
        assert block.host_time_s == pytest.approx(100 + 1 / 250)
        source.time_s += 1.9
        assert stream.health.state == "stalled"
        source.give(None)
        assert list(stream) == [] and stream.ended and stream.health.state == "ended"


def test_a_long_gap_comes_in_pieces_and_is_stored_as_one(tmp_path):
    source = Scripted()
    with Stream(source, record=tmp_path / "a.inion") as stream:
        source.sample(10)
        source.give([Missing(6000)])
        source.give(None)
        gaps = [block.gap for block in stream if np.isnan(block.data_uv).all()]
    assert gaps == [Gap(10, 2500), Gap(2510, 2500), Gap(5010, 1000)]
    assert inion.read(tmp_path / "a.inion").gaps == (Gap(10, 6000),)


def test_a_reader_that_falls_behind_gets_a_gap_but_the_file_gets_everything(tmp_path):
    source = Scripted()
    with Stream(source, record=tmp_path / "a.inion") as stream:
        for _ in range(10):
            source.sample(15_000)
        source.give(None)
        blocks = list(stream)
    assert [block.start_sample for block in blocks] == [0] + [block.end_sample for block in blocks[:-1]]
    assert sum(block.gap.sample_count for block in blocks if block.gap) == stream.health.unread_samples == 75_000
    assert inion.read(tmp_path / "a.inion").sample_count == 150_000 and stream.health.lost_samples == 0


def test_a_recording_begun_midway_has_its_own_zero_and_only_its_own_markers(tmp_path):
    source = Scripted()
    with Stream(source) as stream:
        stream.mark("before any sample")
        source.sample(500)
        stream.start_recording(tmp_path / "a.inion")
        with pytest.raises(inion.InionError, match="already recording"):
            stream.start_recording(tmp_path / "b.inion")
        source.sample(500)
        stream.mark("a second ago \ud800", at_s=source.time_s - 1)
        source.time_s += 3
        stream.mark("in a stall")
        assert stream.stop_recording() == tmp_path / "a.inion" and stream.health.recording is None
        source.sample(500)
    stored = inion.read(tmp_path / "a.inion")
    assert stored.sample_count == 500 and stored.data_uv[0, 0] == 500 * stored.step_uv[0]
    assert [marker.text for marker in stored.markers] == ["a second ago ?", "in a stall"]
    assert [marker.onset_s for marker in stored.markers] == pytest.approx([0.996, 4.996])
    assert stored.gaps == (Gap(500, 750, estimated=True),)
    assert len(stream.markers) == 3


@pytest.mark.parametrize(
    ("text", "at_s"), [("x" * 10_001, None), (5, None), ("x", float("nan")), ("x", 1.8e9)], ids=range(4)
)
def test_a_marker_that_cannot_be_placed_is_refused_aloud(text, at_s):
    with Stream(Scripted()) as stream, pytest.raises(inion.InionError, match="marker"):
        stream.mark(text, at_s)


def test_a_source_that_never_returns_still_ends_a_timed_recording_with_its_length(tmp_path):
    source = Scripted()
    with Stream(source, duration_s=10, record=tmp_path / "a.inion") as stream:
        source.sample(500)
        source.time_s += 60
        list(stream)
    assert inion.read(tmp_path / "a.inion").gaps == (Gap(500, 2000, estimated=True),)


def test_a_failure_of_the_source_comes_after_its_samples_and_keeps_the_file(tmp_path):
    source = Scripted()
    with Stream(source, record=tmp_path / "a.inion") as stream:
        source.sample(10)
        source.give(inion.InionError("gone"))
        assert next(stream).end_sample == 10
        with pytest.raises(inion.InionError, match="gone"):
            next(stream)
    assert inion.read(tmp_path / "a.inion").notes == () and stream.health.last_error == "gone"


def test_a_full_disk_ends_the_recording_but_not_the_stream(tmp_path, monkeypatch):
    source = Scripted()
    with Stream(source, record=tmp_path / "a.inion") as stream:
        monkeypatch.setattr(
            "inion.formats.inion.writer._write_all", Mock(side_effect=OSError(errno.ENOSPC, "No space"))
        )
        source.sample(50_000)
        with pytest.raises(inion.InionError, match="disk is full"):
            stream.read(5)
        assert stream.read(5).end_sample == 50_000 and stream.health.recording is None


def test_a_fast_replay_records_with_no_reader_and_marks_where_the_reader_is(tmp_path):
    with inion.stream(replay=synthetic(20), fast=True, duration_s=8, record=tmp_path / "a.inion") as stream:
        while stream.health.state != "ended":
            time.sleep(0.01)
        assert inion.read(tmp_path / "a.inion").sample_count == 2000
        block = next(stream)
        stream.mark("here")
    assert inion.read(tmp_path / "a.inion").markers == (Marker(block.end_sample / 250, "here"),)


def test_a_replay_in_real_time_gives_no_sample_before_it_was_taken():
    with inion.stream(replay=synthetic(1)) as stream:
        times_s = [(block.host_time_s + (block.data_uv.shape[1] - 1) / 250, time.perf_counter()) for block in stream]
    assert all(taken_s <= read_s + 0.02 for taken_s, read_s in times_s) and times_s[-1][0] - times_s[0][0] > 0.7


@pytest.mark.parametrize(
    "arguments",
    [{}, {"device": "a", "replay": "b"}, {"device": "a", "fast": True}, {"replay": synthetic(1), "duration_s": -1}],
)
def test_wrong_arguments_are_refused(arguments):
    with pytest.raises(inion.InionError):
        inion.stream(**arguments)


def test_receiving_and_storing_hold_on_to_nothing(tmp_path):
    # benchmarks/link.py runs the whole path for eight hours.
    receiver, writer = Receiver(KEY), Writer(tmp_path / "a.inion")
    writer.begin(Scripted.header)
    headset, held = Model(receiver), []
    for first in range(0, 20_000, 100):
        headset.send(range(first, first + 100))
        receiver.receive(first.to_bytes(2) + b"\x01 a fragment whose fellow is lost", first * 0.032)
        headset.status(first + 100, first * 0.032)
        for event in receiver.take():
            if isinstance(event, Samples):
                writer.add(event.values, event.flags)
        held.append(sys.getallocatedblocks())
    writer.close()
    assert min(held[-20:]) - min(held[40:60]) < 300


def stopping(stream, how):
    """Stop from another thread, and return once the stop has its time."""
    thread = threading.Thread(target=getattr(stream, how))
    thread.start()
    while stream._pump.recorder and stream._pump.recorder._stop is None:
        time.sleep(0.001)
    return thread


@pytest.mark.parametrize("how", ["stop_recording", "close"])
def test_a_stop_during_an_outage_waits_for_what_a_headset_can_make_up(tmp_path, monkeypatch, how):
    monkeypatch.setattr("inion.streaming.pump._STOP_WAIT_S", 0)
    monkeypatch.setattr("inion.streaming.pump._STOP_WAIT_BUFFERED_S", 60)
    source = Scripted()
    source.link = LinkState(buffer_s=16)
    with Stream(source, record=tmp_path / "a.inion") as stream:
        source.sample(500)
        source.time_s += 3
        thread = stopping(stream, how)
        source.time_s -= 3
        source.sample(1000)
        thread.join()
    stored = inion.read(tmp_path / "a.inion")
    assert (stored.sample_count, stored.gaps) == (pytest.approx(1250, abs=1), ())


@pytest.mark.parametrize("ending", ["close", "failure", "end"])
def test_however_it_ends_while_the_source_is_out_the_file_ends_in_a_gap_that_holds_its_markers(tmp_path, ending):
    source = Scripted()
    with Stream(source, record=tmp_path / "a.inion") as stream:
        source.sample(2500)
        source.time_s += 4
        stream.mark("in the outage")
        if ending != "close":
            source.give(None if ending == "end" else inion.InionError("gone"))
            with suppress(inion.InionError):
                list(stream)
            assert stream.place_marker("after the end").in_file is None
    stored = inion.read(tmp_path / "a.inion")
    assert stored.gaps == (Gap(2500, pytest.approx(1000, abs=1), estimated=True),)
    assert [marker.onset_s < stored.duration_s for marker in stored.markers] == [True]
    assert "silent at the end" in stored.notes[-1] and inion.analyze(stored).quality.status == "warning"


@pytest.mark.parametrize("is_made_up", [True, False])
def test_a_start_during_an_outage_begins_the_file_at_the_press(tmp_path, is_made_up):
    source = Scripted()
    with Stream(source) as stream:
        source.sample(500)
        source.time_s += 8.002
        stream.start_recording(tmp_path / "a.inion")
        source.time_s += 1
        assert stream.place_marker("a second in").in_file.onset_s == pytest.approx(1, abs=0.004)
        assert stream.place_marker("from before", source.time_s - 5).in_file is None
        source.time_s -= 9.002
        if not is_made_up:
            source.lose(2500)
        source.sample(3000 if is_made_up else 500)
    stored = inion.read(tmp_path / "a.inion")
    assert (stored.duration_s, stored.gaps) == (4.0, () if is_made_up else (Gap(0, 500),))
    assert stored.data_uv[0, -1] == 3499 * stored.step_uv[0] and len(stored.markers) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="Windows lets nobody delete an open file")
def test_a_file_that_is_deleted_while_recording_is_told_of_at_once_and_loses_nothing(tmp_path):
    source = Scripted()
    with Stream(source, record=tmp_path / "a.inion") as stream:
        source.sample(500)
        (tmp_path / "a.inion").unlink()
        while not stream.health.last_error:
            time.sleep(0.01)
        assert "deleted" in stream.health.last_error
        source.sample(500)
    assert inion.read(tmp_path / "a.inion").sample_count == 1000


def test_a_later_recording_keeps_the_sources_notes_its_last_impedance_and_a_span_that_is_running(tmp_path):
    source, kohm = Scripted(), (5.0, None, 5.0, 5.0, 5.0, 5.0, 5.0)
    with Stream(source) as stream:
        source.give([SourceNote("Low battery."), Marker(0.5, "over"), Impedance(1.0, kohm), Marker(1.5, "BAD_x", 2.0)])
        source.sample(500)
        stream.start_recording(tmp_path / "a.inion")
        source.sample(500)
        source.give([SourceNote("Low battery."), SourceNote("Rebooted.")])
        with pytest.raises(inion.InionError, match="Only the Inion headset"):
            stream.measure_impedance(True)
    stored = inion.read(tmp_path / "a.inion")
    assert (stored.notes, stored.impedances) == (("Low battery.", "Rebooted."), (Impedance(-1.0, kohm),))
    assert stored.markers == (Marker(0, "BAD_x", 1.5),)


def test_a_recording_keeps_its_origin_the_stated_hardware_and_the_markers_columns(tmp_path):
    from inion.sources.replay import Replay

    played = inion.Recording(np.zeros((1, 500)), ("O1",), 250.0, hardware="inion")
    with Stream(Replay(played), record=tmp_path / "a.inion", hardware="unknown") as stream:
        block = next(stream)
        placed = stream.place_marker("target", columns={"side": "left", "key": None})
        stream.add_marker_columns(placed.number, {"response_time": 0.41})
    stored = inion.read(tmp_path / "a.inion")
    assert (block.origin, block.hardware) == (stored.origin, stored.hardware) == ("replay", "unknown")
    assert stored.markers[0].columns == {"side": "left", "response_time": "0.41"}


def test_a_source_that_is_given_twice_is_refused():
    from click.testing import CliRunner

    from inion.cli.record import command

    result = CliRunner().invoke(command, ["--replay", "a.edf", "--replay", "b.edf", "out.inion"])
    assert result.exit_code == 2
    assert "--replay was given 2 times" in result.output
