"""A study's folder after an operator's slips, with no page and no stream."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from tests.live.rig import until
from tests.signals import headset, steady_uv

import inion
from inion.errors import InionError
from inion.formats.registry import write
from inion.live.contract import ApiReport
from inion.live.experiment.protocol import BlockProtocol, load_protocol
from inion.live.reports import ReportPlan, make_report, plan_reports
from inion.live.study.day_results import write_group_result
from inion.live.study.field_day import FieldDay
from inion.recording.model import Marker
from inion.recording.names import RecordingName


@pytest.fixture
def open_day(tmp_path, monkeypatch):
    def quick_report(path, folder, plan):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "report.html").write_text(path.name)
        return ApiReport(quality_status="pass", summary=[], folder=folder.name, recording=path.name, grade="good")

    monkeypatch.setattr("inion.live.study.field_day.make_report", quick_report)
    naming = RecordingName(task="eyes")
    return lambda: closing(FieldDay(tmp_path, ReportPlan("quality"), naming, load_protocol("eyes")))


def record(day, participant, notes=None):
    day.choose_participant(participant, notes)
    path = day.new_path(None)
    path.parent.mkdir(exist_ok=True)
    path.write_text(path.name)
    day.report(path := day.file(path, is_complete=True))
    return path


def notes_of(study):
    """Every note that has any text, by its participant."""
    listed = [*(note for recording in study.recordings for note in recording.notes), *study.waiting_notes]
    notes = {}
    for participant, text in [*((note.participant, note.text) for note in listed), (study.participant, study.notes)]:
        if text:
            notes.setdefault(participant, []).append(text)
    return notes


def write_note(day, text):
    study = day.describe(None)
    day.change_note(study.note_id, text, study.notes)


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
    assert (study.participant, study.order) == ("02", ["eyes closed", "eyes open"])
    assert notes_of(study) == {"02": ["thick hair"]}
    assert [each.problem for each in study.recordings] == [None] * 3
    assert (tmp_path / "sourcedata/sub-02_task-eyes_run-1.inion").read_text() == wrong.name
    assert (tmp_path / "sourcedata/sub-02_task-eyes_run-1.edits.toml").exists()
    assert (tmp_path / "derivatives/reports/sub-02_task-eyes_run-1/report.html").read_text() == right.name
    assert not list(tmp_path.rglob("sub-20*"))


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ({}, {"01": ["left-handed", "wears glasses"], "02": ["sneezed"]}),
        ({"takes_note_before": True}, {"01": ["left-handed"], "02": ["wears glasses", "sneezed"]}),
    ],
)
def test_after_a_forgotten_next_the_run_takes_its_own_notes_and_order_and_replaces_nothing(
    open_day, tmp_path, answer, expected
):
    with open_day() as day:
        record(day, "02")
        record(day, "01", "left-handed")
        write_note(day, "wears glasses")
        second = record(day, "01")
        write_note(day, "sneezed")
        assert day.describe(None).counted_run_count == 2
        assert [each.note_before for each in day.describe(None).recordings if each.note_before] == ["wears glasses"]
        with pytest.raises(InionError, match="letters and digits"):
            day.change_id(second.name, "../02")
        assert day.change_id(second.name, "2", **answer).name == "sub-02_task-eyes_run-2.inion"
        study = day.describe(None)
    assert notes_of(study) == expected and not any(each.note_before for each in study.recordings)
    assert (study.participant, study.order) == ("02", ["eyes closed", "eyes open"])
    assert len(list(tmp_path.glob("*.inion"))) == 3


def test_the_order_that_a_forgotten_next_skipped_goes_to_the_next_person(open_day):
    with open_day() as day:
        record(day, "01")
        day.change_id(record(day, "01").name, "02")
        assert day.describe(None).order == ["eyes open", "eyes closed"]
        day.choose_participant("03")
        assert day.describe(None).order == ["eyes closed", "eyes open"]


def test_two_ids_that_were_swapped_are_swapped_back_with_their_notes(open_day):
    with open_day() as day:
        first = record(day, "02", "really 01")
        write_note(day, "01 afterwards")
        second = record(day, "01", "really 02")
        day.change_id(first.name, "01")
        day.change_id(second.name, "02")
        assert notes_of(day.describe(None)) == {"01": ["really 01", "01 afterwards"], "02": ["really 02"]}


def test_a_corrected_id_keeps_its_note_and_another_person_does_not_get_it(open_day):
    with open_day() as day:
        day.choose_participant("30", "thick hair")
        day.choose_participant("03", corrects=True)
        with pytest.raises(InionError, match="letters and digits"):
            day.choose_participant("0 4", "for nobody")
        day.choose_participant("04")
        assert notes_of(day.describe(None)) == {"03": ["thick hair"]}
        record(day, "3")
        assert day.describe(None).recordings[0].notes[0].text == "thick hair"
        with pytest.raises(InionError, match="Use Change id"):
            day.choose_participant("05", corrects=True)


def test_text_that_was_not_shown_is_never_overwritten(open_day):
    with open_day() as day:
        day.choose_participant("01", "from this morning")
        day.choose_participant("02")
        day.choose_participant("01", "typed before the id")
        note_id = day.describe(None).note_id
        for _ in range(2):
            day.change_note(note_id, "from another tab", shown="")
        assert day.describe(None).notes == "from this morning\ntyped before the id\nfrom another tab"
        write_note(day, "all rewritten")
        assert day.describe(None).notes == "all rewritten"


@pytest.mark.parametrize(("ids", "expected"), [(["pilot"], "01"), (["07", "pilot"], "08"), (["P09", "P10"], "P11")])
def test_there_is_always_a_next_id(open_day, ids, expected):
    with open_day() as day:
        for participant in ids:
            record(day, participant)
        assert day.describe(None).next_id == expected
    with open_day() as day:
        assert day.describe(None).next_id == expected


def test_a_ledger_of_version_1_opens_whole(open_day, tmp_path):
    shutil.copy(Path(__file__).parents[1] / "fixtures/field-day-1/field-day.json", tmp_path)
    (tmp_path / "sourcedata").mkdir()
    for name in ("sub-05_task-eyes_run-1", "sourcedata/sub-02_task-eyes_run-1", "sub-02_task-eyes_run-2"):
        (tmp_path / f"{name}.inion").touch()
    for _ in range(2):
        with open_day() as day:
            study = day.describe(None)
        assert notes_of(study) == {"05": ["thick hair"], "02": ["left-handed\nblinks"], "09": ["did not come"]}
        assert sorted(
            (each.name[4:6], each.aborted, each.order[0], each.report.summary) for each in study.recordings
        ) == [
            ("02", False, "eyes closed", ["A line."]),
            ("02", True, "eyes closed", ["A line."]),
            ("05", False, "eyes open", ["A line."]),
        ]


@pytest.mark.parametrize(("text", "words"), [('{"version": 3}', "newer release"), ("[", "damaged"), ("[]", "damaged")])
def test_a_ledger_that_cannot_be_read_is_left_alone(open_day, tmp_path, text, words):
    (tmp_path / "field-day.json").write_text(text)
    with pytest.raises(InionError, match=words):
        open_day()
    assert (tmp_path / "field-day.json").read_text() == text


def test_a_recording_with_no_report_gets_one_when_the_day_goes_on(open_day, tmp_path):
    with open_day() as day:
        shutil.move(record(day, "30"), tmp_path / "sub-03_task-eyes_run-1.inion")
    with open_day() as day:
        assert until(lambda: day.describe(None).recordings[0].report).recording == "sub-03_task-eyes_run-1.inion"


def test_the_verdict_is_that_of_analyze_whatever_else_was_marked(tmp_path):
    """A typed marker with a block's name, and a stimulus with a duration, neither relabel nor cut a block."""
    names = ("rest", "sums, n=2")
    protocol = BlockProtocol(title="t", task="t", blocks=[{"name": name, "duration_s": 12} for name in names])
    blocks = [Marker(12 * at, names[at % 2], 12, {"kind": "block"}) for at in range(4)]
    markers = (*blocks, Marker(5, names[1]), Marker(13, "beep", 0.2))
    write(headset(steady_uv(48), markers=markers), tmp_path / "a.npz")
    report = make_report(tmp_path / "a.npz", tmp_path / "report", plan_reports(None, protocol))
    alone = inion.analyze(headset(steady_uv(48), markers=tuple(blocks)), "conditions")
    own = json.loads((tmp_path / "report/results.json").read_bytes())
    assert report.grade == alone.quality.grade == "good"
    for contrasts in (own["contrasts"], inion.analyze(tmp_path / "a.npz", "conditions").model_dump()["contrasts"]):
        assert [each["difference"] for each in contrasts] == pytest.approx(
            [each.difference for each in alone.contrasts]
        )


def test_the_group_is_of_this_task_alone_and_forgets_a_run_that_was_set_aside(tmp_path):
    markers = tuple(Marker(10 * at, name, 10, {"kind": "block"}) for at, name in enumerate("ab"))
    for seed, stem in enumerate(["01_task-t", "02_task-t", "03_task-t", "01_task-other"]):
        played = headset(steady_uv(20, seed=seed), markers=markers)
        list(inion.stream(replay=played, fast=True, record=tmp_path / f"sub-{stem}_run-1.inion"))
    (tmp_path / "sourcedata").mkdir()
    out, plan = tmp_path / "derivatives/group", ReportPlan("conditions", {"baseline": "a"})
    for people in (3, 2):
        assert write_group_result(tmp_path, out, plan, "t")
        assert {each["people"] for each in json.loads((out / "group.json").read_bytes())["contrasts"]} == {people}
        shutil.move(tmp_path / f"sub-0{people}_task-t_run-1.inion", tmp_path / "sourcedata")
    with pytest.raises(InionError, match="two participants"):
        write_group_result(tmp_path, out, plan, "t")


def test_a_recording_that_its_workflow_cannot_use_is_unusable_though_most_channels_are_clean(tmp_path):
    data_uv = steady_uv(20)
    data_uv[[4, 6]] = 0
    write(recording := headset(data_uv, markers=(Marker(0, "a", 10), Marker(10, "b", 10))), tmp_path / "a.npz")
    plan = ReportPlan("conditions", {"sites": [recording.channels[4], recording.channels[6]]})
    report = make_report(tmp_path / "a.npz", tmp_path / "report", plan)
    assert report.grade == "unusable"
