"""Synthetic files, laid out as other programs write them and as accidents leave them."""

from dataclasses import replace
from datetime import datetime, timedelta

import edfio
import mne
import numpy as np
import pytest
from tests.formats.test_binary import small_edf
from tests.formats.test_text import read
from tests.signals import headset, neuradock_rows, steady_uv

import inion
from inion.formats.bids.write import add_recording, bids_name
from inion.formats.inion.header import Header
from inion.formats.inion.writer import Writer
from inion.formats.registry import write
from inion.recording.model import Gap, Marker
from inion.recording.signal import HEADSET_CHANNELS, ads1299_signal

DATA = steady_uv(8).round(3)
HOLED = DATA.copy()
HOLED[:, 1000:1100] = np.nan
KEPT = np.flatnonzero(~np.isnan(HOLED[0])).tolist()
START = datetime(2024, 3, 1, 23, 59, 57)
JITTER_S = np.random.default_rng(0).normal(0, 0.002, 2000)
ROWS = neuradock_rows(DATA)


def table(title, stamp, rows=KEPT):
    lines = [[title, *HEADSET_CHANNELS], *([stamp(at), *DATA[:, at]] for at in rows)]
    return "".join(",".join(map(str, line)) + "\n" for line in lines)


CLOCKS = {
    "ISO": ("timestamp", lambda at: START + timedelta(seconds=at / 250)),
    "ISO with a zone": ("DateTime", lambda at: (START + timedelta(seconds=at / 250)).isoformat() + "Z"),
    "pandas' index of dates": ("", lambda at: START + timedelta(seconds=at / 250)),
    "pandas' index of seconds": ("", lambda at: at / 250),
    "pandas' index of rows": ("", lambda at: at),
    "pandas' durations": ("time", lambda at: f"0 days 00:00:{at / 250:09.6f}"),
    "Unix ms": ("timestamp", lambda at: 1_700_000_000_000 + 4 * at),
    "named microseconds": ("lsl_timestamp_us", lambda at: 4000 * at),
    "MNE's ms": ("time", lambda at: 4 * at),
    "jitter": ("unix_time", lambda at: 1.7e9 + at / 250 + JITTER_S[at]),
    "bursts": ("timestamps", lambda at: 1.7e9 + at // 5 / 50 + at % 5 * 1e-5),
    "a spreadsheet's tenths": ("Time", lambda at: f"00:{at // 25 / 10:04.1f}"),
}


@pytest.mark.parametrize("rate_hz", [None, 250])
@pytest.mark.parametrize("clock", CLOCKS)
def test_any_usual_clock_gives_the_rate_and_keeps_the_gap(tmp_path, clock, rate_hz):
    if clock == "pandas' index of rows" and rate_hz is None:
        with pytest.raises(inion.InionError, match="--rate-hz"):
            read(tmp_path, table(*CLOCKS[clock]), "a.csv")
        return
    recording = read(tmp_path, table(*CLOCKS[clock]), "a.csv", rate_hz=rate_hz)
    np.testing.assert_array_equal(recording.data_uv, HOLED)
    assert recording.rate_hz == 250
    assert recording.gaps[0].estimated == any("jitter" in note for note in recording.notes)


def test_a_stall_that_catches_up_is_no_gap_in_a_csv(tmp_path):
    text = table("time", lambda at: (700 if 600 < at < 700 else at) / 250 + JITTER_S[at], range(2000))
    recording = read(tmp_path, text, "a.csv")
    assert (recording.gaps, recording.rate_hz) == ((), 250)


def test_even_times_outrank_a_rate_that_was_given(tmp_path):
    recording = read(tmp_path, table("time", lambda at: at / 250), "a.csv", rate_hz=500)
    assert (recording.rate_hz, recording.gaps) == (250, (Gap(1000, 100),))
    assert "not the 500 Hz" in recording.notes[0]


def test_epochs_end_to_end_are_not_one_recording(tmp_path):
    with pytest.raises(inion.InionError, match="line 502: the time goes back"):
        read(tmp_path, table("time", lambda at: at % 500 / 250), "a.csv")


def test_openbci_text_has_its_counters_gap_and_only_its_eeg(tmp_path):
    head = "%OpenBCI Raw EXG Data\n%Sample Rate = 250 Hz\n"
    head += "Sample Index, EXG Channel 0, Accel Channel 0, Other, Analog Channel 0, Timestamp, Timestamp (Formatted)\n"
    rows = (f"{at % 256}.0, {DATA[0, at]}, 0, 192, 0, {1.7e9 + at // 120 * 0.48:.3f}, {START}\n" for at in KEPT)
    recording = read(tmp_path, head + "".join(rows))
    assert (recording.channels, recording.rate_hz, recording.gaps) == (("EXG Channel 0",), 250, (Gap(1000, 100),))


@pytest.mark.parametrize("cell", ["", "nan", "NA", "#N/A", "null"])
@pytest.mark.parametrize("timed", [False, True])
def test_rows_of_missing_cells_keep_their_place(tmp_path, cell, timed):
    rows = [["1", "2"]] * 5 + [[cell, cell]] * 2 + [["3", "4"]] * 5
    lines = [["time"] * timed + ["O1", "O2"], *([str(at / 250)] * timed + row for at, row in enumerate(rows))]
    assert read(tmp_path, "\n".join(map(",".join, lines)), "a.csv", rate_hz=250).gaps == (Gap(5, 2),)


@pytest.mark.parametrize("idle", ["", "NA", "0.000"])
def test_a_label_on_every_row_is_one_marker_that_lasts(tmp_path, idle):
    labels = [idle, "rest", "rest", "task", idle, "task"]
    text = "time,O1,Marker0\n" + "".join(f"{at / 100},{at},{label}\n" for at, label in enumerate(labels))
    assert read(tmp_path, text, "a.csv").markers == (
        Marker(0.01, "rest", 0.02),
        Marker(0.03, "task"),
        Marker(0.05, "task"),
    )


def test_decimal_commas_in_quotes_between_commas_are_numbers(tmp_path):
    text = 'time,O1,O2\n0,"1,5","-2,25"\n"0,004",3,"4,5"\n"0,008","5,5","6,5"\n'
    assert read(tmp_path, text, "a.csv").data_uv.tolist() == [[1.5, 3, 5.5], [-2.25, 4.5, 6.5]]


def test_ten_columns_of_anything_are_not_neuradock_text(tmp_path):
    text = "".join(",".join(map(str, [at / 250, *DATA[:, at], 1, 2])) + "\n" for at in range(300))
    with pytest.raises(inion.InionError, match="no header"):
        read(tmp_path, text)
    assert len(read(tmp_path, ",".join(["time", *(f"ch{n}" for n in range(9))]) + "\n" + text).channels) == 9


def without(row, *fields):
    return ",".join(cell for at, cell in enumerate(row.split(",")) if at not in fields)


@pytest.mark.parametrize(
    ("middle", "gaps"),
    [
        ([without(ROWS[200], 5), ROWS[201]], (Gap(1000, 5),)),
        ([without(ROWS[200], 0, 1, 2), ROWS[201]], (Gap(1000, 5),)),
        ([ROWS[200].replace(",194.0,", ",77.0,"), ROWS[201]], (Gap(1000, 5),)),
        ([ROWS[201], ROWS[200]], (Gap(1000, 5),)),
        (ROWS[197:202], ()),
    ],
    ids=["a lost field", "a lost start", "a wrong counter", "swapped rows", "rows sent again"],
)
def test_one_damaged_neuradock_row_moves_no_other_sample(tmp_path, middle, gaps):
    recording = read(tmp_path, "\n".join([*ROWS[:200], *middle, *ROWS[202:]]))
    assert recording.gaps == gaps
    np.testing.assert_array_equal(recording.data_uv[:, 1005:], DATA[:, 1005:])
    assert recording.notes


def test_one_unreadable_clock_does_not_hide_a_wrap_elsewhere(tmp_path):
    assert read(tmp_path, "\n".join([*ROWS[:9], "x" + ROWS[9], *ROWS[10:50], *ROWS[350:]])).gaps == (Gap(250, 1500),)


def test_joined_sessions_are_named_and_sorted_rows_refused(tmp_path):
    joined = read(tmp_path, "\n".join(ROWS + ROWS))
    assert joined.gaps[0].estimated and "goes back at line 401" in joined.notes[0]
    with pytest.raises(inion.InionError, match="sorted"):
        read(tmp_path, "\n".join(sorted(ROWS, key=lambda row: float(row.split(",")[1]))))


@pytest.mark.parametrize(("written", "text"), [(b"g\xe9", "gé"), (b"g\n", "g\n")])
def test_an_odd_annotation_costs_neither_the_file_nor_the_marker(tmp_path, written, text):
    recording = read(tmp_path, small_edf().replace(b"\x14go\x14", b"\x14" + written + b"\x14"), "a.edf")
    assert recording.markers == (Marker(0.5, text),)


@pytest.mark.parametrize("unit", [b"\xb5V", "µV".encode(), "μV".encode(), "μV".encode("shift_jis"), b"uV\0"])
def test_microvolts_are_taken_as_writers_spell_them(tmp_path, unit):
    recording = read(tmp_path, small_edf().replace(b"uV      ", unit.ljust(8)), "a.edf")
    np.testing.assert_allclose(recording.data_uv[0], np.arange(400), atol=0.01)


def test_onsets_that_jump_in_a_continuous_edf_are_a_gap(tmp_path):
    assert read(tmp_path, small_edf().replace(b"+3\x14\x14", b"+8\x14\x14"), "a.edf").gaps == (Gap(300, 500),)


def test_biosemi_triggers_are_the_events_that_mne_finds(tmp_path):
    status = np.full(2000, 0x10FF00, np.int32)
    status[500:510] |= 3
    status[1000:1010] |= 7
    status[1500:] |= 0x10000
    signals = [
        edfio.BdfSignal(DATA[0], 250, label="O1", physical_dimension="uV"),
        edfio.BdfSignal.from_digital(status, 250, label="Status", physical_range=(-(2**23), 2**23 - 1)),
    ]
    recording = read(tmp_path, edfio.Bdf(signals).to_bytes(), "a.bdf")
    events = mne.find_events(mne.io.read_raw(tmp_path / "a.bdf", verbose="error"), mask=0xFF, verbose="error")
    assert len(events) == 2
    assert recording.markers == tuple(Marker(at / 250, str(code)) for at, _, code in events)


@pytest.mark.parametrize("suffix", [".csv", ".bdf", ".npz"])
@pytest.mark.parametrize("rate_hz", [250, 173.61, 256.070074])
def test_gaps_at_either_end_and_odd_rates_survive_an_export(tmp_path, suffix, rate_hz):
    data_uv = HOLED.copy()
    data_uv[:, :300] = data_uv[:, -100:] = np.nan
    markers = (Marker(-0.5, "before"), Marker(0.4, " in the gap"), Marker(99, "after"))
    source = replace(headset(data_uv, markers=markers), rate_hz=rate_hz)
    write(source, tmp_path / f"a{suffix}")
    back = inion.read(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(back.data_uv, source.data_uv)
    assert (back.gaps, back.rate_hz) == (source.gaps, pytest.approx(rate_hz, rel=1e-5))
    assert [(m.text, round(m.onset_s * back.rate_hz)) for m in back.markers] == [
        (m.text, round(m.onset_s * rate_hz)) for m in markers
    ]
    if suffix == ".bdf":
        assert mne.io.read_raw(tmp_path / "a.bdf", verbose="error").info["sfreq"] == pytest.approx(back.rate_hz)


def test_neuradock_text_says_that_it_drops_an_opening_gap(tmp_path):
    assert "start or end in a gap" in write(headset(HOLED[:, 1000:]), tmp_path / "a.txt")[1]


def test_bids_takes_a_label_with_its_prefix_and_a_folder_that_the_finder_has_seen(tmp_path):
    (tmp_path / ".DS_Store").touch()
    add_recording(headset(DATA), tmp_path, bids_name("sub-07", None, "rest", None), None, None)
    assert (tmp_path / "sub-07/eeg/sub-07_task-rest_eeg.bdf").exists()


def timed(data, header=("time", *HEADSET_CHANNELS), step=0.004, separator=","):
    rows = ([round(at * step, 6), *values] for at, values in enumerate(data.T.tolist()))
    return "".join(separator.join(map(str, row)) + "\n" for row in (header, *rows))


@pytest.mark.parametrize("gain", [1, 12])
@pytest.mark.parametrize("scale", [1, 1e-6])
def test_unnamed_volts_are_found_whatever_the_offset_drift_and_holes(tmp_path, scale, gain):
    data_uv = gain * HOLED + 30_000 + np.linspace(0, 1500, 2000)
    data_uv[:, 50::100] = np.nan
    recording = read(tmp_path, timed(data_uv * scale), "a.csv")
    np.testing.assert_allclose(recording.data_uv, data_uv)
    assert [note.endswith("read as volts.") for note in recording.notes] == ([] if scale == 1 else [True])


WHITE = np.random.default_rng(0).normal(size=DATA.shape)
QUIET = {
    "shorted inputs": 0.1 * WHITE,
    "a count of noise": headset(0.01 * WHITE).data_uv,
    "rounding error": 1e-12 * WHITE,
    "a level that no amplifier gives in volts": 12.3 + 1e-5 * WHITE,
    "most channels dead": np.vstack([DATA[:3], 1e-5 * WHITE[3:]]),
    "mostly dead": np.hstack([1e-5 * WHITE[:, :1250], DATA[:, 1250:]]),
    "millivolts": DATA / 1000,
    "nanovolts": DATA * 1000,
}


def unnamed(tmp_path, data, suffix):
    if suffix == "npy":
        np.save(tmp_path / "a.npy", data)
        return inion.read(tmp_path / "a.npy", rate_hz=250)
    return read(tmp_path, timed(data), "a.csv")


@pytest.mark.parametrize("suffix", ["csv", "npy"])
@pytest.mark.parametrize("kind", QUIET)
def test_values_whose_unit_is_in_doubt_are_left_alone_and_a_note_says_so(tmp_path, kind, suffix):
    recording = unnamed(tmp_path, QUIET[kind], suffix)
    np.testing.assert_array_equal(recording.data_uv, QUIET[kind])
    assert "read as microvolts" in recording.notes[0] and "unit is probably wrong" in recording.notes[0]
    assert (recording.hardware == "inion") == (kind == "a count of noise")


@pytest.mark.parametrize("data_uv", [WHITE, 0 * WHITE, 0 * WHITE + 12.3], ids=["unit variance", "zero", "flat"])
def test_unit_variance_and_flat_values_are_microvolts(tmp_path, data_uv):
    recording = unnamed(tmp_path, data_uv, "csv")
    np.testing.assert_array_equal(recording.data_uv, data_uv)
    assert recording.notes == ()


@pytest.mark.parametrize("hardware", [None, "inion"])
def test_unnamed_millivolts_stop_an_analysis_with_their_cause(tmp_path, hardware):
    with pytest.raises(inion.InionError, match=r"unit is probably wrong.*--unit"):
        inion.analyze(unnamed(tmp_path, DATA / 1000, "csv"), "psd", hardware=hardware)


def test_an_exported_csv_names_its_unit_so_nothing_is_guessed(tmp_path):
    names = ("Pz-Oz", "left (dry)", "bridge_V", "x [2]")
    write(inion.Recording(DATA[:4] * 1e-6, names, 250.0), tmp_path / "a.csv")
    recording = inion.read(tmp_path / "a.csv")
    np.testing.assert_array_equal(recording.data_uv, DATA[:4] * 1e-6)
    assert (recording.channels, recording.notes) == (names, ())


def edf_bytes(data, unit):
    """As edfio, MNE and EEGLAB write by default: each signal's range is its own extremes."""
    signals = zip(data, HEADSET_CHANNELS, strict=True)
    return edfio.Edf([edfio.EdfSignal(x, 250, label=name, physical_dimension=unit) for x, name in signals]).to_bytes()


@pytest.mark.parametrize(("scale", "unit"), [(1, "uV"), (1e-3, "mV"), (1e-6, "")])
def test_an_edf_whose_range_is_its_own_extremes_is_not_clipped(tmp_path, scale, unit):
    recording = read(tmp_path, edf_bytes(DATA * scale, unit), "a.edf")
    np.testing.assert_allclose(recording.data_uv, DATA, atol=0.01)
    assert inion.analyze(recording).quality.retention_rate == 1


@pytest.mark.parametrize("unit", ["nV", "mV"])
def test_a_wrong_unit_is_named_as_the_cause(tmp_path, unit):
    result = inion.analyze(read(tmp_path, edf_bytes(DATA, unit), "a.edf"), "load")
    assert result.quality.grade == "unusable" and "unit is probably wrong" in str(result.notices)


@pytest.mark.parametrize("separator", [",", "\t"])
def test_mind_monitors_event_rows_are_markers_and_not_lost_samples(tmp_path, separator):
    lines = ["TimeStamp,Alpha_TP9,RAW_TP9,RAW_AF7,Battery,Elements", f"{START},,,,,/muse/event/connected"]
    for at in range(2000):
        when = START + timedelta(seconds=0.2 + at / 256)
        lines += [f"{when},0.5,{DATA[0, at]},{DATA[1, at]},80", *[f"{when},,,,,/muse/elements/blink"] * (at == 511)]
    recording = read(tmp_path, "\n".join(lines).replace(",", separator) + "\n", "a.csv")
    np.testing.assert_array_equal(recording.data_uv, DATA[:2])
    assert recording.markers == (Marker(0, "/muse/event/connected"), Marker(2, "/muse/elements/blink"))


@pytest.mark.parametrize("separator", [",", "\t"])
def test_mnes_data_frame_has_its_triggers_as_markers(tmp_path, separator):
    codes = np.where(np.arange(2000) == 500, 3.0, 0)
    text = timed(np.vstack([DATA[:1], codes]), ("time", "O1", "STI 014"), separator=separator)
    assert read(tmp_path, text, "a.csv").markers == (Marker(2, "3"),)


@pytest.mark.parametrize(("rate_hz", "given_hz"), [(128, None), (512, None), (1000, 1000), (2048, 2048)])
def test_eeglabs_milliseconds_give_the_rate(tmp_path, rate_hz, given_hz):
    recording = read(tmp_path, timed(DATA, step=1000 / rate_hz, separator="\t"), rate_hz=given_hz)
    assert (recording.rate_hz, recording.gaps) == (rate_hz, ())


@pytest.mark.parametrize("title", ["%Sample Rate = 500.0 Hz", "# sampling rate: 500", "Sampling Frequency (Hz),500,"])
def test_a_rate_in_a_title_is_used(tmp_path, title):
    assert read(tmp_path, f"{title}\n" + table("", lambda at: at), "a.csv").rate_hz == 500


def test_titles_that_give_two_rates_give_none(tmp_path):
    titles = "Accelerometer sample rate: 100 Hz\nEEG sample rate: 500 Hz\n"
    with pytest.raises(inion.InionError, match="Pass --rate-hz"):
        read(tmp_path, titles + timed(DATA[:2], ("index", "O1", "O2"), step=1), "a.csv")


def test_a_title_that_the_times_contradict_is_not_said_to_be_the_rate(tmp_path):
    recording = read(tmp_path, "Sample rate: 500 Hz\n" + timed(DATA), "a.csv")
    assert recording.rate_hz == 250 and "but the times give 250 Hz" in recording.notes[0]


@pytest.mark.parametrize("header", ["O1,O2", "time,O1"])
@pytest.mark.parametrize("cell", ["#DIV/0!", "about 3"])
def test_a_damaged_first_row_is_refused_like_any_other(tmp_path, header, cell):
    rows = timed(DATA[:1]).splitlines()[2:]
    with pytest.raises(inion.InionError, match=r"line 2: .* is not a number"):
        read(tmp_path, "\n".join([header, f"0,{cell}", *rows, ""]), "a.csv", rate_hz=250)


@pytest.mark.parametrize("separator", ";\t|")
def test_two_columns_with_decimal_commas_are_two_columns(tmp_path, separator):
    text = timed(DATA[:1], ("time", "O1"), separator=separator).replace(".", ",")
    np.testing.assert_array_equal(read(tmp_path, text, "a.csv").data_uv, DATA[:1])


def test_a_typographic_minus_is_a_minus(tmp_path):
    text = timed(DATA - 100).replace("-", "\N{MINUS SIGN}")
    np.testing.assert_array_equal(read(tmp_path, text, "a.csv").data_uv, DATA - 100)


def test_spaces_around_a_label_do_not_split_it(tmp_path):
    text = "time,O1,label\n0,1.5,rest\n0.004,2.5,rest \n0.008,3.5,rest\n"
    assert read(tmp_path, text, "a.csv").markers == (Marker(0, "rest", 0.012),)


def test_numpys_savetxt_header_is_a_header(tmp_path):
    np.savetxt(tmp_path / "a.txt", DATA.T, header=" ".join(HEADSET_CHANNELS))
    np.testing.assert_array_equal(inion.read(tmp_path / "a.txt", rate_hz=250).data_uv, DATA)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("".join(f"O{n}\t" + "\t".join(map(str, DATA[n])) + "\n" for n in (1, 2)), "each seems to be a channel"),
        ("time,channel,value\n0,O1,1.5\n0,O2,2.5\n", "long table"),
        ('time,O1,O2,Oz\n0,"30,001.5",1,2\n0.004,"30,002.5",1,2\n', "thousands separators"),
    ],
    ids=["transposed", "long", "thousands"],
)
def test_a_table_of_another_shape_is_told_so(tmp_path, text, cause):
    with pytest.raises(inion.InionError, match=cause):
        read(tmp_path, text, "a.csv")


def test_markers_at_impossible_times_are_left_out_with_a_note(tmp_path):
    writer = Writer(tmp_path / "a.inion")
    writer.begin(Header(signal=ads1299_signal(("O1",))))
    writer.add(np.zeros((1, 500), np.int32), np.zeros((1, 500), np.uint8))
    markers = [Marker(1, "fine"), Marker(60, "late"), Marker(1e300, "a"), Marker(-1e9, "b"), Marker(1, "c", 1e18)]
    for number, marker in enumerate(markers):
        writer.put_marker(number, marker)
    writer.close()
    recording = inion.read(tmp_path / "a.inion")
    assert recording.markers == tuple(markers[:2])
    assert "3 markers lay over a month" in recording.notes[0]
    assert "1 marker lay outside" in recording.notes[1]
