import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inion.dsp import parse_rows

NAN, TEXT = math.nan, math.inf
# The parser takes a faster way through fields that are far from the end of their chunk.
ROOM = "\n" + "0" * 40


def parse(text, separator=",", decimal=".", columns=3):
    return parse_rows(text.encode(), separator=separator, decimal=decimal, columns=columns)


def as_python_reads(field):
    try:
        value = float(field or "nan")
    except ValueError:
        return TEXT
    return NAN if math.isnan(value) else TEXT if math.isinf(value) else value


fields = st.one_of(
    st.floats().map(repr),
    st.builds("{:.{}f}".format, st.floats(-1e9, 1e9), st.integers(0, 20)),
    st.builds("{:+.{}E}".format, st.floats(), st.integers(0, 30)),
    st.text("0123456789", max_size=25),
    st.text("0123456789.eE+-naµ", max_size=12),
)


@settings(max_examples=200)
@given(
    st.lists(fields, min_size=1, max_size=20), st.sampled_from([",.", ";,", "\t.", "|,"]), st.sampled_from(["", ROOM])
)
def test_fields_have_the_bits_that_python_gives(row, marks, after):
    values, _ = parse(marks[0].join(row).replace(".", marks[1]) + "\n" + after, *marks, columns=len(row))
    assert [value.hex() for value in values[0].tolist()] == [as_python_reads(field).hex() for field in row]


@pytest.mark.parametrize(
    "field",
    [
        "9007199254740993",
        "9007199254740993." + "0" * 900 + "1",
        # The tie that has the most digits, 768, and what lies just above it.
        f"{(2**53 - 3) * 5**1075}e-1075",
        f"{(2**53 - 3) * 5**1075}001e-1078",
        "2.4703282292062327e-324",
        "2.4703282292062328e-324",
        "1.7976931348623158e308",
        "0." + "0" * 20_000 + "1e20001",
        "18446744073709551617",
        "1e-" + "9" * 30,
        "-0.0",
    ],
    ids=lambda field: field[:24],
)
def test_numbers_on_a_rounding_edge_are_rounded_as_python_does(field):
    assert parse(field + ROOM)[0][0, 0].hex() == float(field).hex()


@pytest.mark.parametrize("after", ["", ROOM])
@pytest.mark.parametrize(
    ("line", "marks", "values", "count"),
    [
        ("1,2,3,4,5", ",.", [1, 2, 3], 5),
        ("1,,3,,", ",.", [1, NAN, 3], 3),
        (' , ,"",', ",.", [NAN] * 3, 0),
        ("1,NaN", ",.", [1, NAN, NAN], 2),
        (' "1.5" ,\t-2 ," 3e1 "', ",.", [1.5, -2, 30], 3),
        ('"a,""b",2', ",.", [TEXT, 2, NAN], 2),
        ('"1,2,"3"x', ",.", [TEXT, NAN, NAN], 1),
        ('"1,2', ",.", [TEXT, 2, NAN], 2),
        ('"1,5",2,3', ",,", [1.5, 2, 3], 3),
        ("1,5;1.5;-inf", ";,", [1.5, TEXT, TEXT], 3),
        ("  1 \t 2\t3  ", " .", [1, 2, 3], 3),
        ("\t2\t\t", "\t.", [NAN, 2, NAN], 2),
        ("21:27:58.930;1:00:00,5;00:00:07", ";.", [77278.93, 3600.5, 7], 3),
        ("12:60:00,12:00,12:00:00pm", ",.", [TEXT] * 3, 3),
        ("1 2,1\x002,1_0", ",.", [TEXT] * 3, 3),
    ],
)
def test_a_line_as_people_write_it(line, marks, values, count, after):
    found, counts = parse(line + after, *marks)
    np.testing.assert_array_equal(found[0], values)
    assert counts[0] == count


@given(st.text("1\r\n", max_size=12), st.integers(1, 40))
def test_each_line_is_a_row_whatever_ends_it(text, repeats):
    lines = re.sub("1+", "1", text * repeats).splitlines()
    assert parse(text * repeats)[1].tolist() == [len(line) for line in lines]


def test_a_view_is_read_to_its_end_and_no_further():
    values, _ = parse_rows(memoryview(bytearray(b"9,1,2345"))[2:5], separator=",", decimal=".", columns=2)
    assert values.tolist() == [[1, 2]]


@pytest.mark.parametrize("marks", [("\n", "."), (",,", "."), ("1", "."), (",", "\n"), (",", "")])
def test_marks_that_would_be_ambiguous_are_refused(marks):
    with pytest.raises(ValueError, match=r"separator|decimal"):
        parse("1", *marks)
