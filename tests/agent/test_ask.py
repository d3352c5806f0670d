import json
import subprocess
import sys
from dataclasses import replace

import pytest
from click.testing import CliRunner

import inion
from inion.agent.summary import summarise
from inion.cli import main
from inion.run import analyze
from inion.workflows.workflow import find_workflow


def run(*arguments, **options):
    return CliRunner().invoke(main, ["ask", *map(str, arguments)], catch_exceptions=False, **options)


def test_json_has_the_promised_fields():
    printed = json.loads(run("Can it run ICA?", "--json").stdout)
    assert list(printed) == [
        "decision",
        "boundaries",
        "answer",
        "alternative",
        "sources",
        "context_hash",
        "command",
        "unused",
    ]
    assert (printed["decision"], printed["boundaries"]) == ("not_implemented", ["implementation"])


def test_a_blank_plot_is_explained_from_the_results_own_numbers(faulty_recording, tmp_path):
    analyze(faulty_recording, "load", out=tmp_path, figures=False)
    windows = json.loads((tmp_path / "results.json").read_text("utf-8"))["windows"]
    said = run("why is my plot blank?", "--result", tmp_path).stdout
    assert f"{sum(not window['valid'] for window in windows)} of 57 windows were excluded" in said
    assert "flatline on O1 (6 s)" in said and "20 to 26 s" in said and "not zero" in said


def test_a_refusal_quotes_no_numbers(load_result):
    answer = inion.ask("So was he tired?", result=load_result)
    assert answer.decision == "unsupported" and "%" not in answer.answer


@pytest.mark.parametrize(
    ("question", "workflow"),
    [("is it clean?", "quality"), ("band power please", "psd"), ("how does alpha change over time?", "alpha"),
     ("which part was visually hardest?", "load"), ("compare alpha in rest and task", "compare")],
)  # fmt: skip
def test_a_feasible_request_runs_its_workflow(question, workflow, faulty_recording):
    answer = inion.ask(question, recording=[faulty_recording] * len(find_workflow(workflow).roles))
    assert answer.sources[-1] == f"result:{workflow}" and "90.0% of the samples were kept" in answer.answer
    assert workflow not in ("psd", "alpha") or "µV²" in answer.answer.partition("\n")[0]


def test_an_answer_from_a_result_opens_with_what_was_asked_and_leaves_out_other_figures(load_result):
    blank, peak = (inion.ask(text, result=load_result).answer for text in ("why the blanks in my plot?", "alpha peak?"))
    assert "windows were excluded" in blank.partition(".")[0] and "Hz" not in blank and "high load" not in blank
    assert "10" in peak.partition("\n")[0] and "high load" not in peak
    assert all(said.endswith("From the load result.") for said in (blank, peak))


def test_a_refused_request_does_not_open_the_recording_but_names_a_missing_one(tmp_path):
    with pytest.raises(inion.InionError, match="no such recording"):
        inion.ask("Run ICA", recording=tmp_path / "unread.edf")
    (tmp_path / "unread.edf").write_bytes(b"not an EDF")
    assert inion.ask("run ICA and the PSD", recording=tmp_path / "unread.edf").decision == "not_implemented"


def test_trials_are_never_excluded_on_a_guess(faulty_recording):
    answer = inion.ask("drop trials 3 and 7 and the 9th, and run the load analysis", recording=faulty_recording)
    assert "--exclude-trials 3,7" in answer.command and "It was not run" in answer.answer


def test_bad_input_is_named(tmp_path, recording_file):
    missing = run("why is it blank", "--result", tmp_path)
    assert missing.exit_code == 1 and "results.json" in missing.stderr
    assert "takes two recordings" in run("the compare workflow", "--recording", recording_file).stdout
    assert run("psd", "--result", tmp_path, "--recording", recording_file).exit_code == 2


def test_with_no_question_it_is_a_conversation():
    outcome = run("--json", input="which channels?\n\n" + "x" * 3000 + "\nis he lying?\nquit\nrun ICA\n")
    assert [json.loads(line)["decision"] for line in outcome.stdout.splitlines()] == ["supported", "unsupported"]
    assert "limit is 2,000" in outcome.stderr


def test_an_offline_answer_loads_no_heavy_library():
    code = "import sys, inion; inion.ask('did it sink in?'); print({'scipy', 'pydantic', 'httpx'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"


def test_a_channel_name_that_is_free_text_is_not_shared(faulty_recording):
    names = ("CP5", "CP6", "PO3", "PO4", "Jane Roe's lead", "Oz", "O2")
    summary = json.dumps(summarise(analyze(replace(faulty_recording, channels=names), "psd")))
    assert "Jane" not in summary and "ch5: flatline" in summary
