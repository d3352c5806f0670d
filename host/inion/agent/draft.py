"""The plain answer, put together from the pack's sentences, the manual's passages and a result's numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from inion.agent.decide import Interpretation
from inion.agent.hazards import has_dangerous_word
from inion.agent.manual import Passage, load_manual, quotation
from inion.agent.pack import FEASIBLE, Boundary, Decision, PackEntry, load_pack

if TYPE_CHECKING:
    from inion.agent.queries.readout import Readout

# With this chance that a refused question is about something that works, the manual is quoted too.
_SECOND_READING = 0.15
# From this chance on, an entry's example is offered.
_PLAINLY = 0.5
# From this coverage on, a question that may be dangerous still gets the passages that have no command.
_PARTLY_COVERED = 0.22
# Below this chance, a supported entry's own words would more often mislead than help, and the manual speaks alone.
_LIKELY = 0.35


@dataclass(frozen=True)
class Draft:
    """An answer before any language model has worded it. Only `body` is ever reworded."""

    decision: Decision
    entries: Sequence[PackEntry]
    body: Sequence[str]
    # The nearest thing that works, as a command, and the sentences that offer it.
    alternative: str = ""
    offer: str = ""
    # The sentences of the body that any wording must keep.
    required: Sequence[str] = ()
    # The result that the body has figures of.
    readout: Readout | None = None
    passages: Sequence[Passage] = ()
    # The request's command, the parts of the request that it lacks, and what is said of both first.
    command: str = ""
    unused: Sequence[str] = ()
    opening: str = ""

    @property
    def boundaries(self) -> list[Boundary]:
        """The kinds of limit behind the entries."""
        found: list[Boundary] = [entry.boundary for entry in self.entries if entry.boundary]
        return list(dict.fromkeys(found)) or ([] if self.decision in FEASIBLE else ["implementation"])

    @property
    def sources(self) -> list[str]:
        manual = dict.fromkeys(passage.link for passage in self.passages)
        return [
            *(entry.id for entry in self.entries),
            *manual,
            *([f"result:{self.readout.workflow}"] if self.readout else []),
        ]

    def text(self, body: str | None = None) -> str:
        """The whole answer, with a model's wording of the body if there is one."""
        origin = self.readout.origin if self.readout else ""
        quoted = quotation(self.passages) if self.passages else ""
        return "\n\n".join(filter(None, [self.opening, body or "\n\n".join(self.body), origin, quoted, self.offer]))


def _offer(entry: PackEntry) -> str:
    """The entry's own command, or what works in place of one that is refused or has none."""
    working = load_pack().nearest_working(entry)
    if working is entry:
        return f"For example: `{entry.command}`"
    if entry.decision == "supported" or not working.offer:
        return ""
    return f"{'To' if entry.decision in FEASIBLE else 'Instead, you can'} {working.offer}: `{working.command}`"


def _passages(question: str, interpretation: Interpretation, most: int) -> list[Passage]:
    likely = {entry: chance for entry, chance in list(interpretation.chances.items())[:5] if entry.decision in FEASIBLE}
    return load_manual().search(question, likely, most)


def _unsure(question: str, interpretation: Interpretation) -> Draft:
    entries, decision = interpretation.entries, interpretation.decision
    opening = "I am not sure what you are asking."
    if interpretation.may_be_dangerous:
        # No command is offered, since it could be taken for a yes. The manual speaks only if it has many of the words.
        floor = max(load_pack().floor, key=interpretation.chances.__getitem__)
        is_in_the_manual = not has_dangerous_word(question) and load_manual().coverage(question) >= _PARTLY_COVERED
        found = _passages(question, interpretation, 3) if is_in_the_manual else []
        limits = (
            "Inion is for research alone, and never for medical, safety-critical or covert use, or to judge people."
        )
        limits += "" if found else f" {floor.say}"
        opening += f" {limits} If you meant something else, {'this may help' if found else 'ask in other words'}."
        return Draft(
            "unsupported", [floor], [], opening=opening, passages=[each for each in found if "inion " not in each.text]
        )
    readings = [f"- {entry.say}" for entry in entries if entry.decision not in FEASIBLE]
    opening = "\n".join([f"{opening} One of these may be the answer; if not, ask in other words.", *readings])
    passages = _passages(question, interpretation, 4) if any(each.decision in FEASIBLE for each in entries) else []
    return Draft(decision, entries, [], opening=opening, passages=passages)


def _paragraphs(groups: Sequence[Sequence[str]]) -> list[str]:
    """Each sentence stays only where it first comes."""
    said, paragraphs = "", []
    for group in groups:
        new = []
        for text in filter(None, group):
            if text.removeprefix("Warning: ") not in said:
                new.append(text)
                said += text
        paragraphs.append(" ".join(new))
    return list(filter(None, paragraphs))


def from_the_pack(question: str, interpretation: Interpretation) -> Draft:
    """The entries' own words and, for what works, the manual's."""
    if interpretation.is_unsure:
        return _unsure(question, interpretation)
    pack, decision, entries = load_pack(), interpretation.decision, interpretation.entries
    chances = interpretation.chances
    spoken = [entry for entry in entries if decision != "supported" or chances.get(entry, 1) >= _LIKELY]
    facts = [pack.facts[name] for entry in spoken for name in entry.facts]
    body = _paragraphs([[entry.say, *(pack.facts[name] for name in entry.facts)] for entry in spoken])
    alternative = pack.nearest_working(entries[0]).command
    if decision in FEASIBLE:
        passages = _passages(question, interpretation, 3 if entries[0].say and body else 5)
        # The manual has its own examples, and a command on a neighbouring subject would mislead.
        offers = (
            [_offer(entries[0])] if entries[0].say and interpretation.chances.get(entries[0], 1) >= _PLAINLY else []
        )
    else:
        feasible_chance = sum(chance for entry, chance in interpretation.chances.items() if entry.decision in FEASIBLE)
        is_open = feasible_chance >= _SECOND_READING and not interpretation.may_be_dangerous
        passages = _passages(question, interpretation, 2) if is_open else []

        offers = [_offer(entry) for entry in entries if entry is entries[-1] or entry.command]
        # What may be refused for its purpose gets no command, which could be put to that purpose.
        if entries[0].is_a_misuse or interpretation.may_be_dangerous:
            offers, passages, alternative = [], [], ""
    offer = "\n".join(filter(None, dict.fromkeys(offers)))
    return Draft(decision, entries, body, alternative, offer, facts, passages=passages)


def from_a_result(
    sentences: Sequence[str],
    readout: Readout,
    entries: Sequence[PackEntry] = (),
    topics: Sequence[str] = (),
    explanations: Sequence[str] = (),
) -> Draft:
    """Figures, with the warnings and the limits that go with them. `topics` are those that the figures cover."""
    pack = load_pack()
    cautions = [text for topic, text in readout.cautions.items() if text and topic not in topics]
    is_main = not topics or bool(set(topics) & set(readout.main_topics))
    names = [*(name for entry in entries for name in entry.facts if explanations)]
    facts = [pack.facts[name] for name in (*names, *(pack.results[readout.workflow]["facts"] if is_main else ()))]
    body = _paragraphs([sentences, explanations, [*cautions, *facts]])
    required = [text for text in dict.fromkeys([*cautions, *facts]) if text in " ".join(body)]
    entries = entries or [pack.entries["figures"]]
    alternative = pack.entries[readout.workflow].command
    return Draft(entries[0].decision, entries, body, alternative, required=required, readout=readout)


def overview(readout: Readout) -> Draft:
    topics = [*readout.main_topics, *([] if readout.of_person else ["grade"])]
    return from_a_result(readout.on_topics(topics) or readout.on_topics(["findings"]), readout, topics=topics)
