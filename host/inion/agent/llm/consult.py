"""The two things that a language model may do: fill in a plan from a short list of entries, and word an answer."""

from dataclasses import dataclass, field

from inion.agent.decide import Interpretation
from inion.agent.draft import Draft
from inion.agent.llm.check import faults
from inion.agent.llm.model import LanguageModel, ModelError, Request
from inion.agent.llm.planning import ModelsPlan, read_reply
from inion.agent.llm.prompts import wording_request
from inion.agent.summary import Masks


@dataclass
class Exchange:
    """One request and what became of it, for the trace. A rejected reply is not kept."""

    request: Request
    # accepted, rejected or failed
    status: str = "accepted"
    reason: str | None = None
    details: list[str] = field(default_factory=list)

    def notice(self) -> str:
        """What the user is told of it."""
        if self.status == "failed":
            return f"The language model failed ({self.details[0]}), so this is the plain answer."
        if self.status == "rejected":
            return f"The language model's answer was rejected ({self.details[0]}), so this is the plain answer."
        return "Worded by a language model, and checked against its sources."


def _send(model: LanguageModel, request: Request) -> tuple[str | None, Exchange]:
    try:
        return model.complete(request), Exchange(request)
    except ModelError as error:
        # A server that stopped at its token limit works, and is still worth the next request.
        status = "rejected" if error.reason == "cut_short" else "failed"
        return None, Exchange(request, status, error.reason, [str(error)])


def plan(model: LanguageModel, request: Request, own: Interpretation) -> tuple[ModelsPlan | None, Exchange]:
    """The model's entries and options, if its reply fits the schema."""
    reply, exchange = _send(model, request)
    planned = None if reply is None else read_reply(reply, own)
    if reply is not None and planned is None:
        exchange = Exchange(request, "rejected", "check", ["it is not a choice from the list"])
    return planned, exchange


def word(model: LanguageModel, question: str, draft: Draft, masks: Masks) -> tuple[str | None, Exchange]:
    """The model's wording of the answer's body, if it passes the check."""
    reply, exchange = _send(model, wording_request(model.name, question, draft, masks))
    if reply is not None and (found := faults(reply, draft, masks)):
        return None, Exchange(exchange.request, "rejected", "check", found)
    return reply and masks.reveal(reply), exchange
