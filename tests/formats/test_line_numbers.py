import numpy as np

from inion.formats.text.line_numbers import LineNumbers


def test_rows_and_lines_are_found_as_in_a_plain_array_of_the_lines():
    plain = np.array([3, 4, 5, 9, 10, 11, 12, 14, 20, 21])
    lines = LineNumbers()
    for part in np.split(plain, [0, 2, 2, 8]):
        lines.add(part)
    assert [lines.line_of(row) for row in range(len(plain))] == plain.tolist()
    assert lines.rows_above(range(25)).tolist() == np.searchsorted(plain, range(25)).tolist()
