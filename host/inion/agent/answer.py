"""`inion.ask`: the decision comes from the pack, the numbers from the engine, and at most the wording from a model."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from inion.agent import encoder
from inion.agent.consult import Exchange, pick, word
from inion.agent.decide import Interpretation, interpret
from inion.agent.draft import Draft, draft_answer
from inion.agent.model import LanguageModel, ModelError, Request, configured_model
from inion.agent.pack import FEASIBLE, Boundary, Decision, load_pack
from inion.agent.prompts import picking_request, wording_request
from inion.agent.summary import Masks
from inion.errors import InionError

if TYPE_CHECKING:
    from inion.agent.readout import Readout
    from inion.analysis.plan import RecordingSource
    from inion.results.model import Result

    ResultSource = str | os.PathLike[str] | Result | None
    Recordings = RecordingSource | Sequence[RecordingSource] | None


@dataclass(frozen=True)
class Answer:
    """What `inion.ask` gives. It prints as its text, which is `answer`."""

    decision: Decision
    boundaries: list[Boundary]
    answer: str
    # The nearest thing that works, as a command.
    alternative: str
    # The ids of the pack's entries, and "result:WORKFLOW" when a result's numbers were used.
    sources: list[str]
    context_hash: str

    def __str__(self) -> str:
        return self.answer


def ask(question: str, *, result: ResultSource = None, recording: Recordings = None) -> Answer:
    """Say whether Inion can do something and how, or what a result shows.

    Parameters
    ----------
    question
        Up to 2,000 characters. The answer is in English.
    result
        A result, or the folder of a result or a study, whose figures the answer then gives.
    recording
        A path or an `inion.Recording`, or several of one person's. A feasible request runs its workflow on them, and
        writes nothing.

    Examples
    --------
    >>> print(inion.ask("How do I mark O1 as bad?"))
    >>> inion.ask("Why is my plot blank?", result="demo/report").decision
    """
    try:
        model, notice = configured_model(), ""
    except ModelError as error:
        model, notice = None, f"No language model was used: {error}."
    return respond(question, result, recording, model, notice)[0]


def respond(
    question: str,
    result: ResultSource = None,
    recording: Recordings = None,
    model: LanguageModel | None = None,
    notice: str = "",
    *,
    masked: bool = False,
) -> tuple[Answer, list[Exchange]]:
    """`ask` with this model or none, and its exchanges. A `masked` answer holds none of the recording's own texts."""
    readout = _given(result, recording)
    interpretation, exchanges, body = _interpret(question, readout), [], None
    if model:
        interpretation, picking = pick(model, question, interpretation, _masks(readout))
        exchanges.append(picking)
    draft, masks = _draft(question, interpretation, readout, recording)
    if model and exchanges[0].status != "failed" and not interpretation.is_unsure:
        body, wording = word(model, question, draft, masks)
        exchanges.append(wording)
    if exchanges and not (interpretation.is_unsure and exchanges[-1].status == "accepted"):
        notice = exchanges[-1].notice()
    sources = [entry.id for entry in draft.entries] + ([f"result:{draft.readout.workflow}"] if draft.readout else [])
    text = masks.hide(draft.text(body, names_result=False)) if masked else draft.text(body)
    text += f"\n\n{notice}" if notice else ""
    return Answer(draft.decision, draft.boundaries, text, draft.command, sources, load_pack().hash), exchanges


def requests_for(question: str, result: ResultSource = None, recording: Recordings = None) -> dict[str, Request]:
    """What would be sent to a model that picked as the classifier does. Nothing is sent."""
    model, readout = configured_model(), _given(result, recording)
    name, interpretation = model.name if model else "(none configured)", _interpret(question, readout)
    return {
        "planning": picking_request(name, question, _masks(readout)),
        "wording": wording_request(name, question, *_draft(question, interpretation, readout, recording)),
    }


def _interpret(question: str, readout: Readout | None) -> Interpretation:
    return interpret(question, encoder.fetched(), readout.weights(question) if readout else None)


def _masks(readout: Readout | None) -> Masks:
    return readout.masks if readout else Masks()


def _given(result: ResultSource, recording: Recordings) -> Readout | None:
    if result is not None and recording is not None:
        raise InionError("Give a result or a recording, not both.")
    for source in recording if isinstance(recording, list | tuple) else [recording]:
        # A refusal runs nothing, and would hide a mistyped path until the next question.
        if isinstance(source, str | os.PathLike) and not os.path.isfile(source):
            raise InionError(f"{source}: there is no such recording.", "cannot_read")
    if result is None:
        return None
    from inion.agent.readout import result_readout, stored_readout

    return stored_readout(result) if isinstance(result, str | os.PathLike) else result_readout(result)


def _draft(
    question: str, interpretation: Interpretation, readout: Readout | None, recording: Recordings
) -> tuple[Draft, Masks]:
    note = ""
    if recording is not None and interpretation.decision in FEASIBLE and not interpretation.is_unsure:
        readout, note = _run(interpretation, recording)
    return draft_answer(question, interpretation, readout, note), _masks(readout)


def _run(interpretation: Interpretation, recording: Recordings) -> tuple[Readout | None, str]:
    """The result of the workflow that the entries ask for, or why none was run."""
    from inion.agent.readout import result_readout
    from inion.run import analyze
    from inion.workflows.workflow import all_workflows

    pack, entries = load_pack(), interpretation.entries
    if not entries[0].figures and not entries[0].workflow and entries[0].command.startswith("inion analyze"):
        return None, "Nothing was run: give the option to `inion analyze`, so that no value is misread."
    asked = {entry.workflow or pack.nearest_working(entry).workflow for entry in entries}
    # Every workflow reports quality, and the registry goes from the plainest to the most particular.
    workflows = [each for each in all_workflows() if each.name in asked]
    if not workflows or recording is None:
        return None, "That needs no workflow, so the recording was not analysed."
    count = len(recording) if isinstance(recording, list | tuple) else 1
    able = [each for each in workflows if each.pools or len(each.roles) == count]
    if able or not isinstance(recording, list | tuple) or count == 1:
        return result_readout(analyze(recording, (able or workflows)[-1].name)), ""
    # A workflow of one recording is run on each.
    name = workflows[-1].name
    first, *others = (result_readout(analyze(each, name)) for each in recording)
    return first.beside(others), ""
