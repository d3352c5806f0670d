"""The two things that a language model may do: pick entries from a closed list, and word an answer."""

from dataclasses import dataclass, field

from inion.agent.check import faults
from inion.agent.findings import Question, Reading
from inion.agent.model import Model, ModelError, Request
from inion.agent.opinion import Wording, subjects
from inion.agent.pack import Entry
from inion.agent.plain import Plain
from inion.agent.prompts import chosen_entries, planning_request, wording_request
from inion.agent.summary import MAX_LIST_ITEMS, Summary


@dataclass
class Exchange:
    """One request and what became of it, for the trace. A rejected reply is not kept."""

    request: Request
    # accepted, rejected or failed
    status: str = "accepted"
    reason: str | None = None
    details: list[str] = field(default_factory=list)

    def notice(self) -> str:
        if self.status == "failed":
            return f"The language model failed ({self.details[0]}), so this is the plain answer."
        if self.status == "rejected":
            return f"The language model's answer was rejected ({self.details[0]}), so this is the plain answer."
        return "Worded by a language model, and checked against its sources."


def candidates(question: str, reading: Reading) -> list[Entry]:
    scores = subjects(Wording.of(Question(question)))
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    return list(dict.fromkeys([*(finding.entry for finding in reading.findings), *ranked]))[:MAX_LIST_ITEMS]


def _send(model: Model, request: Request) -> tuple[str | None, Exchange]:
    try:
        return model.complete(request, whole=True), Exchange(request)
    except ModelError as error:
        # A server that stopped at the token limit works, and is still worth the next request.
        status = "rejected" if error.reason == "cut_short" else "failed"
        return None, Exchange(request, status, error.reason, [str(error)])


def plan(model: Model, question: str, reading: Reading) -> tuple[Reading, Exchange]:
    offered = candidates(question, reading)
    reply, exchange = _send(model, planning_request(model.name, question, offered))
    chosen = None if reply is None else chosen_entries(reply, offered)
    if reply is not None and chosen is None:
        exchange = Exchange(exchange.request, "rejected", "check", ["it is not a choice from the list"])
    return reading.including(chosen or []), exchange


def word(model: Model, question: str, plain: Plain, summary: Summary | None) -> tuple[str | None, Exchange]:
    """The model's wording of the answer's body, if it passes the check."""
    reply, exchange = _send(model, wording_request(model.name, question, plain, summary))
    if reply is not None and (found := faults(reply, plain, summary)):
        return None, Exchange(exchange.request, "rejected", "check", found)
    return reply, exchange
