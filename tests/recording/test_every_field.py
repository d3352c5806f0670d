"""Every field of a Recording comes back from each operation and format, or the writer names its loss."""

from dataclasses import fields, replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.signals import STEP

import inion
from inion.formats.bids.write import add_recording
from inion.formats.registry import WRITERS, write
from inion.formats.renaming import apply_layout
from inion.recording.auxiliary import Auxiliary
from inion.recording.events import Assumption, Gap, Impedance, Marker
from inion.recording.exchange.losses import GAP_ESTIMATES, MARKER_COLUMNS, TITLES
from inion.recording.layout import Layout
from inion.recording.names import RecordingName
from inion.recording.signal import HEADSET_CHANNELS, HEADSET_SIGNAL, MadeBy
from inion.unused import Unused

NAMES = [field.name for field in fields(inion.Recording)]
SEEDS = settings(max_examples=4, derandomize=True, deadline=None)


def full(seed):
    """A recording in which no field has its default."""
    random = np.random.default_rng(seed)
    gap = Gap(int(random.integers(50, 150)), int(random.integers(1, 40)), bool(seed % 2))
    data_uv, sensors = random.integers(-900, 900, (7, 1000)) * STEP, random.normal(0, 2, (2, 1000))
    for values in (data_uv, sensors):
        values[:, gap.start_sample : gap.start_sample + gap.sample_count] = np.nan
    onset_s = int(random.integers(250, 400)) / 250
    return inion.Recording(
        data_uv,
        HEADSET_CHANNELS,
        250.0,
        gaps=(gap,),
        flags=random.integers(0, 32, data_uv.shape, np.uint8),
        markers=(Marker(onset_s, "=Hören", 0.5, {"side": "left", "rt": "-0.25"}), Marker(3.0, "trigger")),
        hardware="inion",
        step_uv=HEADSET_SIGNAL.step_uv,
        rails_uv=HEADSET_SIGNAL.rails_uv,
        started_at=datetime(2024, 5, 1, 10, tzinfo=UTC),
        measured_rate_hz=250.01,
        synthetic=True,
        notes=("A note.",),
        malformed_row_share=0.01,
        trial_sample_count=500,
        bad_channels=("Oz",),
        impedances=(Impedance(0.5, (1.0, 2.0, 3.0, 4.0, None, 6.0, 7.0)),),
        marker_delay_s=0.044,
        marker_jitter_s=0.003,
        breaks=(int(random.integers(600, 900)),),
        high_pass_hz=0.5,
        low_pass_hz=70.0,
        mains_hz=60.0,
        assumed=(Assumption("unit", "It was taken for µV."),),
        unused=(Unused("column", ("x",), "it is odd"),),
        origin="replay",
        own_flags=("offset",),
        made_by=MadeBy("Lab-1", "3.0", "3485180ab12c", "0123456789ab", "mine.py", "GAIN = 24\n"),
        auxiliary=(Auxiliary("left eye", "eog", "mV", sensors[0]), Auxiliary("x", "accelerometer", "g", sensors[1])),
    )


def meaning(recording, name):
    """A field in a form that can be compared. A delay may be kept or applied, and a join of trials is a break."""
    value = getattr(recording, name, None)
    if name in ("markers", "marker_delay_s"):
        markers = recording.with_delay_applied().markers
        return [(round(each.onset_s, 6), each.text, round(each.duration_s, 6)) for each in markers]
    if name == MARKER_COLUMNS:
        return [dict(each.columns) for each in recording.markers]
    if name == "auxiliary":
        described = [(each.name, each.kind, each.unit) for each in value]
        return described, pytest.approx(np.array([each.values for each in value]), abs=1e-3, nan_ok=True)
    if name in ("data_uv", "flags", "step_uv", "rails_uv"):
        return None if value is None else pytest.approx(np.array(value, float), rel=1e-6, abs=1e-3, nan_ok=True)
    return {
        "gaps": [(gap.start_sample, gap.sample_count) for gap in recording.gaps],
        GAP_ESTIMATES: [gap.estimated for gap in recording.gaps],
        "breaks": recording.segments,
        "assumed": [each.fact for each in recording.assumed],
        "notes": "A note." in recording.notes,
        "started_at": recording.started_at and recording.started_at.replace(tzinfo=None),
    }.get(name, value)


def is_same(back, source, name):
    found, expected = meaning(back, name), meaning(source, name)
    if name == "auxiliary":
        return found[0] == expected[0] and found[1].expected == expected[1]
    return bool(getattr(found, "expected", found) == expected)


def changed(back, source):
    return {name for name in (*NAMES, MARKER_COLUMNS, GAP_ESTIMATES) if not is_same(back, source, name)}


def assert_kept_or_named(back, source, said, rounded=()):
    titles = {name: TITLES.get(name, f"the {name}").format(bad="Oz") for name in changed(back, source) - set(rounded)}
    assert {name for name, title in titles.items() if title not in said} == set()


def test_the_recording_of_these_tests_uses_every_field():
    bare = inion.Recording(np.zeros((1, 9)), ("a",), 1.0)
    assert [name for name in NAMES[5:] if getattr(full(0), name) == getattr(bare, name)] == []


@SEEDS
@given(st.integers(0, 10**6))
def test_crop_pick_and_renaming_change_only_what_they_must(seed):
    source = full(seed)
    assert changed(source.crop(0), source) == changed(source.pick(source.channels), source) == set()
    late = source.crop(2)
    assert (late.breaks, late.markers) == ((source.breaks[0] - 500,), (Marker(1.0, "trigger"),))
    assert late.started_at - source.started_at == timedelta(seconds=500 / 250.01)
    np.testing.assert_array_equal(late.auxiliary[1].values, source.auxiliary[1].values[500:])
    moved = {"data_uv", "flags", "gaps", "markers", MARKER_COLUMNS, "marker_delay_s", "started_at", "impedances"}
    assert changed(replace(source.crop(2), flags=None), source) == moved | {"breaks", "auxiliary", GAP_ESTIMATES}
    renamed = apply_layout(source, Layout(channels=("CP5=-", "Oz=Pz")))
    assert (renamed.bad_channels, renamed.impedances[0].kohm) == (("Pz",), source.impedances[0].kohm[1:])
    assert changed(renamed, source.pick(source.channels[1:])) == {"channels", "bad_channels", "unused"}


@pytest.mark.parametrize("suffix", [".bdf", ".edf", ".csv", ".npz", ".txt"])
@SEEDS
@given(seed=st.integers(0, 10**6))
def test_each_format_keeps_a_field_or_names_its_loss(tmp_path_factory, suffix, seed):
    source, path = full(seed), tmp_path_factory.mktemp("out") / f"a{suffix}"
    said = " ".join(write(source, path))
    rounded = ("data_uv", "step_uv", "rails_uv") if "Samples were rounded" in said else ()
    if suffix == ".bdf":
        rounded = ("rails_uv",)  # The header cannot spell the converter's upper rail.
    back = inion.read(path, channels=HEADSET_CHANNELS if suffix == ".txt" else None)
    assert_kept_or_named(back, source, said, rounded)
    assert suffix != ".npz" or (changed(back, source), said) == (set(), "")


def test_every_format_that_is_written_is_tested_above():
    assert set(WRITERS) == {".bdf", ".edf", ".csv", ".npz", ".txt"}


@SEEDS
@given(st.integers(0, 10**6))
def test_mne_keeps_a_field_or_names_its_loss(seed):
    raw = full(seed).to_mne()
    assert raw.get_channel_types()[-2:] == ["eog", "misc"]
    assert_kept_or_named(inion.Recording.from_mne(raw), full(seed), raw.info["description"])


@SEEDS
@given(seed=st.integers(0, 10**6))
def test_our_bids_export_comes_back_whole_but_for_its_flags(tmp_path_factory, seed):
    root = tmp_path_factory.mktemp("bids")
    said = add_recording(full(seed), root, RecordingName("01", task="a"), None, None)
    assert "per-sample flags" in " ".join(said)
    back = inion.read(root / "sub-01/eeg/sub-01_task-a_eeg.bdf")
    assert changed(back, full(seed)) <= {"flags", "own_flags", "rails_uv"}


def test_gaps_are_found_from_nan_and_reach_mne():
    data_uv = np.ones((2, 100))
    data_uv[:, 10:20] = data_uv[0, 50] = np.nan
    recording = inion.Recording(data_uv, ["O1", "O2"], 100)
    assert (recording.gaps, recording.channels) == ((Gap(10, 10),), ("O1", "O2"))
    assert list(recording.to_mne().annotations.description) == ["BAD_ACQ_SKIP", "BAD_missing_values"]


@pytest.mark.parametrize(
    "wrong",
    [
        {"data_uv": np.zeros((100, 2))},
        {"data_uv": np.zeros(100)},
        {"channels": ("O1", "O1")},
        {"rate_hz": 0},
        {"bad_channels": ("Cz",)},
        {"gaps": (Gap(90, 20),)},
        {"markers": ((1.0, "go"),)},
        {"step_uv": (1.0,)},
    ],
)
def test_fields_that_do_not_fit_are_refused(wrong):
    with pytest.raises(inion.InionError):
        inion.Recording(**{"data_uv": np.zeros((2, 100)), "channels": ("O1", "O2"), "rate_hz": 100} | wrong)
