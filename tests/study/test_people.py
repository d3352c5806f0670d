"""Whose each recording is, and of which task and session, from paths and from tables."""

from pathlib import Path

import pytest
from tests.signals import headset, steady_uv

import inion
from inion.analysis.options import Design
from inion.formats.registry import write
from inion.study.bids_export import _names
from inion.study.factors import find_factors
from inion.study.people import describe_recordings, find_tables


def described(folder, names):
    return describe_recordings({name: Path(name) for name in names}, find_tables(folder))[0]


@pytest.mark.parametrize(
    ("patterns", "tasks", "sessions"),
    [
        (["subject#_rest_eeg.edf", "subject#_2back_eeg.csv.gz"], ["rest", "2back"], [None, None]),
        (["P0#/Eyes open.edf", "P0#/Eyes shut.edf"], ["open", "shut"], [None, None]),
        (["pre/subject#.edf", "post/subject#.edf"], [None, None], ["pre", "post"]),
        (["sub-#_day1.edf", "sub-#_day2.edf"], [None, None], ["day1", "day2"]),
        (["sub-#_task-a_pre.edf", "sub-#_task-a_post.edf"], ["a", "a"], ["pre", "post"]),
        (["a/sub-#_task-a.edf", "b/sub-#_task-b.edf"], ["a", "b"], [None, None]),
        (["a/sub-#_run-1.edf", "b/sub-#_run-2.edf"], [None, None], [None, None]),
        (["S#/data_2017-02-04T15.45.csv", "S#/data_2017-02-04T15.47.csv"], [None, None], [None, None]),
        (["subject#_run1.edf", "subject#_run2.edf"], [None, None], [None, None]),
    ],
)
def test_only_recordings_that_differ_by_a_count_pass_for_runs(tmp_path, patterns, tasks, sessions):
    found = described(tmp_path, [pattern.replace("#", person) for person in "12" for pattern in patterns])
    assert [each.identity.task for each in found] == 2 * tasks
    assert [each.identity.session for each in found] == 2 * sessions


def test_one_persons_stray_copy_makes_no_task(tmp_path):
    assert {each.identity.task for each in described(tmp_path, ["S1/a.edf", "S1/a copy.edf", "S2/a.edf"])} == {None}


def test_a_table_of_files_as_macos_and_spreadsheets_leave_it(tmp_path):
    table = "file,person,session\nZo\xeb.edf,A,1\nb.edf,B,1.0\nc.edf,B,2\nd.edf,n/a,n/a\n"
    (tmp_path / "files.csv").write_text(table, "utf-8")
    found = described(tmp_path, ["Zoe\u0308.edf", "b.edf", "c.edf", "d.edf"])
    assert [each.identity.participant for each in found] == ["A", "B", "B", None]
    levels = find_factors(Design(), found, False).levels
    assert [each.get("session") for each in levels.values()] == ["1", "1", "2", None]


def test_an_export_keeps_the_sessions_of_folders(tmp_path):
    for session in ("pre", "post"):
        write(headset(steady_uv(2)), tmp_path / f"in/subject1/{session}/a.npz")
    assert {name.session for name in _names(tmp_path / "in", tmp_path / "out", []).values()} == {"pre", "post"}


def test_a_design_that_exclusions_empty_says_so(tmp_path):
    for seed in range(3):
        write(headset(steady_uv(12, seed)), tmp_path / f"sub-{seed}.npz")
    (tmp_path / "participants.csv").write_text("person,arm\n0,a\n1,a\n2,b\n", "utf-8")
    assert inion.analyze(tmp_path, "alpha", between="arm", jobs=1).notes == []
    (note,) = inion.analyze(tmp_path, "alpha", between="arm", exclude_people="2", jobs=1).notes
    assert "no result for --between arm" in note
    with pytest.raises(inion.InionError, match="names everybody"):
        inion.analyze(tmp_path, "alpha", exclude_people="0,1,2", jobs=1)
