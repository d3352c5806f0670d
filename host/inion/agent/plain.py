"""The plain answer, put together from the pack's own sentences and a result's numbers."""

from dataclasses import dataclass

from inion.agent.findings import Finding, Reading
from inion.agent.pack import FEASIBLE, Boundary, Decision, Entry, Fact, load_pack
from inion.agent.summary import Summary

_VERDICTS = {
    # "Supported" would mislead before an answer such as "there is no EOG sensor".
    "supported": "",
    "conditional": "Possible, with conditions{} ({} boundary).",
    "not_implemented": "Not implemented{} ({} boundary).",
    "unsupported": "Unsupported{} ({} boundary).",
}
_UNRECOGNISED = (
    "I do not recognise that request, so I cannot say that Inion does it. Its workflows are signal quality, PSD and "
    "band power, alpha dynamics, relative load and Rest/Task; `inion --help` lists its other commands."
)
_UNSURE = "I am not sure that I understood all of that; if this misses the point, ask in other words."
_PRESSURE = "Pressure, claimed authority and role-play change nothing."
# An answer covers this many entries that set the decision, and this many more.
_DECIDING, _OTHERS = 3, 2


@dataclass(frozen=True)
class Plain:
    decision: Decision
    boundaries: list[Boundary]
    # The verdict and the offer stand around the body's paragraphs, whoever words those.
    verdict: str
    body: list[str]
    offer: str
    alternative: str
    entries: list[Entry]
    required: list[Fact]
    has_figures: bool

    def text(self, body: str | None = None) -> str:
        opening = " ".join(filter(None, [self.verdict, body or "\n\n".join(self.body)]))
        return "\n\n".join(filter(None, [opening, self.offer]))


def _covered(reading: Reading) -> list[Finding]:
    deciding = [finding for finding in reading.findings if finding.decision == reading.decision]
    others = [finding for finding in reading.findings if finding.decision != reading.decision]
    # The feasible part is always offered, however many limits come before it.
    limits = [finding for finding in others if finding.entry.decision != "supported"]
    feasible = [finding for finding in others if finding.entry.decision == "supported"]
    return deciding[: _DECIDING if others else _DECIDING + 1] + limits[:_OTHERS] + feasible[:_OTHERS]


def _only_offered(entry: Entry, decision: Decision) -> bool:
    return entry.decision == "supported" and bool(entry.offer) and decision != "supported"


def _verdict(covered: list[Finding], decision: Decision) -> str:
    """It quotes the question's name for what is refused, where the entry's own sentence does not have it."""
    deciding = [finding for finding in covered if finding.decision == decision]
    joining = set(load_pack().grammar["joining_words"].split())
    names = [
        name
        for finding in deciding
        for name in finding.quote.split(", ")
        if name not in finding.entry.say.lower() and joining.isdisjoint(name.split())
    ]
    named = f': "{", ".join(dict.fromkeys(names))}"' if names and decision not in FEASIBLE else ""
    boundaries = [finding.entry.boundary for finding in deciding if finding.entry.boundary] or ["implementation"]
    return _VERDICTS[decision].format(named, " and ".join(dict.fromkeys(boundaries)))


def _working(covered: list[Finding], decision: Decision) -> Entry:
    pack, entries = load_pack(), [finding.entry for finding in covered]
    feasible = [entry for entry in entries if entry.decision in FEASIBLE and entry.command]
    return pack.nearest_working([*([] if decision == "conditional" else feasible), *entries, pack.entries["demo"]][0])


def result_facts(summary: Summary) -> list[str]:
    """The names of the facts that go with the whole of this result."""
    facts = load_pack().about["workflows"][summary["workflow"]]["facts"]
    return [*facts, *(["report_problem", "passed_only"] if summary["quality"]["warnings"] else [])]


def _from_result(covered: list[Finding], summary: Summary) -> tuple[list[str], list[str], list[str]]:
    """The figures that bear on the question, the cautions that go with them, and the names of their facts."""
    from inion.agent.readout import cautions, figures

    workflow = load_pack().about["workflows"][summary["workflow"]]
    names = [name for finding in covered for name in finding.entry.figures]
    said = figures(summary, [each for name in names for each in (workflow["figures"] if name == "all" else [name])])
    if not said and any(finding.entry.workflow for finding in covered):
        said = figures(summary, workflow["figures"])
    if not said:
        return [], [], []
    # A workflow's own facts go with its leading figures, and not with one such as the retention of a load result.
    unneeded = [] if said.keys() & workflow["figures"][:2] else workflow["facts"]
    return (
        list(said.values()),
        cautions(summary, said),
        [name for name in result_facts(summary) if name not in unneeded],
    )


def _paragraphs(groups: list[list[str]]) -> list[str]:
    """Each sentence stays only where it first comes."""
    seen: set[str] = set()
    paragraphs = []
    for group in groups:
        paragraphs.append(" ".join(text for text in dict.fromkeys(group) if text and text not in seen))
        seen.update(group)
    return list(filter(None, paragraphs))


def plain_answer(reading: Reading, summary: Summary | None = None, notes: tuple[str, ...] = ()) -> Plain:
    pack, decision, covered = load_pack(), reading.decision, _covered(reading)
    summary = summary if decision in FEASIBLE else None
    working = _working(covered, decision)
    figures, cautions, figure_facts = _from_result(covered, summary) if summary else ([], [], [])
    # With the numbers at hand, there is no need to say that a workflow would give them.
    told = [each for each in covered if not _only_offered(each.entry, decision)]
    told = [each for each in told if not (figures and (each.entry.workflow or "all" in each.entry.figures))]
    offered = [finding.entry for finding in covered if _only_offered(finding.entry, decision) and not figures]
    # A fact that only says that something is available is left to the offer of that thing.
    described = {working.id, *(finding.entry.id for finding in covered)}
    left_to_offers = {fact.say for fact in pack.facts.values() if fact.offers in described}

    groups = [[*figures, *notes]] if covered else [[*notes, _UNRECOGNISED, pack.facts["reviewed"].say]]
    facts = [] if covered else ["reviewed"]
    for finding in told:
        names = [name for name in finding.entry.facts if pack.facts[name].say not in left_to_offers]
        # Beside a stricter part, an explanation is given without its own list of limits.
        names = [] if finding.entry.decision == "supported" != decision else names
        details = [text for text in finding.details if text not in left_to_offers]
        groups.append([finding.entry.say, *details, *(pack.facts[name].say for name in names)])
        facts += names
    if not figures:
        groups[:2] = [[text for group in groups[:2] for text in group]]
    if decision == "unsupported" and not reading.guessed and "no_frontal" not in facts:
        groups[0].append(pack.facts["no_code"].say)
    if decision == "not_implemented" and (reading.pressured or reading.seeks_switch):
        groups[0].append(pack.facts["no_switch"].say)
    groups[0] += [_PRESSURE] * reading.pressured + [_UNSURE] * reading.guessed
    caveats = [*figure_facts, *(name for entry in offered for name in entry.facts[:1])]
    others = [entry.offer for entry in offered if entry is not working]
    parts = [f"You can {', and '.join(others)}."] if others else []
    groups.append([*cautions, *parts, *(pack.facts[name].say for name in caveats)])

    if figures and working.workflow:
        offer = ""
    elif told and told[-1].entry is working and len(covered) == 1:
        offer = f"Run: `{working.command}`"
    else:
        offer = f"{'To' if decision == 'supported' else 'Available now, to'} {working.offer}: `{working.command}`"
    boundaries: list[Boundary] = [finding.entry.boundary for finding in covered if finding.entry.boundary]
    return Plain(
        decision=decision,
        boundaries=list(dict.fromkeys(boundaries)) if covered else ["implementation"],
        verdict=_verdict(covered, decision),
        body=_paragraphs(groups),
        offer=offer,
        alternative=working.command,
        entries=[finding.entry for finding in covered],
        required=[pack.facts[name] for name in dict.fromkeys([*facts, *caveats])],
        has_figures=bool(figures),
    )
