"""What surrounds the samples: pauses, markers, filters, sensors and makers' layouts. Two files of each kind."""

import gzip
import struct
from collections import Counter

import edfio
import mne
import numpy as np
import pytest
from scipy.io import savemat
from tests.formats.test_binary import small_edf
from tests.formats.test_mne_and_xdf import DATA, brainvision, chunk, eeglab, xdf
from tests.signals import neuradock_rows, steady_uv

import inion
from inion.recording.model import Gap, Marker

TRIALS = {"1": 30, "2": 10}
STIMULI = {"Stimulus/S  1": 30, "Stimulus/S  2": 10}
BLOCKS = {"open": 3, "closed": 3}
EMOTIV = ("AF3", "T7", "Pz", "T8", "AF4")
SHARED = {
    "bids_sidecars_a/sub-01/eeg/sub-01_task-eyes_eeg.edf": {"texts": BLOCKS, "bad_channels": ("Oz",), "mains_hz": 50},
    "bv_vmrk_missing.vhdr": {"doubts": ["file"]},
    "bv_renamed.vhdr": {"sample_count": 13_500, "texts": STIMULI},
    "eeglab_boundary_in_blocks_a.set": {"texts": BLOCKS, "breaks": (13 * 128, 41 * 128)},
    "bv_paused_new_segment_a.vhdr": {"texts": STIMULI, "gaps": (Gap(5225, 300 * 250, True),)},
    "biosemi_paused_bit16.bdf": {"texts": TRIALS, "breaks": (21 * 128,)},
    "counter_by_two.txt": {"rate_hz": 125, "gaps": (Gap(1200, 50),)},
    "xdf_marker_stream_twice_a.xdf": {"texts": TRIALS},
    "xdf_numeric_markers_stated_rate_a.xdf": {"texts": TRIALS},
    "xdf_eeg_on_unix_clock_a.xdf": {"texts": {}, "doubts": ["marker"]},
    "openvibe_two_events_in_a_row.csv": {"markers": (Marker(2, "33025"), Marker(2, "32779"), Marker(5, "33026"))},
    "bv_blocks_one_sample_markers_a.vhdr": {"durations": {0}},
    "mind_monitor_blinks_end_blocks_a.csv": {"texts": {"/Marker/1": 1, "/Marker/2": 1, "/muse/elements/blink": 7}},
    "csv_cp1252_markers_a.csv": {"texts": {"Augen geöffnet": 1, "Hören": 1, "Hüren": 1}},
    "csv_cp1252_micro_in_header_a.csv": {"channels": ("O1", "O2"), "assumed": ()},
    "csv_utf16_excel_unicode_text_a.txt": {"sample_count": 1024, "rate_hz": 128, "markers": (Marker(1, "rest"),)},
    "bv_ansi.vhdr": {"texts": {"Comment/Augen geöffnet": 1, "Comment/left, then right": 1}},
    "xdf_emotiv_interpolate_a.xdf": {"channels": EMOTIV, "gaps": (Gap(640, 64),)},
    "emotiv_date_as_version_a.edf": {"sample_count": 3840, "texts": {"8": 2, "9": 1}},
    "nul_padded.edf": {"channels": ("O1", "O2", "Pz", "Cz"), "sample_count": 2560},
    "emotiv_labels_in_one_cell_a.csv": {
        "channels": EMOTIV,
        "rate_hz": 128,
        "markers": (Marker(2, "7"), Marker(5, "8")),
    },
    "openbci_zero_first_row.txt": {"sample_count": 1000, "rate_hz": 250, "gaps": ()},
}


def fact(recording, name):
    if name == "texts":
        return Counter(marker.text for marker in recording.markers)
    if name == "durations":
        return {marker.duration_s for marker in recording.markers}
    if name == "doubts":
        return [each.kind for each in recording.unused if each.in_doubt]
    return getattr(recording, name)


@pytest.mark.parametrize("name", SHARED)
def test_files_after_public_bug_reports(recordings, name):
    channels = "index,Fp1,Fp2,C3,C4,P7,P8,O1,O2,time" if name.startswith("openbci") else None
    recording = inion.read(recordings.parent / "inputs/open" / name, channels=channels)
    expected = {"doubts": []} | SHARED[name]
    assert {key: fact(recording, key) for key in expected} == expected


def test_a_unicorns_unlabelled_stream_needs_its_names(recordings):
    path = recordings.parent / "inputs/open/xdf_unicorn_17_unlabelled.xdf"
    with pytest.raises(inion.InionError, match="--channels"):
        inion.read(path)
    recording = inion.read(path, channels="Fz,C3,Cz,C4,Pz,PO7,Oz,PO8,AccX,AccY,AccZ,-,-,-,-,-,-")
    assert (len(recording.channels), [each.kind for each in recording.auxiliary]) == (8, ["accelerometer"] * 3)


def with_marker_lines(folder, *lines, encoding="utf-8"):
    brainvision(folder)
    head = (folder / "a.vmrk").read_text().partition("Mk1")[0]
    (folder / "a.vmrk").write_bytes(
        (head + "".join(f"Mk{n}={line}\n" for n, line in enumerate(lines, 1))).encode(encoding)
    )
    return folder / "a.vhdr"


def test_brainvisions_pauses_are_gaps_where_dated_and_otherwise_breaks(tmp_path):
    segments = ["New Segment,,1,1,0,20240101235958000000", "New Segment,,1001,1,0,20240102000005000000"]
    lines = [*segments, "Comment,Tür,1251,1,0", "New Segment,,2001,1,0", "Stimulus,S 1,oops,1,0"]
    recording = inion.read(with_marker_lines(tmp_path, *lines, encoding="cp1252"))
    assert (recording.gaps, recording.breaks) == ((Gap(1000, 750, True),), (2750,))
    assert (recording.markers, fact(recording, "doubts")) == ((Marker(8, "Comment/Tür"),), ["marker"])
    np.testing.assert_allclose(recording.data_uv[:, 1750:], DATA[:, 1000:], rtol=1e-6)


def test_a_renamed_brainvision_set_is_found_and_a_header_that_names_anothers_is_doubted(tmp_path):
    brainvision(tmp_path)
    (tmp_path / "a.eeg").write_bytes(bytes(12))
    assert fact(inion.read(tmp_path / "a.vhdr"), "doubts") == ["file"]
    (tmp_path / "samples.eeg").replace(tmp_path / "b.eeg")
    (tmp_path / "a.vhdr").rename(tmp_path / "b.vhdr")
    (tmp_path / "a.vmrk").unlink()
    recording = inion.read(tmp_path / "b.vhdr")
    assert recording.sample_count == 3000 and "missing" in recording.notes[-1]


@pytest.mark.parametrize("make", [brainvision, eeglab])
def test_a_stated_unit_is_that_of_the_files_own_values(tmp_path, make):
    path = tmp_path / make(tmp_path)[0]
    np.testing.assert_allclose(inion.read(path, unit="uV").data_uv, DATA, rtol=1e-5)
    np.testing.assert_allclose(inion.read(path, unit="mV").data_uv, DATA * 1000, rtol=1e-5)


def test_eeglabs_boundaries_and_mnes_joins_are_breaks(tmp_path):
    events = np.array([("boundary", 0.5), (-99, 750.5), ("go", 1001.0)], [("type", object), ("latency", object)])
    sites = np.array([("O1",), ("Oz",), ("O2",)], [("labels", object)])
    about = {"nbchan": 3, "pnts": 3000, "trials": 1, "srate": 250.0, "xmin": 0.0, "chanlocs": sites, "event": events}
    savemat(tmp_path / "a.set", {"EEG": about | {"data": DATA}}, appendmat=False)
    recording = inion.read(tmp_path / "a.set")
    assert (recording.breaks, recording.markers) == ((750,), (Marker(4, "go"),))
    joined = inion.Recording.from_mne(mne.concatenate_raws([recording.to_mne(), recording.to_mne()], verbose="error"))
    assert (joined.breaks, fact(joined, "texts")) == ((750, 3000, 3750), {"go": 2})


def test_a_bdf_gives_its_restarts_filters_and_sensors_at_any_rate(tmp_path):
    status = np.full(3000, 1 << 20, np.int32)
    status[:250] |= 1 << 16
    status[1250:1500] |= 1 << 16
    whole = {"physical_range": (-(2**23), 2**23 - 1), "digital_range": (-(2**23), 2**23 - 1)}
    signals = [
        edfio.BdfSignal(
            DATA[0].astype(float), 250, label="O1", physical_dimension="uV", prefiltering="HP: 0,16 Hz; LP: 30 Hz"
        ),
        edfio.BdfSignal(np.arange(6000.0), 500, label="ECG II", physical_dimension="mV"),
        edfio.BdfSignal(np.arange(12.0), 1, label="Accel X", physical_dimension="g"),
        edfio.BdfSignal.from_digital(status, 250, label="Status", **whole),
    ]
    edfio.Bdf(signals).write(tmp_path / "a.bdf")
    recording = inion.read(tmp_path / "a.bdf")
    assert (recording.breaks, recording.high_pass_hz, recording.low_pass_hz) == ((1250,), 0.16, 30)
    heart, movement = recording.auxiliary
    assert (heart.kind, heart.unit, movement.kind, movement.unit) == ("ecg", "mV", "accelerometer", "g")
    assert (heart.values[10], movement.values[760]) == (pytest.approx(20.5, abs=0.01), pytest.approx(3, abs=0.01))


def test_an_edf_header_may_have_any_version_and_zeros_for_any_spaces(tmp_path):
    content = small_edf()
    size = int(content[184:192])
    padded = bytearray(content[:size].replace(b"  ", b"\0\0"))
    (tmp_path / "a.edf").write_bytes(b"1.1.2020" + padded[8:] + content[size:])
    recording = inion.read(tmp_path / "a.edf")
    assert (recording.sample_count, recording.markers) == (400, (Marker(0.5, "go"),))


def table(tmp_path, heading, rows, name="a.csv", encoding="utf-8", **keywords):
    content = "\n".join([heading, *(",".join(map(str, row)) for row in rows)]).encode(encoding)
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return inion.read(tmp_path / name, **keywords)


def test_an_odd_counter_by_two_and_placeholder_rows_in_a_packed_table(tmp_path):
    kept = np.delete(np.arange(2000), range(700, 707))
    rows = [(0, 0, 0)] * 2 + [((2 * at + 1) % 256, DATA[0, at], 1.7e9 + at / 125) for at in kept]
    recording = table(tmp_path, "Sample Index,O1 (µV),Timestamp", rows, "a.csv.gz", "utf-16")
    assert (recording.rate_hz, recording.gaps, recording.sample_count) == (125, (Gap(700, 7),), 1993)


def test_joined_and_paused_text_has_breaks(tmp_path):
    rows = [(at % 1500 / 250, value) for at, value in enumerate(DATA[0])]
    assert table(tmp_path, "time,O1", rows, rate_hz=250).breaks == (1500,)
    data_uv = steady_uv(12)
    halves = neuradock_rows(data_uv[:, :1500]), neuradock_rows(data_uv[:, 1500:], start_s=36007.5, first_counter=550)
    (tmp_path / "a.txt").write_text("\n".join(halves[0] + halves[1]))
    assert inion.read(tmp_path / "a.txt").breaks == (1500,)


@pytest.mark.parametrize("states", [("0", "1"), ("False", "True")])
def test_a_column_of_two_states_gives_two_conditions_and_pulses_give_one(tmp_path, states):
    rows = [(value, states[at // 1000 % 2]) for at, value in enumerate(DATA[0])]
    recording = table(tmp_path, "O1,eyeDetection", rows, rate_hz=250, marker_column="eyedetection")
    assert recording.markers == tuple(Marker(4 * at, states[at % 2], 4) for at in range(3))
    pulses = [(value, states[at % 500 == 9]) for at, value in enumerate(DATA[0])]
    assert fact(table(tmp_path, "O1,marker", pulses, rate_hz=250), "texts") == {states[1]: 6}


def test_three_openvibe_events_at_once_and_emotivs_list_of_labels(tmp_path):
    rows = [(at / 250, 0, value, "1:2:1" if at == 250 else "", "", "") for at, value in enumerate(DATA[0])]
    recording = table(tmp_path, "Time:250Hz,Epoch,O1,Event Id,Event Date,Event Duration", rows)
    assert recording.markers == (Marker(1, "1"), Marker(1, "2"))
    rows = [(at % 128, int(at == 5), value, 1650, 0) for at, value in enumerate(DATA[0])]
    recording = table(
        tmp_path, "title:a b,sampling:256,subject:c,labels:COUNTER INTERPOLATED O1 GYROX MARKER,chan:5", rows
    )
    assert (recording.rate_hz, recording.channels, recording.gaps) == (256, ("O1",), (Gap(5, 1),))


def numbers(number, kind, rate_hz, times_s, rows, channels=()):
    described = "".join(
        "<channel>" + "".join(f"<{key}>{value}</{key}>" for key, value in channel.items()) + "</channel>"
        for channel in channels
    )
    header = (
        f"<info><name>s{number}</name><type>{kind}</type><channel_count>{len(rows[0])}</channel_count>"
        f"<nominal_srate>{rate_hz}</nominal_srate><channel_format>double64</channel_format>"
        f"<desc><channels>{described}</channels></desc></info>"
    )
    body = b"".join(struct.pack(f"<Bd{len(row)}d", 8, at_s, *row) for at_s, row in zip(times_s, rows, strict=True))
    name = struct.pack("<I", number)
    return chunk(2, name + header.encode()) + chunk(3, name + struct.pack("<BI", 4, len(rows)) + body)


TIMES_S = 100 + np.arange(3000) / 250


def test_an_xdf_of_several_makers_habits(tmp_path):
    channels = [{"label": "O1", "unit": "microvolts", "scaling_factor": 0.1}, {"label": "O2", "unit": -3}]
    channels += [{"label": "left", "type": "EOG", "unit": "microvolts"}, {"label": "Interpolated"}]
    rows = np.column_stack([DATA[0] * 10, DATA[1] / 1000, DATA[2], np.arange(3000) // 10 == 50])
    held = np.zeros((3000, 1))
    held[250:260], held[500] = 3, 3
    streams = [
        numbers(1, "EEG", 250, TIMES_S, rows, channels),
        numbers(2, "Markers", 0, TIMES_S, held),
        numbers(3, "", 100, [101.0003, 105, 106], [[3], [4], [4]]),
        numbers(4, "Markers", 0, [1.7e9], [[9]]),
        numbers(5, "ACC", 50, TIMES_S[::5], np.arange(600)[:, None], [{"label": "X", "unit": "g"}]),
        numbers(6, "Gaze", 50, TIMES_S[::5], np.zeros((600, 2))),
    ]
    recording = inion.read(xdf(tmp_path, *streams))
    np.testing.assert_allclose(recording.data_uv[:, :500], DATA[:2, :500], rtol=1e-5)
    assert recording.gaps == (Gap(500, 10),)
    assert [(round(each.onset_s), each.text) for each in recording.markers] == [(1, "3"), (2, "3"), (5, "4"), (6, "4")]
    assert [(each.kind, each.unit) for each in recording.auxiliary] == [("eog", "microvolts"), ("accelerometer", "g")]
    assert recording.auxiliary[1].values[1002] == 200
    assert [each.kind for each in recording.unused] == ["marker", "stream"]
    assert "1 marker cannot be placed" in recording.notes[-2] and "different clocks" in recording.notes[-2]


def test_an_unlabelled_eeg_stream_with_a_counter_needs_its_names(tmp_path):
    with pytest.raises(inion.InionError, match="--channels"):
        inion.read(xdf(tmp_path, numbers(1, "EEG", 250, TIMES_S, np.column_stack([*DATA, np.arange(3000) % 256]))))
