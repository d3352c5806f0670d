"""One question after another. Each is judged by the classifier, and then goes to whatever can answer it.

    question -> the guard -> a plan or a command, which may be run   (requests/, offer.py)
                          -> the figures of the last result          (reading.py, queries/)
                          -> the pack's words and the manual's       (draft.py)

route.py says which of the three it is.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from inion.agent import encoder
from inion.agent.classifier import ORDERS, load_classifier
from inion.agent.decide import MAX_QUESTION_CHARS, Interpretation, interpret
from inion.agent.draft import Draft, from_the_pack, overview
from inion.agent.follow_up import leans_on_the_last, may_lean_on_the_last
from inion.agent.guard import is_technical, refusal_of_request, refuses_reading
from inion.agent.hazards import without_disclaimers
from inion.agent.offer import HOW_TO_RUN, not_used, offer
from inion.agent.pack import FEASIBLE, MANUAL, PackEntry, load_pack
from inion.agent.queries.parsing import read_query
from inion.agent.reading import Reading, not_found, read_result
from inion.agent.requests.proposal import ProposedCommand
from inion.agent.route import HOW_TO, LIKELY, Situation, word_count
from inion.agent.running import stored_plan
from inion.agent.summary import SITE

if TYPE_CHECKING:
    from inion.agent.queries.query import Query
    from inion.agent.queries.readout import Readout
    from inion.agent.requests.form import Choice
    from inion.agent.requests.holdings import Holdings
    from inion.analysis.plan import Plan

_YES = re.compile(r"(?i)(?:(?:y|yes|yeah|yep|ok|okay|sure|please|go|go ahead|(?:do|run) (?:it|that)|now|then)\b\W*)+")
_NO = re.compile(r"(?i)(?:(?:n|no|nope|cancel|thanks|never mind)\b\W*)+")
# A how-to question with one of these has values of its own, which make a better example than the manual's.
_CONCRETE = re.compile(rf"(?i)\d|\w\.\w\w\w|\b{SITE}\b")
_PLAN_FILE = re.compile(r"[\w./\\-]*\banalysis\.toml\b")
# A refusal for want of a site is about the headset, and counts for this much beside recordings that are at hand.
_ONLY_OF_THE_HEADSET = 0.02
# From this chance on, a request that names no workflow gets the classifier's.
_WORKFLOW_IS_HEARD = 0.04
# From this chance on, a further question is understood without the last one.
_CLEAR_ALONE = 0.6
# These entries say nothing of what a question is about.
_OF_NO_SUBJECT = ("sequel", "figures", MANUAL, "trouble")
# From this chance on, an intent is tried.
_POSSIBLE = 0.1
# In log odds: what an unused word costs a reading, and what one gains by continuing the last command.
_UNUSED_COST, _SEQUEL_GAIN = 1.0, 5.0
_SHORT_WORDS = 7


class Conversation:
    """It remembers its last plan, result and query. `run` does a plan, and gives its readout; None forbids running.

    `runs_at_once` runs a plan without waiting for a yes. Without `opens_files`, a request may name no table of codes,
    events or edits.
    """

    def __init__(
        self,
        holdings: Holdings | None = None,
        readout: Readout | None = None,
        plan: Plan | None = None,
        run: Callable[[ProposedCommand], Readout | str] | None = None,
        runs_at_once: bool = False,
        opens_files: bool = True,
    ) -> None:
        self.holdings, self.readout = holdings, readout
        self._run, self._runs_at_once, self._opens_files = run, runs_at_once, opens_files
        # The plan that gave `readout`, and the last command, which may have moved on from that plan.
        self.plan_of_result = plan
        self._command = ProposedCommand("", plan=plan) if plan else None
        self._query: Query | None = None
        # What a yes would run, and the question that it is to answer.
        self._pending: tuple[ProposedCommand, str] | None = None
        # The last question, and what it left for the next to build on: "command", "query" or nothing.
        self._last_question, self._left = "", ""

    def completed(self, question: str) -> str:
        """The question, less what it only denies, after the last one if it needs that. It then becomes the last."""
        if (asked := without_disclaimers(question)) != question and self.interpret(question).decision in FEASIBLE:
            question = asked.strip() or question
        last = self._last_question
        whole = f"{last} {question}" if last and not self._left and self._continues(question, last) else question
        whole = whole if len(whole) <= MAX_QUESTION_CHARS else question
        self._last_question = whole[:MAX_QUESTION_CHARS]
        return whole

    def _continues(self, question: str, last: str) -> bool:
        """Whether the question needs the last one. After a misuse, any that may is taken to."""
        is_a_sequel = leans_on_the_last(question)
        if not is_a_sequel and not may_lean_on_the_last(question):
            return False
        own, earlier = self.interpret(question), self.interpret(last)
        is_clear = own.chances[own.entries[0]] >= _CLEAR_ALONE and own.entries[0].id not in _OF_NO_SUBJECT
        if is_clear and (own.floor or not is_a_sequel):
            return False
        if earlier.floor:
            return True
        if is_clear:
            return own.decision in FEASIBLE and earlier.decision in FEASIBLE
        return not self.readout and (is_a_sequel or not (self.holdings or _CONCRETE.search(question)))

    def interpret(self, question: str) -> Interpretation:
        weights: dict[PackEntry, float] = self.readout.weights() if self.readout else {}
        if self.readout or self.holdings:
            weights |= {entry: _ONLY_OF_THE_HEADSET for entry in load_pack().entries.values() if entry.lacks_site}
        return interpret(question, encoder.fetched(), weights)

    def reply_to_offer(self, question: str) -> Draft | None:
        """The answer to a bare yes or no. It is None for any other question."""
        is_yes = bool(_YES.fullmatch(question.strip()))
        if not is_yes and not _NO.fullmatch(question.strip()):
            return None
        pending, self._pending = self._pending, None
        if not is_yes or not pending:
            return Draft("supported", [], ["Nothing is waiting to be run." if is_yes else "Nothing was run."])
        return self._offer(*pending, is_agreed=True)

    def propose(self, question: str, own: Interpretation, further: Sequence[Choice] = ()) -> ProposedCommand | None:
        """The question as a request, if it may be one. Nothing is run or remembered."""
        intents = load_classifier(load_pack()).intents(question)
        is_an_order = sum(intents[verb] for verb in ORDERS) >= _POSSIBLE
        is_an_example = HOW_TO.search(question) and _CONCRETE.search(question)
        if not (self.holdings or self._command or is_an_order or is_an_example):
            return None
        if self.readout and not is_an_order and not read_query(question, self.readout, self._query).unused:
            return None
        if named := _PLAN_FILE.search(question):
            return self._propose_again(question.replace(named[0], "", 1), Path(named[0]))
        last_verb = self._command.verb if self._command and self._left == "command" else ""
        ordered = sum(intents[verb] for verb in ORDERS)
        verbs = [verb for verb in ORDERS if intents[verb] >= _POSSIBLE * ordered / 2 or verb in (last_verb, "analyze")]

        is_a_sequel = leans_on_the_last(question) or len(question.split()) <= _SHORT_WORDS
        sequel_gain = _SEQUEL_GAIN if is_a_sequel else _SEQUEL_GAIN / 2

        def odds(proposal: ProposedCommand) -> float:
            gain = sequel_gain if proposal.verb == last_verb else 0
            faults = word_count(proposal.unused) + 2 * (not proposal.command)
            return math.log(intents[proposal.verb] + 0.01) + gain - _UNUSED_COST * faults

        return max((self._propose_as(verb, question, own, further) for verb in verbs), key=odds)

    def _propose_again(self, changes: str, plan_file: Path) -> ProposedCommand | None:
        """A stored plan with some changes. If it is not here, the manual says what to do with such a file."""
        from inion.agent.requests.analysis import propose_analysis
        from inion.agent.requests.holdings import Holdings

        if not (plan := self._opens_files and plan_file.is_file() and stored_plan(plan_file)):
            return None
        last = ProposedCommand("", plan=plan)
        proposal = propose_analysis(f"again {changes}", Holdings.of_sources(plan.paths), last)
        return replace(proposal, stated_count=proposal.stated_count + 1)

    def _propose_as(self, verb: str, question: str, own: Interpretation, further: Sequence[Choice]) -> ProposedCommand:
        from inion.agent.requests.analysis import propose_analysis
        from inion.agent.requests.export import propose_export
        from inion.agent.requests.holdings import Holdings
        from inion.agent.requests.streaming import propose_live, propose_recording

        holdings = self.holdings or Holdings()
        last = self._command if self._command and self._command.verb == verb else None
        if verb == "analyze":
            return propose_analysis(question, holdings, last, _likeliest_workflow(own), further, self._opens_files)
        read = {"export": propose_export, "record": propose_recording, "live": propose_live}[verb]
        alone = read(question, holdings, None)
        is_complete = alone.stated_count > 1 and not alone.has_placeholder and not leans_on_the_last(question)
        return alone if not last or is_complete else replace(read(question, holdings, last), before=last)

    def draft(self, question: str, own: Interpretation, proposal: ProposedCommand | None) -> Draft:
        intents = load_classifier(load_pack()).intents(question)
        situation = Situation(
            question, own, intents, self._left, bool(self.holdings), bool(self.readout), self._runs_at_once
        )
        reading = read_result(question, own, self.readout, self._query) if self.readout else None
        self._left = ""
        if proposal and situation.is_a_request(proposal, reading):
            return self._from_request(question, own, proposal)
        if reading and situation.is_for_the_result(reading) and not refuses_reading(own, reading):
            return self._from_result(reading, question)
        is_explained = own.entries[0].say and not own.entries[0].command
        if self.readout and situation.is_a_query and own.decision in FEASIBLE and not is_explained:
            return not_found(self.readout)
        return from_the_pack(question, own)

    def _from_request(self, question: str, own: Interpretation, proposal: ProposedCommand) -> Draft:
        refusal = refusal_of_request(question, own, proposal, self.interpret, bool(self.holdings))
        if refusal is None and HOW_TO.search(question) and not self._runs_at_once:
            offered = self._offer(proposal, question, own, may_run=False)
            manual = from_the_pack(question, own) if own.decision in FEASIBLE else offered
            return replace(offered, body=manual.body, passages=manual.passages, decision=manual.decision)
        if refusal is None:
            return self._offer(proposal, question, own)
        refused = from_the_pack(question, refusal)
        # A workflow that was only guessed would pass for the method that was refused.
        has_a_rest = not proposal.is_guessed and proposal.stated_count > (0 if self.holdings else 1)
        if not (has_a_rest and is_technical(refusal)):
            return replace(refused, unused=proposal.unused)
        rest = self._offer(proposal, question, may_run=False)
        said = f"The rest of it: {rest.opening}"
        return replace(
            refused, offer=said, command=rest.command, unused=rest.unused, alternative=rest.command, passages=()
        )

    def _from_result(self, reading: Reading, question: str) -> Draft:
        self._query, self._left, draft = reading.query, "query", reading.draft
        if draft.unused:
            draft = replace(draft, opening=f"{not_used(draft.unused)} So this may not be what you asked.")
        if not reading.missing:
            return draft
        from inion.agent.requests.analysis import propose_change

        proposal = propose_change(self.plan_of_result, reading.missing.workflow, reading.missing.changes)
        if not proposal.command or proposal.obstacle:
            return draft
        can_run = self._run and not proposal.has_placeholder
        self._pending = (proposal, question) if can_run else None
        said = f"This computes it: `{proposal.command}`" + (f"\n{HOW_TO_RUN}" if can_run else "")
        return replace(draft, offer=said, command=proposal.command, alternative=proposal.command)

    def _offer(
        self,
        proposal: ProposedCommand,
        question: str,
        own: Interpretation | None = None,
        *,
        may_run: bool = True,
        is_agreed: bool = False,
    ) -> Draft:
        """The command and what it lacks. It is run if that was asked for, and the answer then comes from its result."""
        draft, lines, facts = offer(proposal, own)
        if proposal.command:
            self._command, self._left, self._query = proposal, "command", self._query if is_agreed else None
        can_run = self._run and proposal.command and not proposal.obstacle and not proposal.has_placeholder
        is_wanted = is_agreed or (may_run and self._runs_at_once)
        if can_run and self._run and is_wanted and (is_agreed or not proposal.may_mislead):
            self._pending = None
            return self._after_run(self._run(proposal), proposal, question, draft, lines)
        self._pending = (proposal, question) if can_run else None
        if can_run:
            held_back = "It was not run, since a part that was not used could change the result."
            lines.append(held_back if is_wanted else HOW_TO_RUN)
        return replace(draft, opening="\n".join([*lines, *facts]))

    def _after_run(
        self, outcome: Readout | str, proposal: ProposedCommand, question: str, draft: Draft, lines: list[str]
    ) -> Draft:
        if isinstance(outcome, str):
            return replace(draft, opening="\n".join([*lines, outcome]))
        self.readout, self.plan_of_result, self._left = outcome, proposal.plan, "query"
        reading = read_result(question, self.interpret(question), outcome, self._query)
        is_a_question = load_classifier(load_pack()).intents(question)["analyze"] < LIKELY
        names_a_measure = reading and reading.query.kinds and not reading.query.time_s
        is_asked = reading and not reading.missing and (is_a_question or names_a_measure)
        found = reading.draft if reading and is_asked else overview(outcome)
        self._query = reading.query if reading and is_asked else None
        is_written = proposal.out and proposal.out.exists()
        ran = f"I ran{'' if is_written else ' this, and wrote nothing'}: `{proposal.command}`"
        # A part that could have changed the result is named before any figure.
        said = {"opening" if proposal.may_mislead else "offer": "\n".join([ran, *lines[1:]])}
        return replace(draft, body=[*found.body, *draft.body], required=found.required, readout=outcome, **said)


def _likeliest_workflow(own: Interpretation) -> str:
    """The workflow that the classifier hears in a question, if it hears one."""
    chances: dict[str, float] = {}
    for entry, chance in own.chances.items():
        working = load_pack().nearest_working(entry) if entry.decision == "conditional" else entry
        if working.workflow:
            chances[working.workflow] = chances.get(working.workflow, 0) + chance
    best = max(chances, key=chances.__getitem__)
    return best if chances[best] >= _WORKFLOW_IS_HEARD else ""
