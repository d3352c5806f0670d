import csv
from datetime import UTC, datetime

import mne
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from tests.signals import STEP, headset, steady_uv

import inion
from inion.cli import main
from inion.formats.registry import FORMATS, WRITERS, FileFormat, register_format, write
from inion.recording.model import Gap, Marker
from inion.study.discovery import find_recordings

MARKERS = (Marker(0.5, "=cmd|' /C calc'!A0"), Marker(0.5, '<b>Augen zu</b>, "閉眼"', 1.5), Marker(7.291, "0"))


def session(railed=False):
    data_uv = steady_uv(7.3) + 3000
    data_uv[:, 700:815] = np.nan
    if railed:
        data_uv[2, 5:7] = (2**23 - 1) * STEP, -(2**23) * STEP
    return headset(data_uv, markers=MARKERS, started_at=datetime(2025, 3, 1, 10, 30, tzinfo=UTC))


def export(*arguments):
    return CliRunner().invoke(main, ["export", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize("railed", [False, True])
@pytest.mark.parametrize("suffix", [".bdf", ".npz", ".csv"])
def test_an_export_reads_back_with_the_same_samples_gaps_and_markers(tmp_path, suffix, railed):
    write(session(railed), tmp_path / f"a{suffix}")
    back = inion.read(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(back.data_uv, session(railed).data_uv)
    assert (back.gaps, set(back.markers), back.hardware, back.rate_hz) == ((Gap(700, 115),), set(MARKERS), "inion", 250)


def test_neuradock_text_reads_back_with_the_same_samples_and_gaps(tmp_path):
    assert "markers" in write(session(), tmp_path / "a.txt")[-1]
    np.testing.assert_array_equal(inion.read(tmp_path / "a.txt").data_uv, session().data_uv)


def assert_mne_has_the_session(raw, tolerance_uv):
    present = ~np.isnan(session().data_uv)
    data_uv = raw.get_data()[:, : present.shape[1]] * 1e6
    np.testing.assert_allclose(data_uv[present], session().data_uv[present], atol=tolerance_uv, rtol=0)
    gap = raw.annotations[list(raw.annotations.description).index("BAD_ACQ_SKIP")]
    assert (gap["onset"], gap["duration"]) == pytest.approx((2.8, 0.46))
    assert MARKERS[1].text in raw.annotations.description


@pytest.mark.parametrize(("suffix", "tolerance_uv"), [(".bdf", 1e-9), (".edf", 0.05)])
def test_mne_reads_an_export(tmp_path, suffix, tolerance_uv):
    write(session(), tmp_path / f"a{suffix}")
    assert_mne_has_the_session(mne.io.read_raw(tmp_path / f"a{suffix}", verbose="error"), tolerance_uv)


def test_to_mne_gives_volts_annotations_and_positions():
    raw = session().to_mne()
    assert_mne_has_the_session(raw, 1e-9)
    assert raw.get_montage().get_positions()["ch_pos"]["O1"][0] < 0


def test_another_amplifiers_counts_survive_bdf_and_edf(recordings, tmp_path):
    for name in ("eegmmi/S001R04.edf", "edf/test_subsecond.edf", "edf/short_psg.edf"):
        source = inion.read(recordings / name)
        for suffix in (".bdf", ".edf"):
            assert "Samples were rounded" not in " ".join(write(source, tmp_path / f"a{suffix}", overwrite=True))
            back = inion.read(tmp_path / f"a{suffix}")
            np.testing.assert_allclose(back.data_uv, source.data_uv, atol=1e-9)
            assert back.markers == source.markers


def test_a_marker_is_no_formula_in_a_spreadsheet(tmp_path):
    write(session(), tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8", newline="") as file:
        assert next(row["marker"] for row in csv.DictReader(file) if row["marker"]) == "'" + MARKERS[0].text


@given(
    st.lists(
        st.tuples(st.floats(0, 0.3), st.text(st.characters(exclude_categories=["Cs"], min_codepoint=1), max_size=8)),
        unique_by=lambda pair: pair[1],
    )
)
def test_any_marker_text_survives_csv(tmp_path_factory, pairs):
    markers = tuple(Marker(onset_s, text) for onset_s, text in sorted(pairs))
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    write(headset(steady_uv(0.2), markers=markers), path)
    back = inion.read(path)
    assert (back.markers, back.sample_count) == (markers, 50)


def test_csv_numbers_are_spelt_as_python_spells_them(tmp_path):
    random = np.random.default_rng(0)
    data_uv = random.normal(size=(2, 40_000)) * 10.0 ** random.integers(-8, 20, 40_000)
    data_uv[:, :3] = [[0.0, np.inf, np.nan], [-0.0, -np.inf, 1e-4]]
    write(inion.Recording(data_uv, ("O1", "O2"), 1024.0), tmp_path / "a.csv")
    rows = ([round(at / 1024, 9), *values] for at, values in enumerate(data_uv.T.tolist()))
    expected = "".join(",".join(map(repr, row)).replace("nan", "") + "\r\n" for row in rows)
    assert (tmp_path / "a.csv").read_bytes() == ("time_s,O1_uV,O2_uV\r\n" + expected).encode()


@pytest.mark.parametrize("suffix", [".bdf", ".edf"])
def test_long_and_non_ascii_names_get_distinct_labels_and_a_note(tmp_path, suffix):
    names = ("left temporal electrode 1", "left temporal electrode 2", "左", "右", "ch3", "Stirn-ü", "O1")
    notes = write(inion.Recording(steady_uv(1), names, 250.0), tmp_path / f"a{suffix}")
    labels = ["left temporal el", "left temporal~2", "ch3~2", "ch4", "ch3", "Stirn-u", "O1"]
    assert mne.io.read_raw(tmp_path / f"a{suffix}", verbose="error").ch_names == labels
    assert "右 as ch4" in notes[0] and "O1" not in notes[0]


def test_bad_channels_are_kept_or_said_to_be_lost(tmp_path):
    source = headset(steady_uv(1), bad_channels=("Oz",))
    assert write(source, tmp_path / "a.npz") == []
    assert inion.read(tmp_path / "a.npz").bad_channels == ("Oz",)
    assert "bad channels (Oz)" in write(source, tmp_path / "a.csv")[0]


def test_a_format_registered_in_one_line_is_read_written_and_found(tmp_path, request):
    def read_toy(path, layout):
        return inion.Recording(np.loadtxt(path), ("O1", "O2"), 250.0)

    def write_toy(recording, path):
        np.savetxt(path, recording.data_uv[:2])
        return ["A toy holds two channels."]

    request.addfinalizer(lambda: [table.pop(".toy") for table in (FORMATS, WRITERS)])
    register_format(FileFormat(".toy", read_toy, write_toy))

    write(headset(steady_uv(20)), tmp_path / "a.npz")
    assert "A toy holds two" in export(tmp_path / "a.npz", tmp_path / "day/a.toy").output
    assert inion.read(tmp_path / "day/a.toy", channels="P3,P4").channels == ("P3", "P4")
    assert inion.analyze(tmp_path / "day/a.toy").quality.retention_rate == 1
    assert find_recordings(tmp_path / "day", tmp_path / "out") == ["a.toy"]


def test_export_replaces_nothing_unasked_and_never_its_input(tmp_path):
    write(session(), tmp_path / "a.npz")
    (tmp_path / "b.csv").write_text("mine")
    assert export(tmp_path / "a.npz", tmp_path / "b.csv").exit_code == 1
    assert (tmp_path / "b.csv").read_text() == "mine"
    assert export(tmp_path / "a.npz", tmp_path / "a.npz", "--overwrite").exit_code == 2
    assert export(tmp_path / "a.npz", tmp_path / "b.csv", "--overwrite").exit_code == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.npz", "b.csv"]
