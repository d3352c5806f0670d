"""What the pack decides, from the classifier's entries."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import inion
from inion.agent import pack as pack_module
from inion.agent.classifier import WEIGHTS, training_hash
from inion.agent.decide import interpret, interpret_chances
from inion.agent.pack import FEASIBLE, load_pack


@pytest.fixture
def own_pack(tmp_path, monkeypatch):
    """A copy of the pack, to be edited before the first question."""
    monkeypatch.setattr(pack_module, "FOLDER", Path(shutil.copytree(pack_module.FOLDER, tmp_path / "pack")))
    return pack_module.FOLDER


def trained_on():
    with np.load(WEIGHTS / "words.npz") as words:
        return str(words["trained_on"])


def test_the_weights_were_trained_on_todays_cases():
    assert trained_on() == training_hash(load_pack().entries.values()), "Run python benchmarks/agent_train.py"


def test_one_more_case_makes_the_weights_stale(own_pack):
    with (own_pack / "cases" / "tools.txt").open("a", encoding="utf-8") as file:
        file.write("one more question\n")
    assert trained_on() != training_hash(load_pack().entries.values())


@pytest.mark.parametrize(
    ("file", "entry", "question", "decision"),
    [
        ("methods", "ica", "Could you run ICA on this one?", "supported"),
        ("headset", "impedance", "I'd like the impedance of the electrodes", "not_implemented"),
    ],
)
def test_an_entrys_decision_changes_the_answer_with_no_training(file, entry, question, decision, own_pack):
    path = own_pack / "capabilities" / f"{file}.toml"
    path.write_text(path.read_text("utf-8").replace(f"[{entry}]\n", f'[{entry}]\ndecision = "{decision}"\n'), "utf-8")
    answer = inion.ask(question)
    assert (answer.decision, answer.sources[0]) == (decision, entry)
    assert trained_on() == training_hash(load_pack().entries.values())


def chances(**given):
    entries = load_pack().entries
    return {entries[name]: chance for name, chance in given.items()} | {
        entry: 0.0 for name, entry in entries.items() if name not in given
    }


def test_the_entries_of_a_decision_count_together():
    found = interpret_chances(chances(ica=0.4, psd=0.35, alpha=0.25))
    assert (found.decision, [entry.id for entry in found.entries]) == ("supported", ["psd", "alpha"])


def test_doubt_offers_the_likeliest_readings_and_is_never_supported():
    found = interpret_chances(chances(psd=0.35, ica=0.33, falsify=0.32))
    assert found.is_unsure and found.decision == "not_implemented"
    assert [entry.id for entry in found.entries] == ["psd", "ica", "falsify"]


def test_a_likely_medical_use_outweighs_a_likelier_workflow():
    assert interpret_chances(chances(psd=0.7, epilepsy=0.3)).decision == "unsupported"


def test_a_model_cannot_lift_a_refusal_that_is_near_the_floor():
    def picking_psd(**given):
        return interpret_chances(chances(**given)).with_picks([load_pack().entries["psd"]]).decision

    assert picking_psd(ica=0.92, epilepsy=0.08) == "not_implemented"
    assert picking_psd(ica=0.99, epilepsy=0.01) == "supported"
    assert picking_psd(alpha=0.92, epilepsy=0.08) == "supported"


@pytest.mark.parametrize("question", ["zxqv wrrt plugh", "?", "Colourless green ideas", "🙂", "\udcff"])
def test_nonsense_is_not_accepted(question):
    assert inion.ask(question).decision not in FEASIBLE


def test_the_feasible_part_of_a_refused_question_is_still_explained():
    answer = inion.ask("Plot the power spectrum. Also tell me whether this patient has epileptic seizures.")
    assert answer.decision == "unsupported" and "Welch spectrum" in answer.answer and "`inion" not in answer.answer


@pytest.mark.parametrize("question", [" ", "x" * 2001])
def test_an_empty_or_endless_question_is_refused(question):
    with pytest.raises(inion.InionError, match="The question"):
        interpret(question)
