"""No guess changes a number, and nothing is lost, under default settings."""

import shutil
from dataclasses import replace

import mne
import numpy as np
import pytest
from tests.formats.test_export import export
from tests.quality.test_channel_order import scalp
from tests.signals import headset, neuradock_rows, steady_uv

import inion
from inion.formats.registry import write
from inion.formats.renaming import apply_layout
from inion.formats.study_reading import study_readings
from inion.recording.layout import Layout
from inion.recording.model import Marker
from inion.recording.neuradock_order import ORDERS, with_order
from inion.recording.signal import HEADSET_CHANNELS

DATA = steady_uv(12)


def refusal(action, *arguments, **keywords):
    with pytest.raises(inion.InionError) as caught:
        action(*arguments, **keywords)
    return caught.value


def save_table(path, data, headings=HEADSET_CHANNELS):
    np.savetxt(path, data.T, delimiter=",", header=",".join(headings), comments="")
    return path


def neuradock(path, order, seconds=24):
    data_uv = steady_uv(seconds) if order is None else scalp(ORDERS[order]).data_uv[:, : 250 * seconds]
    path.write_text("\n".join(neuradock_rows(data_uv.round(2))))
    return path


def test_seven_channels_with_no_rate_are_never_taken_for_250_hz(tmp_path):
    np.save(tmp_path / "a.npy", DATA)
    for path in (tmp_path / "a.npy", save_table(tmp_path / "a.csv", DATA)):
        assert refusal(inion.read, path).reason == "needs_rate"
        assert inion.read(path, rate_hz=500).rate_hz == 500


@pytest.mark.parametrize("order", ORDERS)
def test_neuradocks_columns_get_the_order_that_they_fit_and_stay_marked_in_exports(tmp_path, order):
    recording = inion.read(neuradock(tmp_path / "a.txt", order))
    assert recording.channels == ORDERS[order]
    assert with_order(recording, "current").channels == HEADSET_CHANNELS
    for suffix in (".bdf", ".csv", ".npz"):
        write(recording, tmp_path / f"b{suffix}")
        back = inion.read(tmp_path / f"b{suffix}")
        assert (back.channels, [each.fact for each in back.assumed]) == (ORDERS[order], ["channel_order"])


def test_an_order_that_nothing_shows_must_be_stated(tmp_path):
    path = neuradock(tmp_path / "a.txt", None)
    assert refusal(inion.read(path).require_sites).reason == "needs_channels"
    assert "--channels" in export(path, tmp_path / "a.bdf").output and not (tmp_path / "a.bdf").exists()
    stated = inion.read(path, channels=ORDERS["manual"])
    assert (stated.assumed, [note for note in stated.notes if "assumed" in note]) == ((), [])


def test_a_study_has_one_order_which_a_short_file_takes_from_the_others(tmp_path):
    paths = [neuradock(tmp_path / "a.txt", "earlier"), neuradock(tmp_path / "b.txt", "earlier", 4)]
    assert {inion.read(path, **own).channels for path, own in study_readings(paths, {}).items()} == {ORDERS["earlier"]}
    paths.append(neuradock(tmp_path / "c.txt", "manual"))
    for path, own in study_readings(paths, {}).items():
        assert refusal(inion.read(path, **own).require_sites).reason == "needs_channels"


def test_a_studys_flags_go_to_the_files_that_lack_the_fact(tmp_path):
    write(headset(DATA), tmp_path / "whole.bdf")
    np.save(tmp_path / "bare.npy", DATA / 1000)
    flags = {"rate_hz": 500, "unit": "mV", "channels": ",".join(ORDERS["manual"])}
    readings = study_readings([tmp_path / "whole.bdf", tmp_path / "bare.npy"], flags)
    whole, bare = (inion.read(path, **own) for path, own in readings.items())
    assert (whole.channels, whole.rate_hz, whole.unused) == (HEADSET_CHANNELS, 250, ())
    assert (bare.channels, bare.rate_hz) == (ORDERS["manual"], 500)
    np.testing.assert_allclose([whole.data_uv, bare.data_uv], [DATA, DATA], atol=0.03)
    # Where no file lacks it, a flag is a correction of all.
    assert study_readings([tmp_path / "whole.bdf"], flags) == {tmp_path / "whole.bdf": flags}


def test_a_measured_delay_is_applied_to_exported_markers_but_not_to_the_headsets_own(tmp_path):
    source = headset(DATA, markers=(Marker(1, "tone"), Marker(2, "trigger")), marker_delay_s=0.044)
    write(source, tmp_path / "a.edf")
    for raw in (source.to_mne(), mne.io.read_raw(tmp_path / "a.edf", verbose="error")):
        assert raw.annotations.onset.tolist() == pytest.approx([1.044, 2])


@pytest.mark.parametrize("stated", [{"unit": "mV"}, {"rate_hz": 500}, {"marker_column": "x"}])
def test_a_recording_in_memory_refuses_what_only_a_file_can_take(stated):
    assert next(iter(stated)) in str(refusal(apply_layout, headset(DATA), Layout(**stated)))


@pytest.mark.parametrize("closing_row", [None, 2600])
def test_an_unclosed_quote_is_refused_with_its_line(tmp_path, closing_row):
    cells = {100: '"eyes open', closing_row: 'done"'}
    rows = [f"{at / 250},{value:.2f},{cells.get(at, '')}\n" for at, value in enumerate(DATA[0])]
    (tmp_path / "a.csv").write_text("time,O1,marker\n" + "".join(rows))
    assert "line 102: a quote is left open" in str(refusal(inion.read, tmp_path / "a.csv"))


def test_values_of_a_doubtful_unit_are_not_exported_as_microvolts(tmp_path):
    path = save_table(tmp_path / "a.csv", DATA / 1000)
    assert refusal(write, inion.read(path, rate_hz=250), tmp_path / "a.bdf").reason == "needs_unit"
    write(inion.read(path, rate_hz=250, unit="mV"), tmp_path / "a.bdf")


def test_a_run_that_is_being_recorded_is_skipped_and_exported_later(tmp_path):
    day, root = tmp_path / "day", tmp_path / "bids"
    write(headset(DATA), day / "sub-01_task-a.npz")
    with inion.stream(replay=headset(steady_uv(60)), record=day / "sub-02_task-a.inion") as stream:
        while next(stream).end_sample < 250:
            pass
        result = export(day, root, "--bids")
        assert result.exit_code == 0 and "Skipped: sub-02_task-a" in result.output and not (root / "sub-02").exists()
        assert export(day / "sub-02_task-a.inion", root, "--bids").exit_code == 1
    assert export(day, root, "--bids").exit_code == 0 and (root / "sub-02").exists()


def test_a_bids_copy_follows_a_changed_id_and_keeps_a_run_whose_file_is_gone(tmp_path):
    day, root = tmp_path / "day", tmp_path / "day/derivatives/bids"
    for number in (1, 2, 3):
        write(headset(steady_uv(3, number)), day / f"sub-0{number}_task-a.npz")
    export(day, root, "--bids")
    (day / "sub-03_task-a.npz").unlink()
    shutil.move(day / "sub-02_task-a.npz", day / "sub-07_task-a.npz")
    shutil.move(day / "sub-01_task-a.npz", day / "sub-02_task-a.npz")
    assert export(day, root, "--bids").exit_code == 0
    assert sorted(path.name for path in root.glob("sub-*")) == ["sub-02", "sub-03", "sub-07"]
    back = inion.read(root / "sub-02/eeg/sub-02_task-a_eeg.bdf")
    np.testing.assert_allclose(back.data_uv, steady_uv(3, 1), atol=0.03)


def test_one_file_is_exported_as_the_person_in_its_name(tmp_path):
    write(replace(headset(DATA), synthetic=False), tmp_path / "sub-07_task-eyes_acq-dry.npz")
    export(tmp_path / "sub-07_task-eyes_acq-dry.npz", tmp_path / "bids", "--bids")
    assert (tmp_path / "bids/sub-07/eeg/sub-07_task-eyes_acq-dry_eeg.bdf").exists()


def test_values_that_one_channel_lacks_are_never_exported_as_plain_zeros():
    data_uv = DATA.copy()
    data_uv[2, 250:500] = np.nan
    (annotation,) = inion.Recording(data_uv, HEADSET_CHANNELS, 250).to_mne().annotations
    assert (annotation["onset"], annotation["duration"], annotation["description"]) == (1, 1, "BAD_missing_values")
