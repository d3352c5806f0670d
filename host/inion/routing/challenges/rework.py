"""Works a decision out again from its record alone, as an audit does."""

from inion.routing.challenges.challenge import YES, passing_answer
from inion.routing.record import LogEntry


def is_confirmed(entry: LogEntry) -> bool:
    """Whether the logged challenge was for the logged action, and its looks give a yes at the last and no sooner."""
    challenge = entry.confirmation
    if not (challenge and entry.proposal and challenge.action == entry.proposal.action and challenge.accepted):
        return False
    if challenge.kind == "unranked":
        return challenge.score is not None and challenge.score > challenge.threshold
    answers = [
        passing_answer(look, number, challenge.alpha, challenge.rivals, challenge.threshold, challenge.margin)
        for number, look in enumerate(challenge.looks, 1)
    ]
    return answers[-1:] == [YES] and not any(answers[:-1])
