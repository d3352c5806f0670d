"""Counters, markers and validity as other programs write them, and layouts that the user states."""

import edfio
import numpy as np
import pytest
from tests.formats.test_text import HEADER, read
from tests.signals import headset, neuradock_rows, steady_uv

import inion
from inion.formats.registry import write
from inion.recording.model import Gap, Marker
from inion.recording.signal import HEADSET_CHANNELS

DATA = steady_uv(12).round(3)
MUSE = ("TP9", "AF7", "AF8", "TP10")
FOUR = ("O1", "O2", "Pz", "Cz")


def events(recording):
    return [(round(marker.onset_s * recording.rate_hz), marker.text) for marker in recording.markers]


def lines(rows):
    return "".join((row if isinstance(row, str) else ",".join(map(str, row))) + "\n" for row in rows)


MUSE_EVENTS = [(400, "1"), (900, "2"), (1500, "1"), (2100, "2")]
COMMENT = "MARKER, round=1, trial={}, code=2, timestamp=170000000{}.400"
INPUTS = {
    "stall_with_unbroken_counter.txt": (tuple(f"EXG Channel {n}" for n in range(4)), 250, 3000, []),
    "unix_milliseconds.csv": (MUSE, 256, 2560, MUSE_EVENTS),
    "marker_column_without_heading.csv": (MUSE, 256, 2560, MUSE_EVENTS),
    "emotiv_markers_and_interpolation.csv": (
        ("P7", "O1", "O2", "P8"),
        128,
        1536,
        [(200 + 400 * n, "7") for n in range(4)],
    ),
    "status_idle_high_bits.bdf": (FOUR, 256, 2560, [(500, "1"), (1100, "2"), (1700, "1")]),
    "dummy_channel.edf": (FOUR, 256, 2560, []),
    "numbered_channels_no_unit.edf": (("Ch1", "Ch2", "Ch3", "Ch4"), 256, 2560, []),
    "annotations_not_utf8.edf": (FOUR, 256, 2560, [(640, "Augen öffnen"), (1152, "Tür"), (1408, "Tör")]),
    "neuradock_marker_lines.txt": (
        HEADSET_CHANNELS,
        250,
        2500,
        [(250 + 500 * n, f"trial{n}-target") for n in range(5)],
    ),
    "comment_lines_between_rows.csv": (
        HEADSET_CHANNELS,
        250,
        2500,
        [(100 + 250 * n, COMMENT.format(n + 1, n)) for n in range(10)],
    ),
}


@pytest.mark.parametrize("name", INPUTS)
def test_files_that_were_misread_or_refused(recordings, name):
    recording = inion.read(recordings.parent / "inputs" / name, rate_hz=250 if "comment" in name else None)
    assert (recording.channels, recording.rate_hz, recording.data_uv.shape[1], events(recording)) == INPUTS[name]
    assert recording.gaps == ((Gap(600, 100),) if "emotiv" in name else ())
    assert recording.malformed_row_share == 0
    piece = recording.data_uv[0, : round(4 * recording.rate_hz)]
    assert np.abs(np.fft.rfft(piece - piece.mean())).argmax() / 4 == 10 and 3 < piece.std() < 30


@pytest.mark.parametrize("channels", ["TP9,AF7,AF8,TP10,POz", ["right aux=poz"]])
def test_muses_extra_electrode_can_be_named_as_a_site(recordings, channels):
    recording = inion.read(recordings / "muse/ssvep_1.csv", channels=channels)
    assert (recording.channels, recording.data_uv[4, 0], len(recording.markers)) == ((*MUSE, "POz"), 43.945, 32)


def openbci(tmp_path, kept, delay_s, burst=120, period=256, title="%Sample Rate = 250 Hz"):
    """Rows stamped in bursts as they arrive. From sample 1,200 on, the clock is later by `delay_s`."""
    arrival = (np.arange(len(kept)) // burst + 1) * burst - 1
    times_s = 1.6e9 + np.array(kept)[np.minimum(arrival, len(kept) - 1)] / 250 + delay_s * (np.array(kept) >= 1200)
    times_s += np.random.default_rng(0).uniform(0, 0.001, len(kept))
    rows = ([at % period if period else "", DATA[0, at], f"{at_s:.4f}"] for at, at_s in zip(kept, times_s, strict=True))
    return read(tmp_path, lines([title, "Sample Index,EXG Channel 0,Timestamp", *rows]), "a.csv")


@pytest.mark.parametrize("delay_s", [0.28, 1, 2, 60, -3])
@pytest.mark.parametrize(("burst", "period"), [(120, 256), (1, 256), (10, 128), (10, 10**6)])
def test_a_clock_that_jumps_beside_an_unbroken_counter_is_no_gap(tmp_path, delay_s, burst, period):
    recording = openbci(tmp_path, range(3000), delay_s, burst, period)
    assert (recording.rate_hz, recording.gaps, recording.sample_count) == (250, (), 3000)


@pytest.mark.parametrize("delay_s", [0.28, 2, 60])
def test_with_no_stated_rate_the_times_between_jumps_give_it(tmp_path, delay_s):
    recording = openbci(tmp_path, range(3000), delay_s, title="")
    assert (recording.rate_hz, recording.gaps) == (250, ())


@pytest.mark.parametrize("lost", [70, 256, 600])
@pytest.mark.parametrize("period", [256, None])
def test_a_real_loss_is_a_gap_and_not_a_lower_rate(tmp_path, lost, period):
    recording = openbci(tmp_path, [*range(1200), *range(1200 + lost, 3000)], 0, period=period)
    assert (recording.rate_hz, [gap.start_sample for gap in recording.gaps]) == (250, [1200])
    assert recording.gaps[0].sample_count == pytest.approx(lost, abs=0 if period else 3)
    assert recording.gaps[0].estimated == (period is None or lost == 256)


@pytest.mark.parametrize("heading", ["timestamps", "times", "Timestamp"])
@pytest.mark.parametrize(("start", "per_s"), [(1.7e9, 1), (1.7e12, 1e3), (1.7e15, 1e6), (1.7e18, 1e9), (5e4, 1e3)])
def test_a_plural_heading_is_no_unit(tmp_path, heading, start, per_s):
    rows = ([f"{start + at * per_s / 250:.3f}", value] for at, value in enumerate(DATA[0]))
    assert read(tmp_path, lines([[heading, "O1"], *rows]), "a.csv").rate_hz == 250


def test_the_unit_of_the_times_can_be_stated(tmp_path):
    text = lines(["time,O1", *([4000 * at, value] for at, value in enumerate(DATA[0]))])
    with pytest.raises(inion.InionError, match="--time-unit"):
        read(tmp_path, text, "a.csv")
    assert read(tmp_path, text, "a.csv", time_unit="us").rate_hz == 250


@pytest.mark.parametrize("header", ["time,O1", "time,O1,", "time,O1,Unnamed: 2"])
@pytest.mark.parametrize(("idle", "start"), [([0], 0), ([0], 12), ([], 0)])
def test_a_last_column_with_no_heading_holds_markers(tmp_path, header, idle, start):
    last = {400: [2], 900: ["go"]}
    rows = ([at / 250, value, *last.get(at, idle if at >= start else [])] for at, value in enumerate(DATA[0]))
    assert events(read(tmp_path, lines([header, *rows]), "a.csv")) == [(400, "2"), (900, "go")]


def test_a_cell_too_many_that_is_a_sample_is_still_refused(tmp_path):
    rows = [[at / 250, value] for at, value in enumerate(DATA[0])]
    with pytest.raises(inion.InionError, match="line 7: expected 2 columns, found 3"):
        read(tmp_path, lines(["time,O1", *rows[:5], [0.02, 1, 2.5], *rows[6:]]), "a.csv")
    with pytest.raises(inion.InionError, match="expected 2 columns, found 3"):
        read(tmp_path, lines(["O1,O2", *([at, 3, at % 7 + 1] for at in range(99))]), "a.csv", rate_hz=250)


@pytest.mark.parametrize(("heading", "good", "bad"), [("EEG.Interpolated", 0, 1), ("Validation Indicator", 1, 0)])
def test_samples_that_the_maker_filled_in_are_a_gap(tmp_path, heading, good, bad):
    rows = ([DATA[0, at], 80, at + 1, bad if 50 <= at < 60 else good, int(at == 7)] for at in range(300))
    text = lines([f"EEG 1,Battery Level,Counter,{heading},MARKER_HARDWARE", *rows])
    recording = read(tmp_path, text, "a.csv", rate_hz=250)
    assert (recording.channels, recording.gaps, events(recording)) == (("EEG 1",), (Gap(50, 10),), [(7, "hardware")])


@pytest.mark.parametrize(
    ("line", "text"),
    [("# trial, a, b, c, d, e, f, g", "trial, a, b, c, d, e, f, g"), ("trial 1,,,", "trial 1"), ("0.5,trial", "trial")],
)
@pytest.mark.parametrize("per_row", [None, 1, 5])
def test_a_line_of_text_is_a_marker_at_the_next_sample(tmp_path, line, text, per_row):
    if per_row:
        header, rows = HEADER, neuradock_rows(DATA, per_row=per_row)
    else:
        header, rows = HEADSET_CHANNELS, DATA.T.tolist()
    at = 500 // (per_row or 1)
    recording = read(tmp_path, lines([header, line, *rows[:at], line, *rows[at:], line]), rate_hz=250)
    np.testing.assert_array_equal(recording.data_uv, DATA)
    assert (events(recording), recording.malformed_row_share) == ([(0, text), (500, text), (3000, text)], 0)


def test_a_lone_number_is_a_marker_only_where_no_packet_is_missing(tmp_path):
    rows = neuradock_rows(DATA)
    recording = read(tmp_path, lines([*rows[:10], "10", *rows[11:100], "2", *rows[100:]]))
    assert (events(recording), recording.gaps) == ([(500, "2")], (Gap(50, 5),))


@pytest.mark.parametrize("idle", [0, 0x80, 0xA000, 0x7F00])
@pytest.mark.parametrize("label", ["Status", "TRIGGER"])
def test_bits_that_stay_set_are_no_part_of_a_trigger(tmp_path, idle, label):
    codes = np.full(3000, idle, np.int32)
    codes[500:510] |= 1
    codes[900:910] |= 6
    trigger = edfio.BdfSignal.from_digital(codes, 250, label=label, physical_range=(-(2**23), 2**23 - 1))
    content = edfio.Bdf([edfio.BdfSignal(DATA[0], 250, label="O1", physical_dimension="uV"), trigger]).to_bytes()
    assert events(read(tmp_path, content, "a.bdf")) == [(500, "1"), (900, "6")]


def test_a_table_with_no_header_is_read_as_its_columns_are_named(tmp_path):
    rows = ([at % 256, *DATA[:2, at], 9.8, 1.7e9 + at / 250, 3 * (at == 9)] for at in range(3000) if at != 100)
    recording = read(tmp_path, lines(rows).replace(",", "\t"), "a.csv", channels="index,O1,O2,-,time,marker")
    assert (recording.channels, recording.rate_hz, recording.gaps) == (("O1", "O2"), 250, (Gap(100, 1),))
    assert recording.markers == (Marker(0.036, "3"),)


@pytest.mark.parametrize("heading", ["MarkerValueInt", "Marker Value Int", "event_code"])
def test_a_makers_marker_column_is_known_however_it_is_spaced(tmp_path, heading):
    rows = ([at / 250, value, 7 * (at == 3)] for at, value in enumerate(DATA[0]))
    assert events(read(tmp_path, lines([f"time,O1,{heading}", *rows]), "a.csv")) == [(3, "7")]


def test_the_marker_column_and_the_unit_can_be_stated(tmp_path):
    rows = ([at / 250, value / 1000, int(at == 3), 5 * (at == 9)] for at, value in enumerate(DATA[0]))
    text = lines(["time,O1,Marker0,cue", *rows])
    recording = read(tmp_path, text, "a.csv", marker_column="Cue", unit="mV")
    np.testing.assert_allclose(recording.data_uv, DATA[:1])
    assert events(recording) == [(9, "5")] and "Marker0" in recording.notes[0]


@pytest.mark.parametrize("suffix", [".csv", ".bdf", ".npz", ".txt", ".npy"])
def test_channels_are_named_and_left_out_in_any_format(tmp_path, suffix):
    source, path = headset(DATA), tmp_path / f"a{suffix}"
    np.save(path, source.data_uv) if suffix == ".npy" else write(source, path)
    recording = inion.read(path, channels="po4,-,T6,Oz,T5,O1,PO3", rate_hz=250, xdf_stream="1")
    assert recording.channels == ("PO4", "T6", "Oz", "T5", "O1", "PO3")
    np.testing.assert_array_equal(recording.data_uv, source.data_uv[[0, 2, 3, 4, 5, 6]])
    assert "as PO4" in " ".join(recording.notes) and ("--xdf-stream",) in [each.names for each in recording.unused]
    assert inion.read(path, channels="O1=O2,O2=O1", rate_hz=250).channels[4:] == ("O2", "Oz", "O1")
    for channels, cause in {"O1,O2": "gives 2 name", "Cz=Pz": "lacks", "O1=O2": "two signals", "O1,": "empty"}.items():
        with pytest.raises(inion.InionError, match=cause):
            inion.read(path, channels=channels, rate_hz=250)
