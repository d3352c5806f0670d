from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from inion import InionError, Recording
from inion.recording.model import Gap, Impedance, Marker

START = datetime(2026, 1, 2, tzinfo=UTC)
DATA = np.arange(3000.0).reshape(3, 1000)
DATA[:, 150:250] = DATA[:, 900:950] = np.nan
WHOLE = Recording(
    DATA,
    ("O1", "Oz", "aux"),
    100.0,
    gaps=(Gap(150, 100, estimated=True), Gap(900, 50)),
    flags=np.arange(3000).reshape(3, 1000).astype(np.uint8),
    markers=(
        Marker(0.5, "a", 1.5),
        Marker(1, "b", 3),
        Marker(2, "c"),
        Marker(5, "d", 3),
        Marker(6, "e"),
        Marker(10, "f"),
    ),
    step_uv=(0.1, 0.2, 0.3),
    rails_uv=((-1, 1), (-2, 2), (-3, 3)),
    started_at=START,
    bad_channels=("O1", "aux"),
    impedances=(Impedance(-1, (5.0, None, 7.0)), Impedance(8, (1.0, 2.0, 3.0))),
)


def test_crop_moves_and_cuts_everything_that_has_a_time():
    part = WHOLE.crop(2, 6)
    np.testing.assert_array_equal(part.data_uv, DATA[:, 200:600])
    np.testing.assert_array_equal(part.flags, WHOLE.flags[:, 200:600])
    assert (part.gaps, part.sample_count, part.started_at) == ((Gap(0, 50, True),), 350, START + timedelta(seconds=2))
    assert part.markers == (Marker(0, "b", 2), Marker(0, "c"), Marker(3, "d", 1))
    assert part.impedances == (Impedance(-3, (5.0, None, 7.0)),)


def test_a_crop_to_the_end_or_past_it_keeps_the_rest():
    assert WHOLE.crop().markers == WHOLE.markers
    assert WHOLE.crop(9.2, 99).gaps == (Gap(0, 30),) and WHOLE.crop(9.2).markers[0].text == "f"


@pytest.mark.parametrize("span", [(-1, 5), (5, 5), (6, 2), (10, 20), (float("nan"), 3), (0, float("nan")), (1, 1.001)])
def test_a_crop_with_no_samples_is_refused(span):
    with pytest.raises(InionError, match="runs from 0 to 10 s"):
        WHOLE.crop(*span)


def test_a_batch_is_cropped_only_between_trials():
    batch = replace(WHOLE, trial_sample_count=200)
    assert batch.crop(2, 6).trial_sample_count == 200
    with pytest.raises(InionError, match="between two trials"):
        batch.crop(1, 6)


def test_pick_keeps_what_belongs_to_each_channel_in_the_order_asked():
    part = WHOLE.pick(["aux", "oz"])
    np.testing.assert_array_equal(part.data_uv, DATA[[2, 1]])
    np.testing.assert_array_equal(part.flags, WHOLE.flags[[2, 1]])
    assert (part.channels, part.step_uv, part.rails_uv) == (("aux", "Oz"), (0.3, 0.2), ((-3, 3), (-2, 2)))
    assert (part.bad_channels, part.impedances[0].kohm, part.gaps) == (("aux",), (7.0, None), WHOLE.gaps)
    assert WHOLE.pick("O1").channels == ("O1",)
    for channels, words in ((["Pz"], "lacks Pz"), ([], "at least one"), (["O1", "o1"], "only once")):
        with pytest.raises(InionError, match=words):
            WHOLE.pick(channels)


def test_a_recording_comes_back_from_mne():
    part = replace(WHOLE.pick(["O1", "Oz"]), markers=WHOLE.markers[:-1])
    back = Recording.from_mne(part.to_mne())
    np.testing.assert_allclose(back.data_uv, part.data_uv)
    assert (back.gaps, back.markers, back.bad_channels) == (part.gaps, part.markers, ("O1",))
