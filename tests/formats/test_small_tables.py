"""Bytes to text, tables that people type, and tables of events."""

import gzip

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import inion
from inion.errors import InionError
from inion.formats.events_table import read_events
from inion.formats.text.decoding import decode, read_text
from inion.recording.model import Marker

EVENTS = [Marker(1.5, "Augen geöffnet", 2.0, {"rt": "0.25"}), Marker(4.0, "none")]
ROWS = [["Onset (s)", "Duration", "Trial type", "rt"], [1.5, 2, "Augen geöffnet", 0.25], [], [4, "n/a", "none", None]]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text("abcXYZ 019,;.-\n\"'µöüéÄß€ñ–°", max_size=60), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_text_comes_back_whatever_it_holds(text, encoding):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("filler_count", [0, 2**20 - 2])
def test_an_accent_far_into_a_packed_file_is_read(tmp_path, encoding, filler_count):
    text = "1" * filler_count + "Hören,Hüren\n"
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text.encode(encoding)))
    assert read_text(tmp_path / "a.csv.gz") == text


@pytest.mark.parametrize(("separator", "decimal", "encoding"), [",.a", ";,b", "\t,c", "|.a"])
def test_a_table_of_events_reads_the_same_however_it_was_saved(tmp_path, separator, decimal, encoding):
    lines = [separator.join("" if cell is None else str(cell).replace(".", decimal) for cell in row) for row in ROWS]
    text = "\r\n".join(["Events of day 1, by onset", "", *lines])
    (tmp_path / "events.txt").write_bytes(text.encode({"a": "utf-8", "b": "cp1252", "c": "utf-16"}[encoding]))
    assert read_events(tmp_path / "events.txt") == (EVENTS, [])


def test_a_workbook_gives_a_recording_its_markers(tmp_path):
    book = openpyxl.Workbook()
    for row in [["A title"], *ROWS]:
        book.active.append(row)
    book.save(tmp_path / "events.xlsx")
    np.save(tmp_path / "a.npy", np.random.default_rng(0).normal(0, 10, (2, 2000)))
    assert list(inion.read(tmp_path / "a.npy", rate_hz=250, events=tmp_path / "events.xlsx").markers) == EVENTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('onset,text\n1,"open\n2,closed\n3,open\n', "line 2: a quote is left open"),
        ("onset,text\n1,5,open\n", "line 2: it has 3 cells"),
        ("onset;text\n1.5;a\n1,200;b\n", "line 3: '1,200'"),
        ("onset,text\nsoon,a\n", "line 2: 'soon'"),
        ("when,text\n1,a\n", "no column headed onset"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "events.csv").write_text(text)
    with pytest.raises(InionError, match=message):
        read_events(tmp_path / "events.csv")


def test_a_row_of_units_and_plain_thousands_separators_are_understood(tmp_path):
    (tmp_path / "events.csv").write_text("onset;duration;text\n(ms);s;-\n1.234,5;2;eyes\xa0open\n", encoding="utf-8")
    assert read_events(tmp_path / "events.csv") == ([Marker(pytest.approx(1.2345), "eyes open", 2)], [])


def test_events_may_have_an_end_in_place_of_a_duration_and_a_code_in_place_of_a_text(tmp_path):
    (tmp_path / "events.csv").write_text("Start (ms),End (ms),Code\n1000,5000,1\n12000,,2\n", "utf-8")
    markers = read_events(tmp_path / "events.csv")[0]
    assert [(each.onset_s, each.duration_s, each.text) for each in markers] == [(1, 4, "1"), (12, 0, "2")]
