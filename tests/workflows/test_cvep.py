import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from tests.routing.rig import code_recording

import inion
from inion.cli import main
from inion.formats.registry import write
from inion.measures.code_table import read_code_table, standard_table
from inion.measures.codes import flash_onsets
from inion.recording.model import Marker


@pytest.fixture(scope="module")
def recording():
    return code_recording(24, trial_s=4.2, gap_s=0.5)


def table_text(pairs, rate="frames_per_s = 60"):
    return f"{rate}\n[codes]\n" + "".join(f"{name} = {json.dumps(code)}\n" for name, code in pairs)


def foreign(recording):
    """As another program would have recorded it."""
    return replace(recording, markers=tuple(Marker(m.onset_s, m.text.upper(), m.duration_s) for m in recording.markers))


def test_the_protocols_own_recording_needs_no_table_and_trials_that_train_are_not_counted(recording):
    result = inion.analyze(recording, "cvep")
    assert [trial.detected for trial in result.trials] == [None] * 14 + [m.text for m in recording.markers[14:]]
    assert (result.cvep.trial_count, result.cvep.accuracy, result.cvep.chance) == (10, 1, 0.05)
    assert result.cvep.p_value == pytest.approx(0.05**10) and result.cvep.accuracy_after[0] < 1


def test_another_programs_codes_are_asked_for_even_if_they_are_named_as_ours(recording):
    with pytest.raises(inion.InionError, match="--codes"):
        inion.analyze(foreign(recording), "cvep")


def test_a_wrong_table_is_found_out_and_lowers_the_grade(recording, tmp_path):
    pairs = [(name, digits[::-1]) for name, digits in standard_table().stated()[1]]
    (tmp_path / "codes.toml").write_text(table_text(pairs))
    result = inion.analyze(recording, "cvep", codes=tmp_path / "codes.toml")
    assert "weak_response" in [notice.code for notice in result.notices] and result.quality.grade != "good"


def test_a_lost_trial_counts_as_wrong(recording):
    data_uv, start = recording.data_uv.copy(), round(recording.markers[20].onset_s * 250)
    data_uv[:, start : start + 1050] = np.nan
    result = inion.analyze(replace(recording, data_uv=data_uv), "cvep")
    assert (result.trials[20].valid, result.trials[20].detected, result.cvep.accuracy) == (False, None, 0.9)


@pytest.mark.parametrize(
    ("options", "words"), [({"train_trials": 24}, "none would test"), ({"train_trials": 1}, "from 3")]
)
def test_a_split_that_cannot_work_is_refused(recording, options, words):
    with pytest.raises(inion.InionError, match=words):
        inion.analyze(recording, "cvep", **options)


def test_the_command_writes_a_report_and_a_plan_that_repeats_it(recording, tmp_path):
    write(foreign(recording), tmp_path / "run.npz")
    (tmp_path / "codes.toml").write_text(table_text(standard_table().stated()[1]), "utf-16")
    flags = ["--workflow", "cvep", "--codes", tmp_path / "codes.toml", "--train-trials", 12, "--span", "0,2.1"]
    for arguments in (
        [tmp_path / "run.npz", *flags, "--out", tmp_path / "a"],
        [tmp_path / "a" / "analysis.toml", "--out", tmp_path / "b"],
    ):
        done = CliRunner().invoke(main, ["analyze", *map(str, arguments)])
        assert done.exit_code == 0 and "of 12 trials of 2.1 s" in " ".join(done.output.split()), done.output
    assert (tmp_path / "a" / "results.json").read_bytes() == (tmp_path / "b" / "results.json").read_bytes()
    rows = list(csv.DictReader(next((tmp_path / "a").rglob("trials.csv")).read_text("utf-8-sig").splitlines()))
    assert [bool(row["detected"]) for row in rows] == [False] * 12 + [True] * 12


@given(
    st.lists(
        st.lists(st.sampled_from([0, 1]), min_size=8, max_size=8).filter(lambda code: 0 < sum(code) < 8),
        min_size=2,
        max_size=5,
        unique_by=tuple,
    ),
    st.booleans(),
)
def test_a_table_comes_back_from_its_file(tmp_path_factory, codes, as_lists):
    path = tmp_path_factory.getbasetemp() / "codes.toml"
    path.write_text(
        table_text((f"c{at}", code if as_lists else "".join(map(str, code))) for at, code in enumerate(codes))
    )
    assert read_code_table(path).frames.tolist() == codes


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (table_text([("a", "10"), ("b", "01")], ""), "frames_per_s"),
        (table_text([("a", "10"), ("b", "011")]), "b has 3 frames"),
        (table_text([("a", "10"), ("b", "10")]), "same as a"),
        (table_text([("a", "10"), ("b", 10)]), "in quotes"),
        (table_text([("a", "10"), ("A", "01")]), "letter case"),
        ("a,b\n1,0", "not a table of codes"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(tmp_path, text, words):
    (tmp_path / "codes.toml").write_text(text)
    with pytest.raises(inion.InionError, match=words):
        read_code_table(tmp_path / "codes.toml")


def test_flashes_are_short_or_long_and_our_codes_are_as_unlike_as_gold_codes():
    assert flash_onsets(np.array([[1, 0, 1, 1, 0, 0, 1]], bool))[0].T.tolist() == [
        [1, 0, 0, 0, 0, 0, 1],
        [0, 0, 1, 0, 0, 0, 0],
    ]
    signs = 2.0 * standard_table().frames - 1
    assert set((signs @ signs.T)[~np.eye(20, dtype=bool)]) == {-2}


@pytest.mark.parametrize(("span_s", "pyntbci"), [(4.2, 0.953), (2.1, 0.838)])
def test_real_people_are_decoded_more_often_than_by_pyntbci(recordings, span_s, pyntbci):
    right, options = [], {"codes": recordings / "cvep" / "codes.toml", "span": (0, span_s), "sites": "O1,Oz,O2"}
    for path in sorted((recordings / "cvep").glob("*.edf")):
        right += [trial.detected == trial.condition for trial in inion.analyze(path, "cvep", **options).trials[20:]]
    assert len(right) == 320 and np.mean(right) > pyntbci
