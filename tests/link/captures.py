"""What the tests ask of a capture."""

from dataclasses import replace

import numpy as np
import pytest

import inion


def play(path, **options):
    """The stored recording, and the link's health."""
    with inion.stream(record=path, **options) as stream:
        for _ in stream:
            pass
    return inion.read(path), stream.health


def assert_replays_the_same(link, first, first_health):
    again, health = play(link.with_suffix(".again.inion"), replay=link, fast=True)
    np.testing.assert_array_equal(again.data_uv, first.data_uv)
    np.testing.assert_array_equal(again.flags, first.flags)
    assert (again.gaps, again.channels, again.made_by, again.origin) == (
        first.gaps,
        first.channels,
        first.made_by,
        "replay",
    )
    assert (health.measured_rate_hz or 0) == pytest.approx(first_health.measured_rate_hz or 0, rel=1e-4)
    apart = {"measured_rate_hz": None, "notes": (), "recording": None, "recorded_s": 0, "recorded_marker_count": 0}
    assert replace(health, **apart) == replace(first_health, **apart)
