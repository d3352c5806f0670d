"""`inion.ask`: the decision comes from the pack, the numbers from the engine, and at most the wording from a model."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from inion.agent.conversation import Conversation
from inion.agent.decide import Interpretation
from inion.agent.draft import Draft
from inion.agent.llm.consult import plan, word
from inion.agent.llm.model import LanguageModel, ModelError, Request, configured_model
from inion.agent.llm.planning import grounded_choices, planning_request
from inion.agent.llm.prompts import wording_request
from inion.agent.pack import Boundary, Decision, load_pack
from inion.agent.running import run_and_write, run_in_memory, stored_plan
from inion.agent.summary import Masks
from inion.errors import InionError

if TYPE_CHECKING:
    from inion.agent.requests.holdings import Holdings
    from inion.agent.requests.proposal import ProposedCommand
    from inion.analysis.plan import RecordingSource
    from inion.results.model import Result
    from inion.study.group import GroupResult

    ResultSource = str | os.PathLike[str] | Result | GroupResult | None
    Recordings = RecordingSource | Sequence[RecordingSource] | None


@dataclass(frozen=True)
class Answer:
    """What `inion.ask` gives. It prints as its text, which is `answer`."""

    decision: Decision
    boundaries: list[Boundary]
    answer: str
    # The nearest thing that works, as a command.
    alternative: str
    # The ids of the pack's entries, the manual's sections, and "result:WORKFLOW" when a result's numbers were used.
    sources: list[str]
    context_hash: str
    # The command that was made from the request, if one was, and the parts of the question that were not used.
    command: str = ""
    unused: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return self.answer


def ask(
    question: str,
    *,
    folder: str | os.PathLike[str] | None = None,
    run: bool = False,
    result: ResultSource = None,
    recording: Recordings = None,
) -> Answer:
    """Turn a request into a command, look a figure up in a result, or say whether and how Inion does something.

    Parameters
    ----------
    question
        Up to 2,000 characters. The answer is in English.
    folder
        A folder of recordings, whose files, people, channels and markers a request may name.
    run
        Whether to run the request's command, which writes its files, and to answer from its result.
    result
        A result, or the folder of a result or a study, whose figures the answer then gives.
    recording
        A path or an `inion.Recording`, or several of one person's. A feasible request runs its workflow on them, and
        writes nothing.

    Examples
    --------
    >>> inion.ask("conditions at O1 and O2, without sub-3", folder="demo/study").command
    >>> inion.ask("Why is my plot blank?", result="demo/report").decision
    """
    return answer_in(open_conversation(folder, run, result, recording), question)


def _holdings_of(recording: Recordings) -> Holdings:
    from inion.agent.requests.holdings import Holdings
    from inion.analysis.plan import Plan

    sources = recording if isinstance(recording, list | tuple) else [recording]
    for source in sources:
        # A refusal runs nothing, and would hide a mistyped path until the next question.
        if isinstance(source, str | os.PathLike) and not os.path.isfile(source):
            raise InionError(f"{source}: there is no such recording.", "cannot_read")
    return Holdings.of_sources(Plan.of(source, "quality", {}).inputs[0].source for source in sources)


def open_conversation(
    folder: str | os.PathLike[str] | None = None,
    run: bool = False,
    result: ResultSource = None,
    recording: Recordings = None,
    jobs: int | None = 1,
) -> Conversation:
    """The arguments are those of `ask`. A study takes `jobs` processes, or with None one for each core."""
    if recording is not None:
        if result is not None or folder is not None:
            raise InionError("Give a recording, or else a result or a folder.")
        return Conversation(_holdings_of(recording), run=run_in_memory, runs_at_once=True)
    holdings = readout = earlier = None
    if result is not None:
        from inion.agent.queries.study import readout_of

        readout = readout_of(result)
        earlier = stored_plan(Path(result)) if isinstance(result, str | os.PathLike) else None
    if folder is not None or earlier:
        from inion.agent.requests.holdings import Holdings

        holdings = (
            Holdings.of_sources(earlier.paths) if folder is None and earlier else Holdings.of_folder(Path(str(folder)))
        )
    return Conversation(holdings, readout, earlier, partial(run_and_write, jobs=jobs), run)


def as_answer(draft: Draft, text: str) -> Answer:
    return Answer(
        draft.decision,
        draft.boundaries,
        text,
        draft.alternative,
        draft.sources,
        load_pack().hash,
        draft.command,
        list(draft.unused),
    )


def answer_in(conversation: Conversation, question: str) -> Answer:
    """The answer, with the help of the language model if one is configured."""
    try:
        model, notice = configured_model(), ""
    except ModelError as error:
        model, notice = None, f"No language model was used: {error}."
    return respond(conversation, question, model, notice)


def plain_draft(conversation: Conversation, question: str) -> Draft:
    if draft := conversation.reply_to_offer(question):
        return draft
    question = conversation.completed(question)
    own = conversation.interpret(question)
    return conversation.draft(question, own, conversation.propose(question, own))


def respond(conversation: Conversation, question: str, model: LanguageModel | None = None, notice: str = "") -> Answer:
    """The answer with this model, or with none."""
    draft, body = conversation.reply_to_offer(question), None
    if model and not draft:
        question = conversation.completed(question)
        draft, notice, has_failed = _planned_draft(conversation, question, model)
        if draft.body and not has_failed:
            body, wording = word(model, question, draft, _masks(conversation))
            notice = wording.notice()
    draft = draft or plain_draft(conversation, question)
    return as_answer(draft, "\n\n".join(filter(None, [draft.text(body), notice])))


def _masks(conversation: Conversation) -> Masks:
    if conversation.readout and not conversation.holdings:
        return conversation.readout.masks
    return (
        conversation.holdings.masks(also=conversation.readout and conversation.readout.masks)
        if conversation.holdings
        else Masks()
    )


def _planning(
    name: str, conversation: Conversation, question: str, own: Interpretation, proposal: ProposedCommand | None
) -> Request:
    workflow = proposal.plan.workflow_name if proposal and proposal.plan else "conditions"
    holdings, names = conversation.holdings, {}
    if holdings:
        contents = holdings.contents(holdings.recordings)
        names = {"channels": contents.channels, "markers": contents.markers, "columns": list(holdings.columns)}
    return planning_request(name, question, own, workflow, names, _masks(conversation))


def _planned_draft(conversation: Conversation, question: str, model: LanguageModel) -> tuple[Draft, str, bool]:
    """The draft from the model's entries and options, what the user is told of that, and whether the model failed."""
    own = conversation.interpret(question)
    proposal = conversation.propose(question, own)
    planned, exchange = plan(model, _planning(model.name, conversation, question, own, proposal), own)
    if not planned:
        return conversation.draft(question, own, proposal), exchange.notice(), exchange.status == "failed"
    picked = own.with_picks(planned.entries)
    if proposal and (further := grounded_choices(planned, proposal.unused, _masks(conversation))):
        filled = conversation.propose(question, picked, further)
        # The model's options are checked like any others, and one that does not fit costs it all of them.
        if filled and filled.plan and not filled.has_refusal and not filled.obstacle:
            notes = [f"A language model took “{each.words}” for {each.name} {each.value}." for each in further]
            proposal = replace(filled, notes=[*filled.notes, *notes])
    return conversation.draft(question, picked, proposal), "", False


def requests_for(conversation: Conversation, question: str) -> dict[str, Request]:
    """What would be sent to a model that picked as the classifier does. Nothing is sent."""
    model, own = configured_model(), conversation.interpret(question)
    name, proposal = model.name if model else "(none configured)", conversation.propose(question, own)
    requests = {"planning": _planning(name, conversation, question, own, proposal)}
    draft = conversation.draft(question, own, proposal)
    return requests | ({"wording": wording_request(name, question, draft, _masks(conversation))} if draft.body else {})
