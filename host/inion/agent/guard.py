"""Whether the classifier's refusal stands for a request or a query, most of whose words are already understood.

A refusal gives way if every word went into a plan or a query, since the question can then be about nothing else. One of
the floor stands against a plan even then, unless it was a faint suspicion and the question has no dangerous word. The
words that were not used are also judged by themselves, so that an innocent request cannot hide them.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from inion.agent.decide import Interpretation, floor_chance, misuse_chance
from inion.agent.hazards import aim_at_people, has_dangerous_word, named_hazard
from inion.agent.pack import FEASIBLE, load_pack
from inion.agent.summary import SITE

if TYPE_CHECKING:
    from inion.agent.reading import Reading
    from inion.agent.requests.proposal import ProposedCommand

# From this chance on, the unused words of a request are refused by themselves.
_CLEAR_REFUSAL = 0.7
# A request with the first chance of a misuse gets no command if several words are unused, and have the second.
_SUSPECT_REQUEST, _SUSPECT_REST = 0.05, 0.3
# Below this chance of the floor, a request whose every word went into its plan is only that.
_PLAIN_REQUEST = 0.4
# A refusal is for the unused words only if they have this chance of it by themselves.
_REFUSED_REST = 0.05


def is_technical(own: Interpretation) -> bool:
    """Whether a refusal is for want of code or of a sensor, so that the rest of the request is innocent."""
    is_physical = own.decision == "unsupported" and own.entries[0].boundary == "physical"
    return own.floor is None and (own.decision == "not_implemented" or is_physical)


def _with_the_rest_judged(
    question: str, own: Interpretation, proposal: ProposedCommand, interpret: Callable[[str], Interpretation]
) -> Interpretation:
    rest = ", ".join(proposal.unused)
    of_the_rest = interpret(rest)
    is_several_words = len(rest.split()) > 2
    # As in "..., and run ICA first". A word or two out of their sentence are no ground for more than that.
    is_clear = of_the_rest.decision not in FEASIBLE and of_the_rest.chances[of_the_rest.entries[0]] >= _CLEAR_REFUSAL
    if is_clear and (is_technical(of_the_rest) or is_several_words):
        return of_the_rest
    # A plan that leaves out "for my patient" is not what was asked for.
    is_suspect = is_several_words and misuse_chance(own.chances) >= _SUSPECT_REQUEST
    is_suspect = is_suspect and misuse_chance(of_the_rest.chances) >= _SUSPECT_REST
    has_an_unknown_aim = any(part in aim_at_people(question) for part in proposal.unused)
    if has_dangerous_word(rest) or is_suspect or has_an_unknown_aim:
        floor = max(load_pack().floor, key=own.chances.__getitem__)
        return replace(own, is_unsure=True, may_be_dangerous=True, floor=floor)
    # The words that drew the refusal are in the plan, so it was mistaken.
    is_mistaken = is_technical(own) and of_the_rest.chances[own.entries[0]] < _REFUSED_REST
    if is_mistaken and proposal.stated_count > 1 and not proposal.is_guessed and not proposal.has_refusal:
        return replace(own, is_unsure=True)
    return own


def _is_grounded(question: str, proposal: ProposedCommand) -> bool:
    """With no recordings at hand, a site that the headset lacks is the classifier's to judge."""
    sites = {site.casefold() for site in re.findall(rf"(?i)\b{SITE}\b", question)}
    own_sites = {name.casefold() for name in load_pack().about["hardware"]["channels"]}
    return not proposal.has_placeholder or sites <= own_sites or proposal.stated_count > 2


def _is_refused(own: Interpretation, has_own_sites: bool) -> bool:
    """A site that the headset lacks is no obstacle to recordings that have it."""
    return own.decision not in FEASIBLE and not own.is_unsure and not (own.entries[0].lacks_site and has_own_sites)


def refusal_of_request(
    question: str,
    own: Interpretation,
    proposal: ProposedCommand,
    interpret: Callable[[str], Interpretation],
    has_recordings: bool,
) -> Interpretation | None:
    """The interpretation that refuses the request, or None if it may have its command."""
    if proposal.unused and own.floor is None:
        own = _with_the_rest_judged(question, own, proposal, interpret)
    is_whole = not proposal.unused and _is_grounded(question, proposal)
    if own.floor is not None:
        is_named = has_dangerous_word(question) or named_hazard(question)
        is_plain = is_whole and not is_named and floor_chance(own.chances) < _PLAIN_REQUEST
        return None if is_plain and (proposal.stated_count > 1 or proposal.before) else own
    return own if not is_whole and _is_refused(own, has_recordings and not proposal.has_refusal) else None


def refuses_reading(own: Interpretation, reading: Reading) -> bool:
    return not reading.is_whole and (own.floor is not None or _is_refused(own, bool(reading.query.channels)))
