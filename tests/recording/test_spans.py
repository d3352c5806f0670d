import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from inion.recording.spans import SampleBuffer, gaps_between_rows


@given(
    rows=st.lists(st.tuples(st.booleans(), st.sampled_from([0, 0, 0, 1, 40])), min_size=1, max_size=60),
    expected_length=st.integers(0, 200),
    piece=st.integers(1, 20),
)
def test_samples_land_between_their_gaps_however_wrong_the_expected_length(rows, expected_length, piece):
    keep, missing_before = np.array([True, *(kept for kept, _ in rows)]), [lost for kept, lost in rows if kept]
    samples = np.arange(2.0 * len(keep)).reshape(2, -1)
    buffer = SampleBuffer(2, expected_length)
    for start in range(0, len(keep), piece):
        buffer.add(samples[:, start : start + piece])
    expected = []
    for sample, lost in zip(samples.T[keep], [0, *missing_before], strict=True):
        expected += [(np.nan, np.nan)] * lost + [sample]
    found = buffer.lay_out(gaps_between_rows(np.array(missing_before, np.int64), 1), keep)
    np.testing.assert_array_equal(found.T, expected)
    assert found.flags.c_contiguous
