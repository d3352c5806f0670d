"""The accelerometer, a gain for each channel, and flags that the headset describes. The firmware is on MicroPython."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from hil_tests.rig.checks import counts
from hil_tests.rig.virtual_time import EIGHT_CHANNELS, record, replay, signal_for

import inion
from inion.device.doctor import examine_source
from inion.link.firmware import FIRMWARE, firmware_hash
from inion.recording.model import Flag
from inion.recording.signal import uv_per_count
from inion.recording.spans import runs
from inion.streaming.stream import Stream
from inion.virtual.synthetic import synthetic

ACCELEROMETER = {"ACCEL_SDA_PIN": 6, "ACCEL_SCL_PIN": 7}
TUTORIAL = Path(__file__).parent.parent / "docs" / "tutorials" / "add-a-flag.md"


@pytest.mark.parametrize("board", [{}, EIGHT_CHANNELS], ids=["default", "eight channels"])
def test_the_accelerometer_costs_no_sample_and_a_still_head_is_not_flagged(tmp_path, board):
    source = signal_for(board, 10) if board else synthetic(10)
    headset = replay(source, board=board | ACCELEROMETER, drop=0.05, interval_ms=15, outages=((3, 2),))
    recording, _ = record(headset, tmp_path / "a.inion")
    np.testing.assert_array_equal(counts(recording), counts(source))
    assert [(each.name, each.unit, set(each.values)) for each in recording.auxiliary] == [
        ("AccelX", "g", {0}),
        ("AccelY", "g", {0}),
        ("AccelZ", "g", {1}),
    ]
    assert not (recording.flags & Flag.MOVEMENT).any()


def test_the_report_names_movement_as_the_cause_of_what_it_spoilt(tmp_path):
    headset = replay(synthetic(30), board=ACCELEROMETER, movements=((10.2, 2),))
    recording, _ = record(headset, tmp_path / "a.inion")
    ((start, stop),) = runs(recording.flags[0] & Flag.MOVEMENT > 0)
    assert (start / 250, stop / 250) == pytest.approx((10.2, 12.7), abs=0.1)
    # On the EEG's clock: each frame's reading is that of its fourth sample, to the chip's step of 2 mg.
    during_s = np.arange(2563, 3040, 8) / 250
    nodding_g = 0.2 * np.sin(2 * np.pi * 2 * (during_s - 10.2))
    np.testing.assert_allclose(recording.auxiliary[0].values[2563:3040:8], nodding_g, atol=0.0011)

    result = inion.analyze(recording, workflow="quality", out=tmp_path / "report")
    reasons = {round(each.start_sec): each.reasons["O1"][0] for each in result.quality.rejections}
    assert [reasons[second] for second in (10, 11, 12)] == ["movement"] * 3
    assert "head movement" in (tmp_path / "report" / "report.html").read_text(encoding="utf-8")

    with Stream(replay(recording)) as stream:
        blocks = list(stream)
    np.testing.assert_array_equal(
        np.hstack([block.auxiliary[0].values for block in blocks]), recording.auxiliary[0].values
    )


def test_movement_that_spoils_nothing_rejects_nothing():
    still = synthetic(20)
    moved = inion.Recording(**vars(still) | {"flags": np.full(still.data_uv.shape, Flag.MOVEMENT, np.uint8)})
    first, second = (inion.analyze(each, workflow="quality").quality.rejections for each in (still, moved))
    assert len(first) == len(second) < 5


def test_an_accelerometer_that_fails_leaves_the_eeg_whole_and_comes_back():
    headset, values = replay(synthetic(6), board=ACCELEROMETER), []
    while (events := headset.poll()) is not None:
        values += [event.auxiliary[2] for event in events if hasattr(event, "auxiliary")]
        if 2 < headset._bench.time_s < 4:
            headset._bench.act("accelerometer", headset._bench.time_s > 3)
    headset.close()
    up_g = np.hstack(values)
    assert len(up_g) == 1500 and np.isnan(up_g[600:750]).all() and set(up_g[:450]) == set(up_g[1100:]) == {1}


def test_a_missing_accelerometer_fails_the_self_test_and_the_eeg_is_still_recorded(tmp_path):
    headset = replay(synthetic(2), board=ACCELEROMETER, defect="no_accelerometer")
    recording, _ = record(headset, tmp_path / "a.inion")
    assert recording.gaps == () and np.isnan(recording.auxiliary[0].values).all()
    assert any("No LIS3DH answers" in note for note in recording.notes)


def test_each_channel_has_its_own_gain_and_the_same_limits_in_microvolts(tmp_path):
    gains, source = (24, 1, 2, 4, 6, 8, 12), synthetic(4)
    source.data_uv[:, 300:] += 100
    source.data_uv[:, 600:] += 400
    headset = replay(source, board={"GAIN": gains})
    recording, _ = record(headset, tmp_path / "a.inion")
    assert headset.receiver.signal.step_uv == recording.step_uv == tuple(map(uv_per_count, gains))
    assert headset.receiver.info.self_test_failures == 0
    np.testing.assert_allclose(recording.data_uv, source.data_uv, atol=uv_per_count(1) / 2)
    assert [np.flatnonzero(row & Flag.STEP)[0] for row in recording.flags] == [600] * 7


def with_tutorials_flag(folder):
    """A copy of the firmware, with the changes that the manual shows."""
    firmware = shutil.copytree(FIRMWARE, folder / "firmware")
    kernels = firmware / "headset" / "kernels.py"
    text = kernels.read_text()
    for change in re.findall(r"```diff\n(.*?)```", TUTORIAL.read_text(encoding="utf-8"), re.DOTALL):
        old, new = ("".join(line[1:] for line in change.splitlines(True) if line[0] != sign) for sign in "+-")
        assert text.count(old) == 1
        text = text.replace(old, new)
    kernels.write_text(text)
    return firmware


@pytest.mark.parametrize("board", [{}, EIGHT_CHANNELS | ACCELEROMETER], ids=["default", "largest"])
def test_a_flag_that_is_added_as_the_manual_says_needs_no_change_on_the_host(tmp_path, board):
    source = signal_for(board, 10) if board else synthetic(10)
    source.data_uv[1] += np.linspace(90_000, 94_500, source.data_uv.shape[1])
    headset = replay(source, board=board, firmware=with_tutorials_flag(tmp_path), interval_ms=15)
    recording, _ = record(headset, tmp_path / "a.inion")
    np.testing.assert_array_equal(counts(recording), counts(source))
    assert recording.own_flags == ("offset",)
    assert recording.made_by.firmware_hash == firmware_hash(tmp_path / "firmware") != firmware_hash()
    expected = np.abs(counts(source)) > 2**22
    np.testing.assert_array_equal(recording.flags & recording.flag_bits["offset"] > 0, expected)
    result = inion.analyze(recording, workflow="quality")
    assert result.recording.flagged_samples["offset"] == expected.sum() > 0
    assert result.quality.rejections[-1].reasons[source.channels[1]][0] == "own_flag"


def test_a_frame_that_is_not_as_described_is_not_blamed_on_the_link(tmp_path):
    firmware = shutil.copytree(FIRMWARE, tmp_path / "firmware")
    sampler = firmware / "headset" / "sampler.py"
    sampler.write_text(sampler.read_text().replace("len(kernels.FLAGS)", "6"))
    with pytest.raises(inion.InionError, match=r"216 bytes.*208.*FLAGS"):
        record(replay(synthetic(10), firmware=firmware), tmp_path / "a.inion")
    (failed,) = [each for each in examine_source(replay(synthetic(10), firmware=firmware)) if each.verdict == "failed"]
    assert failed.check == "firmware" and "not at fault" in failed.detail


def test_a_frame_that_no_longer_fits_the_smallest_mtu_says_so(tmp_path):
    board = EIGHT_CHANNELS | ACCELEROMETER
    headset = replay(signal_for(board, 5), board=board, firmware=with_tutorials_flag(tmp_path), mtu=23)
    with pytest.raises(inion.InionError, match="MTU of 23"):
        record(headset, tmp_path / "a.inion")


def test_the_doctor_tells_of_steady_mains():
    source = synthetic(20)
    source.data_uv[4] += 40 * np.sin(2 * np.pi * 50 * np.arange(5000) / 250)
    found = {each.check: each for each in examine_source(replay(source))}
    assert found["O1"].verdict == "warning" and "28 µV of 50 Hz hum" in found["O1"].detail
