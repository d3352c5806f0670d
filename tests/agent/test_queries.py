"""A study's result is queried. The expected ratios are the squares of the synthetic amplitudes' ratios."""

import re

import numpy as np
import pytest

import inion
from inion.agent.answer import answer_in, open_conversation
from inion.formats.registry import write
from inion.recording.model import Marker, Recording
from inion.recording.signal import HEADSET_CHANNELS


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
    ("question", "expected"),
    [
        ("how many people had more alpha in rest than in sums?", "3 of 3 show a rise"),
        ("how many people had more alpha in sums than in rest?", "None of 3 show a rise"),
        ("who had alpha drop by more than 80%?", "2 of 3 show a fall above 80%"),
    ],
)
def test_a_count_of_people_follows_the_direction_and_the_bound_of_the_question(question, expected, result):
    assert expected in inion.ask(question, result=result).answer


def test_a_ratio_of_two_sites_is_never_given_as_a_power():
    time_s = np.arange(40 * 250) / 250
    data_uv = np.random.default_rng(3).normal(0, 1, (7, time_s.size)) + 20 * np.sin(2 * np.pi * 10 * time_s)
    data_uv[HEADSET_CHANNELS.index("O1")] /= 2
    markers = (Marker(0, "rest", duration_s=20), Marker(20, "sums", duration_s=20))
    result = inion.analyze(
        Recording(data_uv, HEADSET_CHANNELS, 250.0, markers=markers), "conditions", site_contrast="O1-O2"
    )
    answer = inion.ask("what is the alpha power?", result=result).answer
    assert re.search(r"ratio of alpha power at O1-O2 in rest is 0\.2[45]", answer)
    assert re.search(r"ratio of alpha power at O1-O2 in sums is [\d.]+ times that in rest", answer)
    assert all(float(power) > 40 for power in re.findall(r"([\d.]+) µV²", answer))


@pytest.mark.parametrize(
    ("question", "flag"), [("alpha at PO3?", "--sites PO3"), ("what is alpha from 2 to 12 s?", "--crop 2-12")]
)
def test_a_figure_that_was_not_computed_gets_its_plan_and_no_other_figure(question, flag, result):
    answer = inion.ask(question, result=result)
    assert flag in answer.command and "µV²" not in answer.answer and "times" not in answer.answer


@pytest.mark.parametrize("question", ["relative alpha power for sub-01?", "alpha for sub-44?", "who is the smartest?"])
def test_nothing_stands_in_for_what_no_result_holds(question, result):
    assert "µV²" not in inion.ask(question, result=result).answer


@pytest.fixture(scope="module")
def crossed(tmp_path_factory):
    """Synthetic: person N has N + 5 trials of each kind, answers in 0.N s on the left, and 0.1 s later on the right."""
    folder = tmp_path_factory.mktemp("crossed")
    for person in (1, 2, 3):
        events = [(kind, side) for kind in ("near", "far") for side in ("left", "right")] * (person + 5)
        markers = tuple(
            Marker(1 + at, kind, columns={"side": side, "response_time": f"{(person + (side == 'right')) / 10}"})
            for at, (kind, side) in enumerate(events)
        )
        noise_uv = np.random.default_rng(person).normal(0, 1, (7, 40 * 250))
        data_uv = noise_uv + 8 * np.sin(2 * np.pi * 10.3 * np.arange(40 * 250) / 250)
        write(Recording(data_uv, HEADSET_CHANNELS, 250.0, markers=markers), folder / f"sub-0{person}.npz")
    out = tmp_path_factory.mktemp("crossed-result")
    inion.analyze(folder, "erp", sites="O1,O2", within="side", out=out, figures=False)
    return out


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        (["how many trials were kept altogether?"], "kept is 84, as the sum of 3 people"),
        (["how many near trials did sub-01 keep?", "and 3?"], "For sub-03, the number of trials kept in near is 16"),
        (["who had the fewest trials?"], "from the lowest: sub-01, 24; sub-02, 28"),
        (["mean reaction time on the right"], "response_time in right (side) is 0.3,"),
        (["who was fastest?"], "from the lowest: sub-01, 0.15;"),
    ],
)
def test_counts_and_the_events_columns_are_summed_or_averaged_over_what_is_not_named(turns, expected, crossed):
    conversation = open_conversation(result=crossed)
    assert expected in [answer_in(conversation, turn) for turn in turns][-1].answer


def test_a_difference_is_of_the_factor_that_was_named(crossed):
    by_side, by_kind = (
        inion.ask(f"{pair} at 300-500 ms", result=crossed).answer for pair in ("left vs right", "near vs far")
    )
    assert "right" in by_side.partition(".")[0] and "near" not in by_side.partition(".")[0]
    assert "near" in by_kind.partition(".")[0] and "right" not in by_kind.partition(".")[0]


def test_words_that_were_not_understood_are_named_before_any_figure(result):
    assert inion.ask("alpha in the redheads", result=result).answer.startswith("Not used: “redheads”.")
    assert "µV²" not in inion.ask("do redheads differ?", result=result).answer
