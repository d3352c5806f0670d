"""What is said of a request's command: the command, what it lacks, and the limits that go with it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from inion.agent.decide import Interpretation
from inion.agent.draft import Draft
from inion.agent.pack import PackEntry, load_pack
from inion.plural import listed

if TYPE_CHECKING:
    from inion.agent.requests.proposal import ProposedCommand

HOW_TO_RUN = "Say yes in a conversation, or add --run, to run it."
_ENTRY_OF_COMMAND = {"record": "plain-recording", "export": "export", "live": "live"}
# From this chance on, a limit is stated even though every word of the request is in its command.
_CLEAR_LIMIT = 0.5
# These facts are for a result, and a command has none yet.
_OF_RESULTS = ("flicker", "erp_limits")


def not_used(parts: Sequence[str]) -> str:
    return f"Not used: {listed([f'“{part}”' for part in parts])}."


def _limit(proposal: ProposedCommand, own: Interpretation | None, name: str) -> list[PackEntry]:
    """The conditional entry that the request is about, if its command is the one that delivers that."""
    entries = [entry for entry in (own.entries if own else ()) if entry.decision == "conditional"]
    entries = [entry for entry in entries if proposal.unused or (own and own.chances.get(entry, 1) >= _CLEAR_LIMIT)]
    fitting = (name, None, "quality", "psd")
    return [entry for entry in entries if load_pack().nearest_working(entry).workflow in fitting][:1]


def offer(proposal: ProposedCommand, own: Interpretation | None) -> tuple[Draft, list[str], list[str]]:
    """The draft without its opening, the lines on the command, and the facts that go with one that is not run."""
    pack = load_pack()
    name = proposal.plan.workflow_name if proposal.plan else _ENTRY_OF_COMMAND.get(proposal.verb, "settings")
    limit = _limit(proposal, own, name)
    entries = [*limit, pack.entries[name]]
    lines = [f"The command is: `{proposal.command}`"] if proposal.command else ["I cannot make a command of that."]
    lines += [not_used(proposal.unused)] if proposal.unused else []
    lines += [*proposal.notes, *filter(None, [proposal.obstacle])]
    lines += ["Put your own names in place of the words in capitals."] if proposal.has_placeholder else []
    body = [entry.say for entry in limit]
    draft = Draft(
        entries[0].decision, entries, body, proposal.command, command=proposal.command, unused=proposal.unused
    )
    return draft, lines, [pack.facts[fact] for fact in entries[-1].facts if fact not in _OF_RESULTS]
