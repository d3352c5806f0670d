import numpy as np
import pytest

from inion.measures.permutation import across_people


@pytest.mark.parametrize(("counts", "spread"), [((8, 19), 2.0), ((8, 19), 0.5), ((4, 20), 3.0)])
def test_groups_that_differ_only_in_size_and_spread_are_seldom_significant(counts, spread):
    random = np.random.default_rng(1)
    tests = [
        across_people(spread * random.normal(size=(counts[0], 60)), random.normal(size=(counts[1], 60)))
        for _ in range(300)
    ]
    assert 0.02 <= np.mean([test.p_values.min() <= 0.05 for test in tests]) <= 0.085


def test_a_difference_between_groups_is_found_where_it_lies():
    first, second = np.random.default_rng(2).normal(size=(2, 12, 3, 40))
    first[:, 1, 7] += 3
    assert np.argwhere(across_people(first, second).p_values <= 0.05).tolist() == [[1, 7]]
