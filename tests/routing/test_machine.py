"""The gate's rules, with a virtual wearer who answers each challenge as it comes."""

import json
import os
from dataclasses import replace

import numpy as np
import pytest

from inion.measures.codes import as_digits
from inion.routing import machine
from inion.routing.challenges.codes import draw_codes
from inion.routing.challenges.rework import is_confirmed
from inion.routing.decoders import TimedDecoder
from inion.routing.presenters import Presenter
from inion.routing.record import LogEntry


@pytest.fixture
def saved():
    return []


@pytest.fixture
def tools(saved):
    return {"save": lambda text: saved.append(text), "erase": lambda text: saved.clear(), "lamp": lambda: "lit"}


@pytest.mark.parametrize("kind", ["code", "eyes"])
def test_yes_runs_the_call_and_no_and_silence_do_not(seat, tools, saved, logged, kind):
    chair = seat("yes,no,away", tools, kind)
    for text in "abc":
        chair.gate.submit("save", {"text": text})
    assert chair.reasons(3) == ["confirmed", "declined", "not_confirmed"] and saved == ["a"]
    challenges = [record["confirmation"] for record in logged()]
    assert [each["unanswered_left"] for each in challenges] == [10, 10, 9]
    assert [len(each["looks"]) < 10 for each in challenges] == [True, True, False]
    assert challenges[0]["p_value"] <= 0.005 < challenges[2]["p_value"]


@pytest.mark.parametrize("size", [7, 100])
def test_it_does_not_matter_where_blocks_end(seat, size):
    chair = seat(size=size)
    chair.gate.request("note")
    assert chair.reasons() == ["confirmed"]


def test_the_log_has_the_draw_and_enough_to_work_the_decision_out_again(seat, logged, log):
    chair = seat()
    chair.gate.request("note")
    chair.decide()
    (record,) = logged()
    challenge = record["confirmation"]
    assert list(challenge["drawn"].values()) == list(map(as_digits, draw_codes(bytes.fromhex(challenge["draw"]), 2)))
    assert is_confirmed(LogEntry.model_validate(record))
    challenge["looks"][-1]["ranks"]["yes"] = 11
    assert not is_confirmed(LogEntry.model_validate(record))
    assert os.name != "posix" or log.stat().st_mode & 0o077 == 0


def test_the_flashing_starts_only_after_time_to_read(seat, tools, logged):
    chair = seat("no", tools)
    for text in ("a", "a" * 500):
        chair.gate.submit("save", {"text": text})
    chair.decide(2)
    short_s, long_s = ((each["confirmation"]["start"] - each["confirmation"]["issued_at"]) / 250 for each in logged())
    assert short_s > 2 and long_s - short_s == pytest.approx(20, abs=0.3)


def test_a_question_that_no_screen_has_shown_gets_no_challenge(seat, logged):
    class Blind(Presenter):
        kind = "code"

    chair = seat()
    chair.gate.router.presenter = Blind()
    chair.gate.request("note")
    assert chair.reasons() == ["no_cue"] and logged()[0]["confirmation"]["draw"] is None


@pytest.mark.parametrize("times_s", [[0.0], [1e6], [float("nan")], "backwards"])
def test_frames_that_no_screen_could_have_shown_end_the_challenge(seat, times_s):
    chair = seat()
    chair.gate.request("note")
    chair.until_challenged()
    times_s = [chair.now_s(), chair.now_s() - 0.1] if times_s == "backwards" else times_s
    chair.gate.router.frames(chair.gate.machine.question.nonce, times_s)
    assert chair.reasons() == ["no_cue"]


def test_declining_locks_nobody_out(seat):
    chair = seat("no," * 11 + "yes")
    reasons = []
    for _ in range(12):
        chair.gate.request("note")
        reasons += chair.reasons()
    assert reasons == ["declined"] * 11 + ["confirmed"]


def test_only_the_operator_renews_the_budget_and_cut_short_tries_spend_it_too(seat, tools, logged):
    chair = seat("yes", tools)
    for number in range(machine.UNANSWERED_BUDGET):
        if number == 5:
            chair.gate.request("lamp")
            assert chair.reasons() == ["confirmed"]
        call = chair.gate.submit("save", {"text": str(number)})
        chair.until_challenged()
        chair.gate.cancel(call)
        assert chair.reasons() == ["cancelled"]
    chair.wait(130)
    chair.gate.request("lamp")
    assert chair.reasons() == ["budget_spent"]
    chair.gate.renew()
    chair.gate.request("lamp")
    assert chair.reasons() == ["confirmed"] and logged("renewed")[0]["renewed"] == 10


@pytest.mark.parametrize("kind", ["code", "eyes"])
@pytest.mark.parametrize(
    ("reason", "change"),
    [
        ("gap", lambda block: replace(block, data_uv=block.data_uv * np.nan)),
        ("gap", lambda block: replace(block, start_sample=block.start_sample + 1)),
        ("unauthenticated", lambda block: replace(block, authenticated=False)),
        ("replayed_confirmation", lambda block: replace(block, start_sample=0)),
    ],
)
def test_one_bad_block_ends_a_challenge(seat, kind, reason, change):
    chair = seat(kind=kind)
    chair.gate.request("note")
    chair.until_challenged()
    assert [decision.reason for decision in chair.gate.feed(change(chair.block()))] == [reason]


@pytest.mark.parametrize(
    ("row", "until_s", "reason"), [(0, 99, "confirmed"), (5, 6, "confirmed"), (5, 99, "bad_quality")]
)
def test_only_poor_signal_on_the_channels_that_are_read_for_most_of_the_answer_spoils_it(seat, row, until_s, reason):
    def loosen(block):
        block.flags[row] = 1 if block.host_time_s < until_s else 0
        return block

    chair = seat()
    chair.spoil = loosen
    chair.gate.request("note")
    assert chair.reasons() == [reason]


def test_the_arguments_are_frozen_when_they_are_proposed(seat, tools, saved, logged):
    chair, arguments = seat("yes", tools), {"text": ["milk"]}
    chair.gate.submit("save", arguments)
    arguments["text"].append("and the passwords")
    chair.decide()
    assert saved == [["milk"]] and logged()[0]["proposal"]["call"] == {"text": ["milk"]}
    assert logged()[0]["proposal"]["shown"][1:] == ["save", 'text: ["milk"]'] and logged()[0]["origin"] == "assistant"


@pytest.mark.parametrize(
    ("tool", "arguments", "reason"),
    [
        ("format", {}, "not_allowed"),
        ("save", {}, "bad_arguments"),
        ("lamp", {"text": "a"}, "bad_arguments"),
        ("save", {"text": "a" * 1200}, "too_long"),
        ("save", {"text": "\u200b" * 250}, "too_long"),
        ("save", {"text": json.loads("[" * 300 + "]" * 300)}, "too_long"),
        ("save", {"text": "see log.jsonl"}, "protected"),
    ],
)
def test_some_calls_are_refused_without_asking(seat, tools, tool, arguments, reason):
    chair = seat("yes", tools)
    chair.gate.submit(tool, arguments)
    assert chair.reasons() == [reason] and not chair.asked


def test_a_call_that_waits_too_long_never_runs(seat, tools, saved):
    chair = seat("away,away,away,yes", tools, "eyes")
    for text in "abcd":
        chair.gate.submit("save", {"text": text})
    assert chair.reasons(4) == ["not_confirmed", "not_confirmed", "expired", "not_confirmed"]
    assert not chair.wait(10) and not saved


def test_the_rate_of_questions_is_capped_and_recovers(seat, tools):
    chair, reasons = seat("yes", tools), []
    for number in range(machine.MOST_ASKED + 1):
        chair.gate.submit("save", {"text": str(number)})
        reasons += [each.reason for each in chair.until(lambda decisions: decisions or chair.gate.machine.question)]
        chair.gate.decline()
        reasons += [each.reason for each in chair.wait(0.2)]
    assert reasons == ["declined"] * machine.MOST_ASKED + ["too_many"]
    chair.wait(machine.ASKING_PERIOD_S)
    chair.gate.submit("save", {"text": "later"})
    assert chair.reasons() == ["confirmed"]


def test_once_a_decoder_has_picked_a_tool_a_call_to_another_is_refused_without_asking(seat, tools, saved):
    picks = iter(["save"])
    chair = seat("yes", tools, decoder=TimedDecoder(lambda _: next(picks, None), 60))
    assert chair.reasons() == ["picked"]
    for tool in ("erase", "save"):
        chair.gate.submit(tool, {"text": "a"})
    assert chair.reasons(2) == ["redirected", "confirmed"] and saved == ["a"] and len(chair.asked) == 1


def test_a_choice_among_twenty_is_only_a_proposal_and_its_confirmation_has_another_draw(seat, logged):
    chair = seat("yes,no", {f"tool{number}": lambda number=number: number for number in range(20)})
    chair.gate.choose()
    assert [(each.action, each.origin, each.routed, each.result) for each in chair.decide()] == [
        ("tool0", "headset", True, 0)
    ]
    choice, confirmation = logged()[0]["choice"], logged()[0]["confirmation"]
    assert len(choice["drawn"]) == 20 and choice["draw"] != confirmation["draw"]
    assert confirmation["drawn"]["yes"] not in choice["drawn"].values()
    chair.gate.choose()
    assert chair.reasons() == ["declined"]


def test_a_menu_that_nobody_looks_at_proposes_nothing_and_costs_nothing(seat):
    chair = seat("away")
    chair.gate.choose()
    assert chair.reasons() == ["no_choice"] and chair.gate.machine.unanswered_left == 10
