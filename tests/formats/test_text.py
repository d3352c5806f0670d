import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.signals import neuradock_rows, steady_uv

import inion
from inion.recording.model import Gap, Marker
from inion.recording.signal import HEADSET_CHANNELS

DATA = steady_uv(12).round(5)
HEADER = "HEADER_DEF,T,P,C,C,C,C,C,C,C,0"
NEURADOCK = "\n".join([HEADER, *neuradock_rows(DATA)]) + "\n"
CSV = (
    "\n".join(
        [",".join(["time_s", *HEADSET_CHANNELS])]
        + [",".join(map(repr, [at / 250, *row])) for at, row in enumerate(DATA.T.tolist())]
    )
    + "\n"
)


def read(tmp_path, text, name="a.txt", **options):
    path = tmp_path / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return inion.read(path, **options)


SAVED_AS = {
    "clean": lambda text: text,
    "byte-order mark": lambda text: "\ufeff" + text,
    "mark and no header": lambda text: "\ufeff" + text.removeprefix(HEADER + "\n"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "tabs and decimal commas": lambda text: text.replace(",", "\t").replace(".", ","),
    "spaces": lambda text: text.replace(",", ", "),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n,,,\n", 3) + "\n\n",
    "titles": lambda text: "Session 3, exported 2024\n2024\n\n" + text,
    "lower case": str.lower,
    "quotes": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "no last newline": str.rstrip,
}


@pytest.mark.parametrize("variant", SAVED_AS)
@pytest.mark.parametrize(("name", "text"), [("a.txt", NEURADOCK), ("a.CSV", CSV)], ids=["neuradock", "csv"])
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, name, text, variant):
    recording = read(tmp_path, SAVED_AS[variant](text), name)
    np.testing.assert_array_equal(recording.data_uv, DATA)
    assert (recording.channels, recording.rate_hz, recording.gaps, recording.unused) == (HEADSET_CHANNELS, 250, (), ())
    assert len(recording.notes) == len(recording.assumed) == name.endswith(".txt")


@pytest.mark.parametrize(("name", "text", "lost"), [("a.txt", NEURADOCK, 5), ("a.csv", CSV, 1)], ids=["txt", "csv"])
@pytest.mark.parametrize("cut", [6, 40])
def test_a_cut_last_row_is_left_out_and_named(tmp_path, name, text, lost, cut):
    recording = read(tmp_path, text[: -cut - (30 if lost == 5 else 0)], name)
    np.testing.assert_array_equal(recording.data_uv, DATA[:, :-lost])
    assert f"line {text.count(chr(10))}" in recording.notes[0]


@pytest.mark.parametrize("per_row", [1, 5])
@pytest.mark.parametrize("lost_rows", [1, 23, 255, 256, 257, 512])
def test_lost_packets_are_a_gap_of_exact_length_across_counter_wraps_and_midnight(tmp_path, per_row, lost_rows):
    rows = neuradock_rows(DATA, per_row=per_row, start_s=86_399.9)
    recording = read(tmp_path, "\n".join(rows[:4] + rows[4 + lost_rows :]))
    assert recording.gaps == (Gap(4 * per_row, lost_rows * per_row),)
    expected = DATA.copy()
    expected[:, 4 * per_row : (4 + lost_rows) * per_row] = np.nan
    np.testing.assert_array_equal(recording.data_uv, expected)


def test_a_laptop_that_stalls_and_catches_up_has_lost_nothing(tmp_path):
    rows = neuradock_rows(DATA)
    late = rows[356].split(",")[0]
    rows[100:356] = [late + row[len(late) :] for row in rows[100:356]]
    assert read(tmp_path, "\n".join(rows)).gaps == ()


def test_a_constant_counter_is_not_a_run_of_gaps(tmp_path):
    rows = [f"{at * 0.02:.2f},0," + row.split(",", 2)[2] for at, row in enumerate(neuradock_rows(DATA))]
    np.testing.assert_array_equal(read(tmp_path, "\n".join(rows)).data_uv, DATA)


def test_a_repeated_packet_is_used_once(tmp_path):
    rows = neuradock_rows(DATA)
    np.testing.assert_array_equal(read(tmp_path, "\n".join(rows[:9] + rows[8:])).data_uv, DATA)


def test_gaps_and_repeats_keep_their_places_in_a_file_of_many_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr("inion.formats.text.neuradock._CHUNK_BYTES", 3001)
    rows, expected = neuradock_rows(DATA), DATA.copy()
    expected[:, 500:650] = np.nan
    recording = read(tmp_path, "\r\n".join(rows[:100] + rows[130:300] + rows[299:]))
    np.testing.assert_array_equal(recording.data_uv, expected)


def test_the_codes_that_numpy_saves_as_floats_are_markers_and_its_zeros_are_none(tmp_path):
    codes = np.zeros(1000)
    codes[[100, 600]] = 3, 12
    np.savetxt(tmp_path / "a.csv", np.c_[np.arange(1000) / 250, DATA[0, :1000], codes], header="time O1 marker")
    assert [(each.onset_s, each.text) for each in inion.read(tmp_path / "a.csv").markers] == [(0.4, "3"), (2.4, "12")]


def test_times_may_keep_their_point_in_a_table_with_decimal_commas(tmp_path):
    rows = [f"{1.7e9 + at / 250:.3f};{at},5;-{at},25" for at in range(1000)]
    (tmp_path / "a.csv").write_text("\n".join(["timestamps;O1;O2", *rows, ""]))
    recording = inion.read(tmp_path / "a.csv")
    assert (recording.rate_hz, recording.data_uv[:, 7].tolist()) == (250, [7.5, -7.25])


ODD_LINES = [
    "",
    ",,,",
    "# note",
    "go",
    "{t},,,",
    "{t},1,2",
    "{t},1",
    "{t},1,2,3,4",
    '{t},1,2,"a\nb"',
    "{t},NA,2, left ",
]
ODD_LINES += ["{t},1,2,-0.0", "{t},1,2,7.0", "{t},nan,2,nan", "{t},x,2,", "{t}, 1 ,+2e1,0,", ",1,2,0"]


@given(
    header=st.sampled_from(["time,O1,O2,marker", "Oz,O1,O2,marker", "time,O1,O2", "note,O1,O2,Oz"]),
    odd=st.dictionaries(st.integers(0, 59), st.sampled_from(ODD_LINES), max_size=4),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    batch_lines=st.integers(1, 30),
)
def test_plain_batches_of_a_table_read_as_they_would_row_by_row(tmp_path_factory, header, odd, ending, batch_lines):
    usual = "{t},1.5,-2" + ",0" * (header.count(",") - 2)
    lines = [header, *(odd.get(at, usual).format(t=at / 250) for at in range(60))]
    path = tmp_path_factory.mktemp("table") / "a.csv"
    path.write_bytes("".join(line + ending for line in lines).encode())

    def outcome():
        try:
            recording = inion.read(path, rate_hz=250)
        except inion.InionError as error:
            return str(error)
        return recording.data_uv.tobytes(), recording.gaps, recording.markers, recording.notes

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("inion.formats.text.rows._BATCH_LINES", batch_lines)
        found = outcome()
        patch.setattr("inion.formats.text.rows.TableRows._plain_batch", lambda *_: None)
        assert found == outcome()


def test_a_row_cut_short_is_a_reported_gap(tmp_path):
    rows = neuradock_rows(DATA)
    rows[10] = ",".join(rows[10].split(",")[:31])
    recording = read(tmp_path, "\n".join(rows))
    assert recording.gaps == (Gap(50, 5),)
    assert "line 11: expected 47 columns, found 31" in recording.notes[0]


def test_the_missing_packets_of_the_real_bluetooth_example_are_one_gap(recordings):
    assert inion.read(recordings / "neuradock/example_data_bluetooth.txt").gaps == (Gap(25, 115),)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "", "empty"),
        ("a.txt", "Dear diary,\nnothing here\n", "no rows of numbers"),
        ("a.txt", "1,2,3\n4,5,6\n", "line 1: found 3 columns"),
        ("a.csv", CSV.encode("utf-32"), "not text"),
        ("a.csv", "t,O1\n0,1\n0.004,x\n0.008,2\n", "line 3: 'x' in column 'O1'"),
        ("a.csv", "t,O1,O2\n0,1,1\n0.004,1\n0.008,2,2\n", "line 3: expected 3 columns, found 2"),
        ("a.csv", "O1,O2\n1,2\n3,4\n", "--rate-hz"),
        ("a.csv", "t,O1 (furlong)\n0,1\n0.004,2\n", "'furlong'"),
        ("a.csv", "t,O1\n0,1\n0.004,1\n0.008,1\n0.012,1\n0.0181,1\n", "line 6: the times are not evenly"),
        ("a.csv", "t,O1\n0,1\n0.004,1\n0.008,1\n0.012,1\n4e9,1\n", "missing samples"),
        ("a.xlsx", "x", "none of them"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_bad_input_names_the_file_and_the_cause(tmp_path, name, content, message):
    with pytest.raises(inion.InionError, match=message) as caught:
        read(tmp_path, content, name)
    assert name in str(caught.value)


def test_csv_converts_units_and_spellings_and_keeps_a_jump_in_time_as_a_gap(tmp_path):
    text = (
        "Time (ms),EEG O1-REF (mV),oz [µV],O2.._V,ECG,Event\n0,1,1,1e-6,9,\n5,2,2,2e-6,9,go\n10,3,3,0,9,\n25,4,4,0,9,\n"
    )
    recording = read(tmp_path, text, "a.csv")
    assert (recording.channels, recording.rate_hz) == (("O1", "Oz", "O2"), 200)
    np.testing.assert_allclose(recording.data_uv[:, 1], [2000, 2, 2])
    assert (recording.gaps, recording.markers) == ((Gap(3, 2),), (Marker(0.005, "go"),))
    assert [(each.name, each.kind, each.values[0]) for each in recording.auxiliary] == [("ECG", "ecg", 9)]


def test_a_unit_row_under_the_header_is_obeyed(tmp_path):
    recording = read(tmp_path, "time,O1,O2\nms,mV,uV\n0,1,2\n4,3,4\n8,5,6\n", "a.csv")
    assert (recording.rate_hz, recording.data_uv[:, 0].tolist()) == (250, [1000, 2])


def test_rounded_times_give_the_whole_rate(tmp_path):
    text = "time,Cz\n" + "".join(f"{at / 256:.3f},{at % 7}\n" for at in range(2000))
    assert read(tmp_path, text, "a.csv").rate_hz == 256


@given(st.sampled_from([("a.txt", NEURADOCK[:6000]), ("a.csv", CSV[:3000])]), st.data())
def test_damaged_text_is_read_or_refused_but_never_crashes(tmp_path_factory, sample, data):
    name, content = sample[0], bytearray(sample[1].encode())
    for _ in range(data.draw(st.integers(1, 6))):
        at = data.draw(st.integers(0, len(content)))
        junk = st.sampled_from([b",", b"\n", b'"', b"e99", b"9" * 30, b"-", b"nan", b"\xff", b";", b""])
        content[at : at + data.draw(st.integers(0, 80))] = data.draw(junk)
    try:
        recording = read(tmp_path_factory.mktemp("fuzz"), bytes(content), name)
    except inion.InionError as error:
        assert name in str(error)
    else:
        assert recording.data_uv.shape[0] == len(recording.channels)
        assert 0 < recording.sample_count <= 250


@pytest.mark.parametrize(("heading", "uv"), [("o1_u_v", 1), ("O1 U V", 1), ("O1 M V", 1e3), ("O1_V", 1e6)])
def test_a_unit_that_was_split_into_words_keeps_its_prefix(tmp_path, heading, uv):
    rows = [f"{at / 250},{value}" for at, value in enumerate(DATA[0].tolist())]
    (tmp_path / "a.csv").write_text("\n".join([f"time_s,{heading}", *rows, ""]), "utf-8")
    recording = inion.read(tmp_path / "a.csv")
    assert recording.channels == ("O1",)
    np.testing.assert_allclose(recording.data_uv[0], uv * DATA[0])
