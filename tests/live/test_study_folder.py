"""A study's folder after an operator's slips, with no page and no stream."""

import shutil
from contextlib import closing

import pytest
from tests.live.rig import until
from tests.signals import headset, steady_uv

from inion.errors import InionError
from inion.formats.registry import write
from inion.live.contract import ApiReport
from inion.live.field_day import FieldDay
from inion.live.protocol import BlockProtocol, load_protocol
from inion.live.reports import ReportPlan, make_report, plan_reports
from inion.recording.model import Marker
from inion.recording.names import RecordingName


@pytest.fixture
def open_day(tmp_path, monkeypatch):
    def quick_report(path, folder, plan):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "report.html").write_text(path.name)
        return ApiReport(quality_status="pass", summary=[], folder=folder.name, recording=path.name, grade="good")

    monkeypatch.setattr("inion.live.field_day.make_report", quick_report)
    naming = RecordingName(task="eyes")
    return lambda: closing(FieldDay(tmp_path, ReportPlan("quality"), naming, load_protocol("eyes")))


def record(day, participant, notes=None):
    day.choose_participant(participant, notes)
    path = day.new_path(None)
    path.parent.mkdir(exist_ok=True)
    path.write_text(path.name)
    day.report(path := day.file(path, is_complete=True))
    return path


def test_a_mistyped_id_gives_up_its_file_edits_report_notes_and_order(open_day, tmp_path):
    with open_day() as day:
        record(day, "01")
        wrong = record(day, "20", "thick hair")
        wrong.with_suffix(".edits.toml").write_text('bad = "O1"')
        record(day, "03")
        right = day.change_id(wrong.name, "02")
        day.report(right)
        day.use(right.name, False)
        day.choose_participant("2", None)
        study = day.describe(None)
    assert (study.participant, study.notes, study.order) == ("02", "thick hair", ["eyes closed", "eyes open"])
    assert [each.problem for each in study.recordings] == [None] * 3
    assert (tmp_path / "sourcedata/sub-02_task-eyes_run-1.inion").read_text() == wrong.name
    assert (tmp_path / "sourcedata/sub-02_task-eyes_run-1.edits.toml").exists()
    assert (tmp_path / "derivatives/reports/sub-02_task-eyes_run-1/report.html").read_text() == right.name
    assert not list(tmp_path.rglob("sub-20*"))


def test_a_run_under_another_participants_id_replaces_nothing_and_takes_no_notes(open_day, tmp_path):
    with open_day() as day:
        record(day, "02")
        record(day, "01", "left-handed")
        second = record(day, "01")
        assert day.describe(None).counted_run_count == 2
        with pytest.raises(InionError, match="letters and digits"):
            day.change_id(second.name, "../02")
        assert day.change_id(second.name, "2").name == "sub-02_task-eyes_run-2.inion"
        study = day.describe(None)
    assert (study.participant, study.notes, study.counted_run_count) == ("01", "left-handed", 1)
    assert len(list(tmp_path.glob("*.inion"))) == 3


def test_a_recording_with_no_report_gets_one_when_the_day_goes_on(open_day, tmp_path):
    with open_day() as day:
        shutil.move(record(day, "30"), tmp_path / "sub-03_task-eyes_run-1.inion")
    with open_day() as day:
        assert until(lambda: day.describe(None).recordings[0].report).recording == "sub-03_task-eyes_run-1.inion"


def test_a_recording_that_its_workflow_cannot_use_is_unusable_though_most_channels_are_clean(tmp_path):
    data_uv = steady_uv(20)
    data_uv[[4, 6]] = 0
    write(recording := headset(data_uv), tmp_path / "a.npz")
    plan = ReportPlan("conditions", {"sites": [recording.channels[4], recording.channels[6]]})
    report = make_report(tmp_path / "a.npz", tmp_path / "report", plan)
    assert report.grade == "unusable" and "Too little is clean for the conditions workflow" in report.summary[0]


def test_other_markers_do_not_cut_a_protocols_blocks_short(tmp_path):
    names = ("rest", "sums n=2")
    protocol = BlockProtocol(title="t", task="t", blocks=[{"name": name, "duration_s": 12} for name in names])
    markers = (Marker(0, names[0], 12), Marker(12, names[1], 12), Marker(13, "beep", 0.2))
    write(headset(steady_uv(24), markers=markers), tmp_path / "a.npz")
    report = make_report(tmp_path / "a.npz", tmp_path / "report", plan_reports(None, protocol))
    assert report.grade == "good" and "18 of 18 windows" in " ".join(report.summary)
