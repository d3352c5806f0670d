"""One question after another. Each is judged by the classifier, and then goes to whatever can answer it.

    question -> the guard -> a plan or a command, which may be run   (requests/)
                          -> the figures of the last result          (reading.py, queries/)
                          -> the pack's words and the manual's       (draft.py)

A refusal of the floor always stands. Any other gives way only if every word went into a plan or a query, since the
question can then be about nothing else.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from inion.agent import encoder
from inion.agent.decide import Interpretation, interpret
from inion.agent.draft import Draft, from_the_pack, overview
from inion.agent.manual import WELL_COVERED, load_manual
from inion.agent.pack import FEASIBLE, PackEntry, load_pack
from inion.agent.reading import Reading, read_result
from inion.agent.summary import SITE
from inion.plural import listed

if TYPE_CHECKING:
    from inion.agent.queries.query import Query
    from inion.agent.queries.readout import Readout
    from inion.agent.requests.form import Choice
    from inion.agent.requests.holdings import Holdings
    from inion.agent.requests.proposal import Proposal
    from inion.analysis.plan import Plan

_YES = re.compile(r"(?i)(?:(?:y|yes|yeah|yep|ok|okay|sure|please|go|go ahead|(?:do|run) (?:it|that)|now|then)\b\W*)+")
_NO = re.compile(r"(?i)(?:(?:n|no|nope|cancel|thanks|never mind)\b\W*)+")
_HOW_TO = re.compile(
    r"(?i)\bhow (?:do|can|would|should) (?:i|we|you)\b|\bhow to\b|\b(?:which|what) (?:flag|command|option)\b"
    r"|\bis there a way\b|\bis it possible\b|^can (?:i|we|it|inion)\b|^does (?:it|inion)\b"
)
_TROUBLE = re.compile(r"(?i)\bwhy\b|\b(?:errors?|fails?|failed|refus\w+|says|won't|can't|doesn't|wrong)\b|\bmean\?")
_ASKING = re.compile(r"(?i)^(?:(?:and|so|ok|but),? )?(?:who\w*|wh(?:at|ich|en|ere|y)|how|is|was|were|did|does|are)\b")
_ORDERING = re.compile(
    r"(?i)\b(?:again|re-?do|re-?run|run|analy[sz]e|use|instead|without|exclude|only|export|record)\b"
)
# A question with none of these is no request, and is answered without loading the analysis.
_CONCRETE = re.compile(
    rf"(?i)\d|\b(?:{SITE}|erp|psd|tfr|ssvep|cvep|workflow|export|convert|record|seconds?|minutes?|hours?|baseline)\b"
)
# A refusal for want of a site is about the headset, and counts for this much beside recordings that are at hand.
_ONLY_OF_THE_HEADSET = 0.02
# From this chance on, the unused words of a request are refused by themselves.
_CLEAR_REFUSAL = 0.7
# For a question in the manual's own words, the entries that the manual answers are so much likelier.
_COVERED_ODDS = 4.0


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
        run: Callable[[Proposal], Readout | str] | None = None,
        runs_at_once: bool = False,
        opens_files: bool = True,
    ) -> None:
        self.holdings, self.readout, self.plan = holdings, readout, plan
        self._run, self._runs_at_once, self._opens_files = run, runs_at_once, opens_files
        # The plan that gave `readout`, which `plan` may have moved on from.
        self._plan_of_result = plan
        self._query: Query | None = None
        # What a yes would run, and the question that it is to answer.
        self._pending: tuple[Proposal, str] | None = None

    def interpret(self, question: str) -> Interpretation:
        weights: dict[PackEntry, float] = self.readout.weights() if self.readout else {}
        if self.readout or self.holdings:
            weights |= {entry: _ONLY_OF_THE_HEADSET for entry in load_pack().entries.values() if entry.lacks_site}
        if load_manual().coverage(question) >= WELL_COVERED:
            weights |= {
                entry: weights.get(entry, 1) * _COVERED_ODDS for entry in load_pack().entries.values() if entry.topic
            }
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

    def propose(self, question: str, own: Interpretation, further: Sequence[Choice] = ()) -> Proposal | None:
        """The question as a request, if it may be one. Nothing is run or remembered."""
        if not (self.holdings or self.plan or _CONCRETE.search(question)):
            return None
        from inion.agent.requests import transfer
        from inion.agent.requests.analysis import propose_analysis
        from inion.agent.requests.holdings import Holdings

        holdings = self.holdings or Holdings()
        if re.search(transfer.RECORDING, question, re.IGNORECASE):
            return transfer.propose_recording(question, holdings)
        workflows = (entry.workflow or load_pack().nearest_working(entry).workflow for entry in own.entries)
        fallback = next(filter(None, workflows), "") if own.decision in FEASIBLE and not own.entries[0].topic else ""
        analysis = propose_analysis(question, holdings, self.plan, fallback, further, self._opens_files)
        if re.search(transfer.EXPORTING, question, re.IGNORECASE):
            export = transfer.propose_export(question, holdings)
            return export if len(export.unused) <= len(analysis.unused) else analysis
        return analysis

    def draft(self, question: str, own: Interpretation, proposal: Proposal | None) -> Draft:
        is_dangerous = own.floor is not None
        is_how_to = bool(_HOW_TO.search(question))
        reading = None
        if self.readout and not is_how_to:
            reading = read_result(question, own, self.readout, self._query)
        if proposal and not self._is_a_request(question, own, proposal, reading):
            proposal = None
        if proposal and proposal.unused and not is_dangerous:
            # What a plan could not hold may be something that Inion refuses, as in "..., and run ICA first".
            of_the_rest = self.interpret(", ".join(proposal.unused))
            if of_the_rest.decision not in FEASIBLE and of_the_rest.chances[of_the_rest.entries[0]] >= _CLEAR_REFUSAL:
                own, is_dangerous = of_the_rest, of_the_rest.floor is not None
        is_whole = (
            not proposal.unused and self._is_grounded(question, proposal) if proposal else reading and reading.is_whole
        )
        is_refused = own.decision not in FEASIBLE and not own.is_unsure
        if (is_dangerous and not (is_whole and reading and not proposal)) or (is_refused and not is_whole):
            refusal = from_the_pack(question, own)
            is_technical = own.decision == "not_implemented" or own.entries[0].boundary == "physical"
            if proposal and proposal.stated_count > (0 if self.holdings else 1) and is_technical and not is_dangerous:
                rest = self._offer(proposal, question, may_run=False)
                offer = f"The rest of it: {rest.opening}"
                return replace(refusal, offer=offer, command=rest.command, unused=rest.unused, alternative=rest.command)
            return replace(refusal, unused=proposal.unused if proposal else ())
        if proposal and (is_how_to or _TROUBLE.search(question)):
            offered = self._offer(proposal, question, may_run=False)
            manual = from_the_pack(question, own) if own.decision in FEASIBLE else offered
            return replace(offered, body=manual.body, passages=manual.passages, decision=manual.decision)
        if proposal:
            return self._offer(proposal, question, own)
        if reading:
            return self._from_result(reading, question)
        return from_the_pack(question, own)

    def _is_grounded(self, question: str, proposal: Proposal) -> bool:
        """With no recordings at hand, a site that the headset lacks is the classifier's to judge."""
        sites = {site.casefold() for site in re.findall(rf"(?i)\b{SITE}\b", question)}
        own_sites = {name.casefold() for name in load_pack().about["hardware"]["channels"]}
        return not proposal.has_placeholder or sites <= own_sites or proposal.stated_count > 2

    def _is_a_request(self, question: str, own: Interpretation, proposal: Proposal, reading: Reading | None) -> bool:
        unused_count = len(" ".join(proposal.unused).split())
        is_asking = bool(_ASKING.search(question))
        if reading:
            is_ordering = _ORDERING.search(question) and not is_asking
            if reading.is_whole and not is_ordering:
                # After a plan that has not been run, "and at O1?" changes that plan.
                return bool(self._pending and not self._query and proposal.stated_count and not is_asking)
            return (
                bool(proposal.stated_count)
                and not is_asking
                and (bool(is_ordering) or unused_count <= proposal.stated_count)
            )
        if _TROUBLE.search(question) or _HOW_TO.search(question):
            # Its own values make a better example than the manual's, but only if nothing else is being asked.
            has_values = (
                " --" in proposal.command.partition("--workflow")[2].partition(" --out")[0] or proposal.arguments
            )
            return bool(has_values and proposal.stated_count) and unused_count <= (
                0 if _TROUBLE.search(question) else 2
            )
        is_at_hand = bool(self.holdings or self.plan)
        if is_asking and not is_at_hand:
            return False
        if proposal.stated_count:
            return unused_count <= (1 if is_asking else 3) * proposal.stated_count + (0 if is_asking else 2)
        # "Is it clean?" states nothing, and a workflow answers it all the same.
        entry = own.entries[0]
        is_of_the_data = bool(entry.workflow or entry.figures) and own.decision in FEASIBLE and not own.is_unsure
        if self.readout:
            return not unused_count and not is_asking
        return is_at_hand and (not unused_count or (is_of_the_data and (self._runs_at_once or not is_asking)))

    def _from_result(self, reading: Reading, question: str) -> Draft:
        self._query, draft = reading.query or self._query, reading.draft
        if draft.unused:
            draft = replace(draft, offer=_not_used(draft.unused))
        if not reading.missing:
            return draft
        from inion.agent.requests.analysis import propose_change

        proposal = propose_change(self._plan_of_result, reading.missing.workflow, reading.missing.changes)
        if not proposal.command or proposal.obstacle:
            return draft
        can_run = self._run and not proposal.has_placeholder
        self._pending = (proposal, question) if can_run else None
        offer = f"This computes it: `{proposal.command}`" + (_HOW_TO_RUN if can_run else "")
        return replace(
            draft, offer=f"{draft.offer}\n{offer}".strip(), command=proposal.command, alternative=proposal.command
        )

    def _offer(
        self,
        proposal: Proposal,
        question: str,
        own: Interpretation | None = None,
        *,
        may_run: bool = True,
        is_agreed: bool = False,
    ) -> Draft:
        """The command and what it lacks. It is run if that was asked for, and the answer then comes from its result."""
        pack = load_pack()
        name = (
            proposal.plan.workflow_name
            if proposal.plan
            else "plain-recording"
            if "record" in proposal.arguments[:1]
            else "export"
        )
        limited = [
            entry for entry in (own.entries if own and proposal.unused else ()) if entry.decision == "conditional"
        ]
        entries = [*limited[:1], pack.entries[name]]
        lines = [f"The command is: `{proposal.command}`"] if proposal.command else ["I cannot make a command of that."]
        lines += [_not_used(proposal.unused)] if proposal.unused else []
        lines += [*proposal.notes, *filter(None, [proposal.obstacle])]
        limits = [entry.say for entry in limited[:1]]
        draft = Draft(
            entries[0].decision, entries, limits, proposal.command, command=proposal.command, unused=proposal.unused
        )
        self.plan = proposal.plan or self.plan
        can_run = self._run and proposal.command and not proposal.obstacle and not proposal.has_placeholder
        self._pending = (proposal, question) if can_run else None
        if proposal.has_placeholder:
            lines.append("Put your own names in place of the words in capitals.")
        is_wanted = is_agreed or (may_run and self._runs_at_once)
        if not (can_run and self._run and is_wanted and (is_agreed or not proposal.may_mislead)):
            self._query = None if proposal.plan else self._query
            if can_run:
                lines.append(
                    "It was not run, since a part that was not used could change the result."
                    if is_wanted
                    else _HOW_TO_RUN.strip()
                )
            facts = [pack.facts[fact] for fact in entries[-1].facts if fact not in ("flicker", "erp_limits")]
            return replace(draft, opening="\n".join([*lines, *facts]))
        self._pending = None
        outcome = self._run(proposal)
        if isinstance(outcome, str):
            return replace(draft, opening="\n".join([*lines, outcome]))
        self.readout, self._plan_of_result = outcome, proposal.plan
        reading = read_result(question, own or self.interpret(question), outcome, self._query)
        query = reading and reading.query
        is_asked = (
            reading
            and not reading.missing
            and (_ASKING.search(question) or (query and query.kinds and not query.time_s))
        )
        found = reading.draft if reading and is_asked else overview(outcome)
        self._query = query if is_asked else None
        lines[0] = f"I ran: `{proposal.command}`"
        # A part that could have changed the result is named before any figure.
        said = {"opening" if proposal.may_mislead else "offer": "\n".join(lines)}
        return replace(draft, body=[*found.body, *limits], required=found.required, readout=outcome, **said)


_HOW_TO_RUN = "\nSay yes in a conversation, or add --run, to run it."


def _not_used(parts: Sequence[str]) -> str:
    return f"Not used: {listed([f'“{part}”' for part in parts])}."
