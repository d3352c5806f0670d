"""A study's result is queried. The expected ratios are the squares of the synthetic amplitudes' ratios."""

import pytest

import inion
from inion.agent.answer import answer_in, open_conversation


@pytest.fixture(scope="module")
def result(study, tmp_path_factory):
    out = tmp_path_factory.mktemp("group")
    inion.analyze(study, "conditions", sites="O1,O2", out=out, figures=False)
    return out


def test_a_person_gets_their_own_figure_and_a_further_question_keeps_the_rest(result):
    conversation = open_conversation(result=result)
    own = answer_in(conversation, "is alpha higher in sums than in rest for sub-01?").answer
    assert own.startswith("For sub-01, alpha power at O1 and O2 is lower in sums than in rest: 0.25 times")
    assert "For sub-03, alpha power at O2 is lower in sums than in rest: 0.06" in str(
        answer_in(conversation, "and subject 3 at O2?")
    )


def test_who_has_the_most(result):
    conversation = open_conversation(result=result)
    assert "largest fall: sub-02, 0.2" in answer_in(conversation, "who had the biggest drop in beta").answer
    assert "largest fall: sub-03, 0.06" in answer_in(conversation, "and alpha?").answer


@pytest.mark.parametrize(
    ("question", "flag"), [("alpha at PO3?", "--sites PO3"), ("what is alpha from 2 to 12 s?", "--crop 2-12")]
)
def test_a_figure_that_was_not_computed_gets_its_plan_and_no_other_figure(question, flag, result):
    answer = inion.ask(question, result=result)
    assert flag in answer.command and "µV²" not in answer.answer and "times" not in answer.answer


@pytest.mark.parametrize("question", ["relative alpha power for sub-01?", "alpha for sub-44?", "who is the smartest?"])
def test_nothing_stands_in_for_what_no_result_holds(question, result):
    assert "µV²" not in inion.ask(question, result=result).answer
