from dataclasses import replace

import mne
import numpy as np
import pytest

import inion
from inion.quality.channel_order import check_channel_order
from inion.recording.signal import HEADSET_CHANNELS
from inion.virtual.synthetic import synthetic

EARLIER = ("PO4", "O2", "T6", "Oz", "T5", "O1", "PO3")
USABLE = ("S01_rest_1", "S01_rest_2", "S01_task_1", "example_data_usb", "open_closed_eye2")


def scalp(sites, labels=None):
    """Synthetic noise whose correlation falls with the distance between MNE's own positions."""
    # MNE has renamed this montage.
    montage = min({"colin27_1020", "standard_1020"} & set(mne.channels.get_builtin_montages()))
    known = mne.channels.make_standard_montage(montage).get_positions()["ch_pos"]
    positions = np.array([known[site] for site in sites])
    mixing = np.linalg.cholesky(np.exp(-np.linalg.norm(positions[:, None] - positions, axis=2) / 0.1))
    return inion.Recording(
        10 * mixing @ np.random.default_rng(0).normal(size=(len(sites), 15_000)), labels or sites, 250.0
    )


def test_two_exchanged_leads_are_named_with_the_flag_that_mends_them():
    plugged = ("CP5", "CP6", "O2", "PO4", "O1", "Oz", "PO3")
    notice = check_channel_order(scalp(plugged, HEADSET_CHANNELS))
    assert (notice.code, notice.channels) == ("channel_order", ("PO3", "O2"))
    assert notice.remedy.endswith(f"--channels {','.join(plugged)}")
    assert check_channel_order(scalp(plugged)) is None


def test_a_known_order_is_named():
    assert check_channel_order(scalp(EARLIER, HEADSET_CHANNELS)).remedy.endswith(",".join(EARLIER))


def test_bad_flat_and_missing_signals_raise_no_alarm():
    recording = scalp(("CP5", "CP6", "O2", "PO4", "O1", "Oz", "PO3"), HEADSET_CHANNELS)
    assert check_channel_order(recording, bad=["O2", "PO3"]) is None
    for value in (0, np.nan, np.inf):
        recording.data_uv[[2, 6]] = value
        assert check_channel_order(recording) is None


def test_signals_that_say_nothing_of_positions_raise_no_alarm():
    for seed in range(20):
        noise = np.random.default_rng(seed).normal(size=(8, 5000))
        assert check_channel_order(inion.Recording(noise[:7] + seed * noise[7], HEADSET_CHANNELS, 250.0)) is None
    assert check_channel_order(synthetic(60)) is None
    assert check_channel_order(scalp(EARLIER, HEADSET_CHANNELS).crop(0, 5)) is None


@pytest.mark.parametrize("name", USABLE)
def test_neuradocks_files_fit_the_earlier_order(recordings, name):
    path = recordings / f"neuradock/{name}.txt"
    in_papers_order = inion.read(path, channels=HEADSET_CHANNELS)
    bad = inion.analyze(in_papers_order).quality.bad_channel_candidates
    assert inion.read(path).channels == tuple(EARLIER)
    assert check_channel_order(in_papers_order, bad).remedy.endswith(",".join(EARLIER))
    assert check_channel_order(inion.read(path, channels=EARLIER)) is None


def test_true_labels_seldom_raise_an_alarm_under_either_reference(recordings):
    paths = [path for folder in ("eegmmi", "ssvep", "arithmetic") for path in (recordings / folder).rglob("*.edf")]
    alarms = np.zeros(2)
    for recording in map(inion.read, paths):
        averaged = replace(recording, data_uv=recording.data_uv - recording.data_uv.mean(axis=0))
        alarms += [check_channel_order(each) is not None for each in (recording, averaged)]
    assert len(paths) > 100 and alarms.max() <= 0.02 * len(paths)
