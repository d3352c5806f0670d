import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inion.routing.challenges import rule
from inion.routing.challenges.challenge import passing_answer
from inion.routing.challenges.codes import draw_codes
from inion.routing.challenges.eyes import LAGS_S, draw_schedules, schedule_scores
from inion.routing.record import Look


def passes(scores, drawn, alpha):
    """`scores` is looks × challenges."""
    race, rivals = rule.Race(alpha, scores.shape[1] - 1), np.delete(scores, drawn, axis=1)
    ranks = [race.look(look[drawn], others) for look, others in zip(scores, rivals, strict=True)]
    return any(rank <= rule.places(alpha, rivals.shape[1], number) for number, rank in enumerate(ranks, 1))


@given(st.integers(0, 1000), st.sampled_from([0.05, 0.1, 0.25]), st.sampled_from([0, 1, 8]), st.booleans())
def test_whatever_the_scores_at_most_alpha_of_the_field_would_pass_if_drawn(seed, alpha, decimals, accumulates):
    scores = np.random.default_rng(seed).standard_normal((rule.LOOK_COUNT, 40))
    scores = (scores.cumsum(axis=0) if accumulates else scores).round(decimals)
    count = sum(passes(scores, drawn, alpha) for drawn in range(40))
    # Only ties leave a place unused.
    assert count == alpha * 40 if decimals == 8 else count <= alpha * 40


@pytest.mark.parametrize("value", [0.0, np.nan])
def test_a_signal_that_gives_every_challenge_the_same_score_passes_none(value):
    assert not passes(np.full((rule.LOOK_COUNT, 200), value), 0, 0.25)


@pytest.mark.parametrize(("alpha", "rivals"), [(0.005, 1999), (0.1, 1999), (0.001, 9999)])
def test_every_look_has_a_place_and_together_they_spend_alpha(alpha, rivals):
    assert rule.rival_count(alpha) == rivals and rule.places(alpha, rivals, 1) >= 1
    assert rule.places(alpha, rivals, 99) / (rivals + 1) == alpha


@pytest.mark.parametrize(
    ("change", "answer"),
    [
        ({}, "yes"),
        ({"ranks": {"yes": 3, "no": 900}}, None),
        ({"scores": {"yes": 5, "no": 6}}, None),
        ({"scores": {"yes": 5, "no": 4.6}}, None),
        ({"scores": {"yes": 5, "no": 6}, "ranks": {"yes": 2, "no": 2}}, "no"),
        ({"response": 0.3}, None),
        ({"clean_share": 0.4}, None),
    ],
)
def test_yes_needs_a_place_must_beat_no_and_needs_a_clean_and_large_response(change, answer):
    look = {"at_s": 2, "scores": {"yes": 5, "no": 1}, "ranks": {"yes": 2, "no": 900}, "response": 1, "clean_share": 1}
    assert passing_answer(Look.model_validate(look | change), 2, 0.005, 1999, 0.35, 0.5) == answer


@pytest.mark.parametrize(("count", "alpha", "exact"), [(199, 0.005, 1 / 200), (19, 0.1, 0.1), (9, 0.1, 0.1)])
def test_the_conformal_bound_holds_in_simulation(count, alpha, exact):
    # A uniform score exceeds a threshold t with chance 1 − t.
    draws = np.random.default_rng(0).random((4000, count)).tolist()
    assert np.mean([1 - rule.conformal_threshold(scores, alpha) for scores in draws]) == pytest.approx(exact, rel=0.05)
    assert rule.conformal_threshold(draws[0][: round(1 / alpha) - 2], alpha) is None


def test_codes_are_balanced_never_lit_for_long_and_do_not_repeat():
    codes = draw_codes(b"seed", 50)
    assert codes.shape == (50, 630) and (codes.sum(axis=1) == 315).all()
    assert not (codes[:, :-2] & codes[:, 1:-1] & codes[:, 2:]).any()
    assert all(abs(np.mean(codes[:, shift:] == codes[:, :-shift]) - 0.5) < 0.03 for shift in range(2, 300, 2))


def test_a_schedules_score_is_the_rank_correlation_with_its_closed_spans():
    from scipy.stats import spearmanr

    schedules_s, trace = draw_schedules(b"seed", 5), np.random.default_rng(0).standard_normal(300)
    times_s = 0.4 + 0.1 * np.arange(300)
    trace += np.searchsorted(schedules_s[0], times_s - LAGS_S[1]) % 2
    closed = [np.searchsorted(cues_s, times_s - LAGS_S[1]) % 2 for cues_s in schedules_s]
    expected = [spearmanr(trace[5:], state[5:]).statistic for state in closed]
    assert schedule_scores(trace, np.ones(300, bool), schedules_s)[1] == pytest.approx(expected, abs=0.02)
