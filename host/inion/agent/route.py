"""Whether a question is a request, a query to a result, or one for the pack and the manual.

That follows from the intent that the classifier hears, and from how many of the question's words each reader can use.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from inion.agent.classifier import ORDERS
from inion.agent.decide import Interpretation
from inion.agent.follow_up import may_lean_on_the_last
from inion.agent.pack import FEASIBLE

if TYPE_CHECKING:
    from inion.agent.reading import Reading
    from inion.agent.requests.proposal import ProposedCommand

HOW_TO = re.compile(
    r"(?i)\bhow (?:do|can|would|should) (?:i|we|you)\b|\bhow to\b|\bhow\W*$|\b(?:which|what) (?:flag|command|option)\b"
    r"|\bis there a way\b|\bis it possible\b|^can (?:i|we|it|inion)\b|^does (?:it|inion)\b"
)
# From the first chance on an intent is taken, and from the second it outweighs a query that uses every word.
LIKELY, _CERTAIN = 0.5, 0.9


def word_count(parts: Sequence[str]) -> int:
    return len(" ".join(parts).split())


@dataclass(frozen=True)
class Situation:
    """A question, and what is at hand when it is asked."""

    question: str
    own: Interpretation
    intents: Mapping[str, float]
    # What the last question left to build on: "command", "query" or nothing.
    after: str
    has_recordings: bool
    has_result: bool
    runs_at_once: bool

    @property
    def ordered(self) -> float:
        """The chance that a command of any kind is wanted."""
        return sum(self.intents[verb] for verb in ORDERS)

    @property
    def is_a_query(self) -> bool:
        is_a_sequel = self.after == "query" and may_lean_on_the_last(self.question)
        return self.has_result and (self.intents["query"] >= LIKELY or is_a_sequel)

    def is_for_the_result(self, reading: Reading) -> bool:
        """A result may have something to say on a question that is rather about how something is done."""
        is_general = self.intents["question"] >= LIKELY and word_count(reading.query.unused) > 1
        return self.is_a_query or not (is_general or HOW_TO.search(self.question))

    def is_a_request(self, proposal: ProposedCommand, reading: Reading | None) -> bool:
        if self.has_result and not proposal.stated_count:
            return False
        if HOW_TO.search(self.question) and self.ordered < LIKELY:
            # Its own values make a better example than the manual's, but only if nothing else is being asked.
            is_only_a_file = proposal.is_guessed and proposal.names_files and proposal.stated_count == 1
            return bool(proposal.has_values and proposal.stated_count) and not proposal.unused and not is_only_a_file
        # After a command, "and at O1?" changes that command.
        if self.after == "command" and proposal.before and not (reading and reading.is_whole):
            is_a_change = proposal.stated_count and (not proposal.unused or self.intents["question"] < LIKELY)
            is_a_change = is_a_change or (
                proposal.newest and not re.search((r"(?i)\b(?:why|what does)\b"), self.question)
            )
            if is_a_change or self.ordered >= LIKELY:
                return True
        return self._outweighs(proposal, reading) if reading else self._stands_alone(proposal)

    def _outweighs(self, proposal: ProposedCommand, reading: Reading) -> bool:
        # What the result lacks, such as a correlation with a score, another analysis may give.
        lacks_a_name = reading.query.unused and not re.search(r"\d", "".join(reading.query.unused))
        if lacks_a_name and not proposal.unused and not reading.missing:
            return True
        is_certain = self.after != "query" and self.ordered > _CERTAIN and not proposal.is_guessed
        return is_certain or (self.ordered >= LIKELY and not reading.is_whole)

    def _stands_alone(self, proposal: ProposedCommand) -> bool:
        """With recordings at hand and no result, a question about the data is a request to analyse them."""
        is_at_hand, entry = self.has_recordings and not self.has_result, self.own.entries[0]
        is_of_the_data = entry.decision in FEASIBLE and not self.own.is_unsure and bool(entry.workflow or entry.figures)
        unused_count = word_count(proposal.unused)
        is_plain = unused_count <= proposal.stated_count
        if self.ordered + (self.intents["query"] if is_at_hand else 0) >= LIKELY:
            if proposal.stated_count:
                return is_at_hand or unused_count <= 3 * proposal.stated_count + 2
            return is_at_hand and (is_plain or is_of_the_data)
        if is_at_hand and is_of_the_data and (self.runs_at_once or entry.id == entry.workflow):
            return self.runs_at_once or (is_plain and not proposal.is_guessed)
        is_particular = proposal.names_files or is_at_hand or bool(proposal.arguments)
        return is_particular and proposal.stated_count > 1 and is_plain and not proposal.has_placeholder
