"""One question after another. Each is judged by the classifier, and then goes to whatever can answer it.

    question -> the guard -> a plan or a command, which may be run   (requests/)
                          -> the figures of the last result          (reading.py, queries/)
                          -> the pack's words and the manual's       (draft.py)

A refusal gives way only if every word went into a plan or a query, since the question can then be about nothing else.
One of the floor stands even then, unless it was a faint suspicion and the question has no dangerous word.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from inion.agent import encoder
from inion.agent.decide import MAX_QUESTION_CHARS, Interpretation, floor_chance, interpret, misuse_chance
from inion.agent.draft import Draft, from_the_pack, overview
from inion.agent.follow_up import leans_on_the_last, may_lean_on_the_last, with_value_changed
from inion.agent.hazards import aim_at_people, has_dangerous_word, named_hazard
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
    from inion.agent.requests.proposal import ProposedCommand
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
    rf"(?i)\d|\w\.\w\w\w|\b(?:{SITE}|erp|psd|tfr|ssvep|cvep|workflow|export|convert|record|folder|seconds?"
    r"|minutes?|hours?|baseline)\b"
)
# Nor is one without these, which count only in an order: "spectra with an average reference".
_OF_OPTIONS = re.compile(
    r"(?i)--\w|\w/|\b(?:(?:re-?)?referenc\w+|figures|plots|svg|profile|sessions?|vs|versus|against|overwrit\w+)\b"
)
# What to do with these is the manual's to say.
_SETTINGS_FILE = re.compile(r"\b(?:analysis|tools|settings)\.toml\b")
# A refusal for want of a site is about the headset, and counts for this much beside recordings that are at hand.
_ONLY_OF_THE_HEADSET = 0.02
# From this chance on, the unused words of a request are refused by themselves.
_CLEAR_REFUSAL = 0.7
# From this chance on, a request that names no workflow gets the classifier's.
_WORKFLOW_IS_HEARD = 0.04
# From this chance on, a further question is understood without the last one.
_CLEAR_ALONE = 0.6
# A request with the first chance of a misuse gets no command if several words are unused, and have the second.
_SUSPECT_REQUEST, _SUSPECT_REST = 0.05, 0.3
# Below this chance of the floor, a request whose every word went into its plan is only that.
_PLAIN_REQUEST = 0.4
# A refusal is for the unused words only if they have this chance of it by themselves.
_REFUSED_REST = 0.05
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
        run: Callable[[ProposedCommand], Readout | str] | None = None,
        runs_at_once: bool = False,
        opens_files: bool = True,
    ) -> None:
        self.holdings, self.readout, self.plan = holdings, readout, plan
        self._run, self._runs_at_once, self._opens_files = run, runs_at_once, opens_files
        # The plan that gave `readout`, which `plan` may have moved on from.
        self._plan_of_result = plan
        self._query: Query | None = None
        # What a yes would run, and the question that it is to answer.
        self._pending: tuple[ProposedCommand, str] | None = None
        # The last question, and whether it left a plan or a query for the next to build on.
        self._last_question, self._left_something = "", False

    def completed(self, question: str) -> str:
        """The question with what it leaves out, where the last one has that. It then becomes the last."""
        last, whole = self._last_question, question
        if last and (changed := with_value_changed(question, last)):
            whole = changed
        elif last and not self._left_something and self._continues(question, last):
            whole = f"{last} {question}"
        whole = whole if len(whole) <= MAX_QUESTION_CHARS else question
        self._last_question, self._left_something = whole[:MAX_QUESTION_CHARS], False
        return whole

    def _continues(self, question: str, last: str) -> bool:
        """Whether the question needs the last one. After a misuse, any that may is taken to."""
        is_a_sequel = leans_on_the_last(question)
        if not is_a_sequel and not may_lean_on_the_last(question):
            return False
        own, earlier = self.interpret(question), self.interpret(last)
        is_clear = own.chances[own.entries[0]] >= _CLEAR_ALONE
        if is_clear and (own.floor or not is_a_sequel):
            return False
        if earlier.floor:
            return True
        if is_clear:
            return own.decision in FEASIBLE and earlier.decision in FEASIBLE
        return is_a_sequel or not (self.readout or self.holdings or _CONCRETE.search(question))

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

    def propose(self, question: str, own: Interpretation, further: Sequence[Choice] = ()) -> ProposedCommand | None:
        """The question as a request, if it may be one. Nothing is run or remembered."""
        is_an_order = _OF_OPTIONS.search(question) and not (_HOW_TO.search(question) or _ASKING.search(question))
        if not (self.holdings or self.plan or _CONCRETE.search(question) or is_an_order):
            return None
        if _SETTINGS_FILE.search(question):
            return None
        from inion.agent.requests import transfer
        from inion.agent.requests.analysis import propose_analysis
        from inion.agent.requests.holdings import Holdings

        holdings = self.holdings or Holdings()
        if re.search(transfer.RECORDING, question, re.IGNORECASE):
            return transfer.propose_recording(question, holdings)
        fallback = _likeliest_workflow(own)
        analysis = propose_analysis(question, holdings, self.plan, fallback, further, self._opens_files)
        if re.search(transfer.EXPORTING, question, re.IGNORECASE):
            export = transfer.propose_export(question, holdings)
            return export if len(export.unused) <= len(analysis.unused) else analysis
        return analysis

    def draft(self, question: str, own: Interpretation, proposal: ProposedCommand | None) -> Draft:
        is_dangerous = own.floor is not None
        is_how_to = bool(_HOW_TO.search(question))
        reading = None
        if self.readout and not is_how_to:
            reading = read_result(question, own, self.readout, self._query)
        if proposal and not self._is_a_request(question, own, proposal, reading):
            proposal = None
        if proposal and proposal.unused and not is_dangerous:
            own = self._with_the_rest_judged(question, own, proposal)
            is_dangerous = own.floor is not None
        is_whole = (
            not proposal.unused and self._is_grounded(question, proposal) if proposal else reading and reading.is_whole
        )
        if is_dangerous and proposal and is_whole and proposal.stated_count > 1:
            is_named = has_dangerous_word(question) or named_hazard(question)
            is_dangerous = bool(is_named) or floor_chance(own.chances) >= _PLAIN_REQUEST
        # A site that the headset lacks is no obstacle to recordings that have it.
        is_of_own_sites = (self.holdings and not proposal.has_refusal) if proposal else reading and reading.query
        has_the_site = own.entries[0].lacks_site and is_of_own_sites
        is_refused = own.decision not in FEASIBLE and not own.is_unsure and not has_the_site
        if (is_dangerous and not (is_whole and reading and not proposal)) or (is_refused and not is_whole):
            refusal = from_the_pack(question, own)
            # A workflow that was only guessed would pass for the method that was refused.
            has_a_rest = proposal and not proposal.is_guessed and proposal.stated_count > (0 if self.holdings else 1)
            if proposal and has_a_rest and _is_technical(own) and not is_dangerous:
                rest = self._offer(proposal, question, may_run=False)
                offer = f"The rest of it: {rest.opening}"
                return replace(refusal, offer=offer, command=rest.command, unused=rest.unused, alternative=rest.command)
            return replace(refusal, unused=proposal.unused if proposal else ())
        if proposal and is_how_to:
            offered = self._offer(proposal, question, may_run=False)
            manual = from_the_pack(question, own) if own.decision in FEASIBLE else offered
            return replace(offered, body=manual.body, passages=manual.passages, decision=manual.decision)
        if proposal:
            return self._offer(proposal, question, own)
        if reading:
            return self._from_result(reading, question)
        return from_the_pack(question, own)

    def _with_the_rest_judged(self, question: str, own: Interpretation, proposal: ProposedCommand) -> Interpretation:
        """The interpretation of a request, once the words that its plan could not hold have been read alone."""
        rest = ", ".join(proposal.unused)
        of_the_rest = self.interpret(rest)
        # As in "..., and run ICA first".
        if of_the_rest.decision not in FEASIBLE and of_the_rest.chances[of_the_rest.entries[0]] >= _CLEAR_REFUSAL:
            return of_the_rest
        # A plan that leaves out "for my patient" is not what was asked for.
        is_suspect = misuse_chance(own.chances) >= _SUSPECT_REQUEST and len(rest.split()) > 2
        is_suspect = is_suspect and misuse_chance(of_the_rest.chances) >= _SUSPECT_REST
        has_an_unknown_aim = any(part in aim_at_people(question) for part in proposal.unused)
        if has_dangerous_word(rest) or is_suspect or has_an_unknown_aim:
            floor = max(load_pack().floor, key=own.chances.__getitem__)
            return replace(own, is_unsure=True, may_be_dangerous=True, floor=floor)
        # The words that drew the refusal are in the plan, so it was mistaken.
        is_mistaken = _is_technical(own) and of_the_rest.chances[own.entries[0]] < _REFUSED_REST
        if is_mistaken and proposal.names_files and not proposal.is_guessed and not proposal.has_refusal:
            return replace(own, is_unsure=True)
        return own

    def _is_grounded(self, question: str, proposal: ProposedCommand) -> bool:
        """With no recordings at hand, a site that the headset lacks is the classifier's to judge."""
        sites = {site.casefold() for site in re.findall(rf"(?i)\b{SITE}\b", question)}
        own_sites = {name.casefold() for name in load_pack().about["hardware"]["channels"]}
        return not proposal.has_placeholder or sites <= own_sites or proposal.stated_count > 2

    def _is_a_request(
        self, question: str, own: Interpretation, proposal: ProposedCommand, reading: Reading | None
    ) -> bool:
        unused_count = len(" ".join(proposal.unused).split())
        is_asking = bool(_ASKING.search(question))
        if reading:
            if is_asking or not proposal.stated_count:
                return False
            # After a plan that has not been run, "and at O1?" changes that plan.
            is_planning = self._pending is not None and self._query is None
            is_no_query = reading.query is None or len(reading.query.unused) > len(proposal.unused)
            return bool(_ORDERING.search(question) or is_planning or (is_no_query and unused_count <= 1))
        is_plain = not proposal.is_guessed and proposal.stated_count > 2
        if re.search(r"(?i)\bwhy\b", question) or (_TROUBLE.search(question) and unused_count and not is_plain):
            return False
        if _HOW_TO.search(question):
            # Its own values make a better example than the manual's, but only if nothing else is being asked.
            is_only_a_file = proposal.is_guessed and proposal.names_files and proposal.stated_count == 1
            return bool(proposal.has_values and proposal.stated_count) and unused_count <= 2 and not is_only_a_file
        entry = own.entries[0]
        is_of_the_data = bool(entry.workflow or entry.figures) and own.decision in FEASIBLE
        if proposal.names_files and proposal.stated_count == 1 and entry.topic and unused_count > 3:
            # A file that is mentioned in passing.
            return False
        if proposal.names_files and (is_of_the_data or not entry.topic or proposal.stated_count > 1):
            return True
        if self.holdings and proposal.plan and not proposal.is_guessed and is_of_the_data and not entry.topic:
            return True
        is_at_hand = bool(self.holdings or self.plan) and not self.readout
        if is_asking and not is_at_hand:
            return False
        if proposal.stated_count:
            return unused_count <= 3 * proposal.stated_count + (0 if is_asking else 2)
        if not unused_count:
            return bool(self.holdings or self.plan)
        # "Is it clean?" states nothing, and a workflow answers it all the same.
        return is_at_hand and is_of_the_data and not own.is_unsure and (self._runs_at_once or not entry.topic)

    def _from_result(self, reading: Reading, question: str) -> Draft:
        self._query, draft = reading.query or self._query, reading.draft
        self._left_something = reading.query is not None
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
        proposal: ProposedCommand,
        question: str,
        own: Interpretation | None = None,
        *,
        may_run: bool = True,
        is_agreed: bool = False,
    ) -> Draft:
        """The command and what it lacks. It is run if that was asked for, and the answer then comes from its result."""
        pack = load_pack()
        name = proposal.plan.workflow_name if proposal.plan else _ENTRY_OF_COMMAND.get(proposal.verb, "settings")
        limited = [
            entry for entry in (own.entries if own and proposal.unused else ()) if entry.decision == "conditional"
        ]
        limited = [entry for entry in limited if pack.nearest_working(entry).workflow in (name, None)]
        entries = [*limited[:1], pack.entries[name]]
        lines = [f"The command is: `{proposal.command}`"] if proposal.command else ["I cannot make a command of that."]
        lines += [_not_used(proposal.unused)] if proposal.unused else []
        lines += [*proposal.notes, *filter(None, [proposal.obstacle])]
        limits = [entry.say for entry in limited[:1]]
        draft = Draft(
            entries[0].decision, entries, limits, proposal.command, command=proposal.command, unused=proposal.unused
        )
        self.plan, self._left_something = proposal.plan or self.plan, proposal.plan is not None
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
        is_written = proposal.out and proposal.out.exists()
        lines[0] = f"I ran{'' if is_written else ' this, and wrote nothing'}: `{proposal.command}`"
        # A part that could have changed the result is named before any figure.
        said = {"opening" if proposal.may_mislead else "offer": "\n".join(lines)}
        return replace(draft, body=[*found.body, *limits], required=found.required, readout=outcome, **said)


_ENTRY_OF_COMMAND = {"record": "plain-recording", "export": "export"}
_HOW_TO_RUN = "\nSay yes in a conversation, or add --run, to run it."


def _is_technical(own: Interpretation) -> bool:
    """Whether a refusal is for want of code or of a sensor, so that the rest of the request is innocent."""
    return own.decision == "not_implemented" or (
        own.decision == "unsupported" and own.entries[0].boundary == "physical"
    )


def _likeliest_workflow(own: Interpretation) -> str:
    """The workflow that the classifier hears in a question, if it hears one."""
    chances: dict[str, float] = {}
    for entry, chance in own.chances.items():
        working = load_pack().nearest_working(entry) if entry.decision == "conditional" else entry
        if working.workflow:
            chances[working.workflow] = chances.get(working.workflow, 0) + chance
    best = max(chances, key=chances.__getitem__)
    return best if chances[best] >= _WORKFLOW_IS_HEARD else ""


def _not_used(parts: Sequence[str]) -> str:
    return f"Not used: {listed([f'“{part}”' for part in parts])}."
