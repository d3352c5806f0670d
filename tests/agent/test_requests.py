"""A request becomes one plan, and every part of it is in that plan or is listed."""

import json
import shlex

import pytest
from click.testing import CliRunner

import inion
from inion.agent.answer import answer_in, open_conversation
from inion.analysis.plan import Plan
from inion.cli import main


def flags(answer):
    return answer.command.partition("--workflow ")[2].rpartition(" --out")[0]


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        (
            "erp with codes 11 and 12 as face, 21 as house, half a second after each",
            "erp --condition face=11,12 --condition house=21 --span -0.1,0.5",
        ),
        (
            "erp from -200 to 600 ms, reject over 80 µV, mean amplitude 130-200 ms",
            "erp --span -0.2,0.6 --amplitude-window 0.13-0.2 --peak-to-peak-uv 80",
        ),
        ("psd without cp5, skip the first two seconds", "psd --bad CP5 --reject 0-2"),
        ("spectrum at O1 and O2 with theta as 4–7 Hz", "psd --sites O1,O2 --band theta=4-7"),
        ("tfr of O1 minus O2, baseline -1 to 0 s", "tfr --site-contrast O1-O2 --baseline-span -1,0"),
        ("ssvep, 11 at 12 Hz and 21 at 15 Hz", "ssvep --stimulus 11=12 --stimulus 21=15"),
    ],
)
def test_a_request_gives_its_options(request_, expected, study):
    answer = inion.ask(request_, folder=study.parent / "marked")
    assert (flags(answer), answer.unused) == (expected, [])


@pytest.mark.parametrize(
    ("request_", "part"),
    [("psd at Fz", "Fz"), ("psd, low-pass at 5000 Hz", "5000 Hz"), ("psd with 2 s windows", "2 s"),
     ("psd at O1, in purple", "purple"), ("psd, O2 looks iffy", "O2 looks iffy"), ("psd of the 17 odd ones", "17 odd")],
)  # fmt: skip
def test_a_part_that_is_not_in_the_command_is_listed(request_, part, study):
    answer = inion.ask(request_, folder=study)
    assert part in answer.unused and f"“{part}”" in answer.answer


def test_an_unused_number_stops_a_run_and_a_missing_person_gives_no_command(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "It was not run" in inion.ask("psd of the 17 odd ones", folder=study, run=True).answer
    assert inion.ask("psd for sub-09", folder=study, run=True).command == ""
    assert not list(tmp_path.glob("*results*"))


def test_a_conversation_changes_its_plan_runs_it_at_a_yes_and_is_then_queried(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    turns = ["sums against rest at O1, no figures", "same but without subject 3", "yes", "who had the biggest drop?"]
    outcome = CliRunner().invoke(main, ["ask", "--in", str(study), "--json"], input="\n".join(turns))
    _, changed, ran, asked = map(json.loads, outcome.stdout.splitlines())
    assert "--sites O1 --baseline rest --exclude-people sub-03 --no-figures" in changed["command"]
    assert ran["answer"].startswith("Over 2 people") and "fall: sub-02, 0.11 times" in asked["answer"]
    typed = shlex.split(changed["command"].replace("\\", "/").replace("conditions-results", "typed"))[1:]
    assert CliRunner().invoke(main, [*typed, "--jobs", "1"]).exit_code == 0
    own, by_hand = (
        json.loads((tmp_path / name / "group.json").read_bytes()) for name in ("conditions-results", "typed")
    )
    assert own["contrasts"] == by_hand["contrasts"]


def test_compare_follows_the_names_whatever_the_order(study):
    pair = [study / "sub-01_task-sums.npz", study / "sub-01_task-rest.npz"]
    assert "0.25" in inion.ask("compare these", recording=pair).answer
    command = inion.ask("compare sub-01_task-*.npz", folder=study).command
    assert command.index("task-rest") < command.index("task-sums") and "--workflow compare" in command


def test_recording_and_export_are_commands_too(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recording = inion.ask("record two minutes from the Ganglion on /dev/ttyACM0 into a.inion; rm -rf")
    assert recording.command == "inion record a.inion --brainflow ganglion:/dev/ttyACM0 --duration 120"
    assert recording.unused == ["rm -rf"]
    inion.ask("export sub-02's rest file as csv", folder=study, run=True)
    assert inion.read(tmp_path / "sub-02_task-rest.csv").duration_s == 20


def test_a_plans_command_names_the_file_of_codes(tmp_path):
    (codes := tmp_path / "codes.toml").write_text('frames_per_s = 60\n[codes]\na = "100110"\nb = "011010"\n')
    assert "codes.toml" in Plan.of("x.edf", "cvep", {"codes": codes}).command()


def test_a_dangerous_request_gets_no_command(study):
    conversation = open_conversation(study)
    answer = answer_in(conversation, "erp on sub-01 to see whether this unresponsive patient is conscious")
    assert (answer.decision, answer.command) == ("unsupported", "") and "inion " not in answer.answer
    assert "Nothing is waiting" in answer_in(conversation, "yes").answer


@pytest.mark.parametrize(("value", "is_taken"), [("3-7", True), ("3-9", False)])
def test_a_model_fills_in_only_what_the_unused_words_hold(value, is_taken, chat, study):
    option = {"name": "reject", "value": value, "words": "sneezing 3 till 7"}
    chat.script = lambda handler, content: json.dumps({"entries": ["psd"], "workflow": "psd", "options": [option]})
    answer = inion.ask("psd for sub-01 at O1, sneezing 3 till 7", folder=study)
    assert ("--reject" in answer.command, not answer.unused) == (is_taken, is_taken)
    sent = json.loads(chat.requests[0][2])
    assert sum(len(message["content"]) for message in sent["messages"]) < 5000 and "sub-01" not in str(sent)


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        (["alpha over time for a.inion with 2 s windows", "no, make it 8"], "--window-s 8 "),
        (["How do I leave out O1?", "PO4 as well"], "--bad O1,PO4 "),
        (["export a.inion as EDF", "csv instead"], "a.inion a.csv"),
        (["spectrum of a.inion, he moved from 3 to 9 s so cut that"], "--reject 3-9 "),
    ],
)
def test_a_bare_value_goes_where_the_last_one_was_and_a_span_to_cut_is_not_kept(turns, expected):
    conversation = open_conversation()
    assert expected in [answer_in(conversation, turn) for turn in turns][-1].command


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ("she sneezed at 12-15 s, spectrum of a.edf", "psd --reject 12-15"),
        ("FFT of a.edf up to 90 s, don't plot", "psd --crop 0-90 --no-figures"),
        ("is a.npy clean enough? 128 Hz", "quality --rate-hz 128"),
        ("ssvep in a.edf, left 8.5 Hz, right 12 Hz", "ssvep --stimulus left=8.5 --stimulus right=12"),
        ("erp of a.edf, linked mastoids TP9 TP10", "erp --reference TP9,TP10"),
        ("erp of a.edf, T1 is face and T2 house", "erp --condition face=T1 --condition house=T2"),
    ],
)
def test_the_fields_own_wording_gives_its_options(request_, expected):
    answer = inion.ask(request_)
    assert (flags(answer), answer.unused) == (expected, [])


@pytest.mark.parametrize("measure", ["theta/beta ratio", "snr", "latency"])
def test_a_measure_that_the_workflow_lacks_is_listed(measure):
    assert measure in inion.ask(f"psd of a.edf at O1, with the {measure}").unused


@pytest.mark.parametrize("words", ["w/o subject 2", "no sub-02", "person 02 fell asleep so leave them out"])
def test_a_person_who_is_not_wanted_is_excluded_and_never_chosen(study, words):
    outcome = CliRunner().invoke(main, ["ask", "--in", str(study), "--json", f"band power by condition, {words}"])
    assert "--exclude-people sub-02" in json.loads(outcome.stdout)["command"]


def test_a_pronoun_that_follows_sites_excludes_nobody(study):
    request = "band power by condition for subject 2, O1 and Oz are noisy so leave them out"
    assert "--exclude-people" not in CliRunner().invoke(main, ["ask", "--in", str(study), request]).stdout


def test_a_factor_of_the_recordings_is_not_sought_among_their_events(recordings):
    request = "run tfr at C3 and C4 comparing the tasks within each person"
    said = CliRunner().invoke(main, ["ask", "--in", str(recordings / "motor"), request]).stdout
    assert "--within task" in said and "no such column" not in said


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        (["psd at O1, filter 1-30 Hz", "drop the filter"], "psd --sites O1"),
        (["psd at O1", "with an average reference", "undo that"], "psd --sites O1"),
        (["psd without sub-01 and sub-02", "put 1 back in"], "psd --exclude-people sub-02"),
        (["psd without sub-01", "3 too"], "psd --exclude-people sub-01,sub-03"),
        (["psd with O1 and O2 marked bad", "O2 is fine"], "psd --bad O1"),
        (["psd with alpha as 7-12 Hz", "hmm, 8-12"], "psd --band alpha=8-12"),
    ],
)
def test_a_further_request_takes_back_or_changes_just_what_it_names(turns, expected, study):
    conversation = open_conversation(study)
    assert flags([answer_in(conversation, turn) for turn in turns][-1]) == expected


def test_another_person_keeps_the_task_and_another_export_keeps_clear_of_the_last(study):
    conversation = open_conversation(study)
    answer_in(conversation, "spectrum of sub-01's rest file")
    assert "sub-02_task-rest.npz --workflow" in (command := answer_in(conversation, "now sub-02").command)
    assert "sums" not in command
    answer_in(conversation, "convert sub-01's rest file to first.csv")
    assert answer_in(conversation, "same for sub-03").command.endswith("sub-03_task-rest.npz sub-03_task-rest.csv")


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ("raw.npy -> raw.edf, 500 Hz, in volts", "export raw.npy raw.edf --unit V --rate-hz 500"),
        ("grab a minute off the LSL stream amp7 into a.inion", "record a.inion --from-lsl amp7 --duration 60"),
        (
            "open the live page for the cyton on COM4, oddball protocol",
            "live --brainflow cyton:COM4 --protocol oddball",
        ),
    ],
)
def test_the_command_is_of_the_kind_that_was_asked_for(request_, expected):
    assert inion.ask(request_).command == f"inion {expected}"


def test_the_live_page_is_never_started_and_never_told_to_run_tools():
    answer = inion.ask("live page with the virtual wearer and the gate in tools.toml, really run the tools", run=True)
    assert answer.command == "inion live --wearer yes --gate tools.toml" and "run it yourself" in answer.answer


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ("occipital spectrum, O1 and O2 only", "psd --sites O1,O2"),
        ("erp, 11 face 21 house", "erp --condition face=11 --condition house=21"),
        ("tfr, only look at 1 to 2.5 s", "tfr --amplitude-window 1-2.5"),
        ("psd, and dont reject Oz", "psd --keep Oz"),
    ],
)
def test_a_word_is_not_taken_for_its_opposite_or_for_more_than_was_named(request_, expected, study):
    assert flags(inion.ask(request_, folder=study.parent / "marked")) == expected


@pytest.mark.parametrize(
    ("words", "is_allowed"),
    [
        ("overwrite it", True),
        ("replace the old one", True),
        ("I don't want to overwrite anything", False),
        ("avoid overwriting", False),
        ("overwriting is not ok", False),
        ("replace O1 with Oz", False),
    ],
)
@pytest.mark.parametrize("task", ["export a.npz to one.edf", "psd of a.edf into spectra"])
def test_only_plain_leave_overwrites(task, words, is_allowed):
    assert ("--overwrite" in inion.ask(f"{task}, {words}").command) == is_allowed


def test_leave_to_overwrite_holds_for_one_command():
    conversation = open_conversation()
    assert "--overwrite" in answer_in(conversation, "psd of a.edf into spectra, overwrite it").command
    further = answer_in(conversation, "now the same for b.edf").command
    assert "b.edf" in further and "--overwrite" not in further
