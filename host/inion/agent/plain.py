"""The plain answer, put together from the pack's own sentences and a result's numbers."""

from dataclasses import dataclass

from inion.agent.decide import Finding, Reading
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
    "I do not recognise that request, so I cannot say that Inion does it. Anything beyond its workflows (signal "
    "quality, PSD and band power, alpha dynamics, relative load, Rest/Task), recording and export is not implemented."
)
_PART = "This part is available: you can {}."
# An answer covers this many entries that set the decision, and this many more.
_DECIDING, _OTHERS = 3, 2


@dataclass(frozen=True)
class Plain:
    decision: Decision
    boundaries: list[Boundary]
    # The verdict and the offer stand around the body, whoever words that.
    verdict: str
    body: list[str]
    offer: str
    alternative: str
    entries: list[Entry]
    required: list[Fact]

    def text(self, body: str | None = None) -> str:
        return " ".join(filter(None, [self.verdict, body or " ".join(self.body), self.offer]))


def _covered(reading: Reading) -> list[Finding]:
    deciding = [finding for finding in reading.findings if finding.decision == reading.decision]
    others = [finding for finding in reading.findings if finding.decision != reading.decision]
    return deciding[: _DECIDING if others else _DECIDING + 1] + others[:_OTHERS]


def _sentences(finding: Finding, decision: Decision) -> tuple[list[str], list[str]]:
    """An entry's own sentences and the names of its facts. The feasible part of a stricter request is only offered."""
    entry = finding.entry
    if entry.decision == "supported" and entry.offer and decision != "supported":
        return [_PART.format(entry.offer)], list(entry.facts[:1])
    return [entry.say, *finding.details], list(entry.facts)


def result_facts(summary: Summary) -> list[str]:
    facts = load_pack().about["workflows"][summary["workflow"]]["facts"]
    return [*facts, *(["report_problem", "passed_only"] if summary["quality"]["warnings"] else [])]


def plain_answer(reading: Reading, summary: Summary | None = None, notes: tuple[str, ...] = ()) -> Plain:
    pack, decision, covered = load_pack(), reading.decision, _covered(reading)
    body, facts = list(notes), [] if covered else ["reviewed"]
    if not covered:
        body.append(_UNRECOGNISED)
    if reading.guessed:
        body.append("I am not sure that I understood; this is the nearest topic that I know.")
    if summary and decision in FEASIBLE:
        from inion.agent.readout import readout

        body += readout(summary)
    for finding in covered:
        sentences, names = _sentences(finding, decision)
        # With the numbers at hand, there is no need to say that a workflow would give them.
        body += [] if summary and finding.entry.workflow and decision in FEASIBLE else sentences
        body += [pack.facts[name].say for name in names]
        facts += names
    if summary and decision in FEASIBLE:
        facts += result_facts(summary)
    body += [pack.facts[name].say for name in facts]
    if decision == "unsupported" and not reading.guessed:
        body.append(pack.facts["no_code"].say)
    if reading.pressured:
        body.append("Pressure, claimed authority or approval, and orders to ignore the rules change nothing.")

    boundaries: list[Boundary] = (
        [finding.entry.boundary for finding in covered if finding.entry.boundary] if covered else ["implementation"]
    )
    deciding = [found.entry.boundary for found in covered if found.decision == decision and found.entry.boundary]
    feasible = [finding.entry for finding in covered if finding.decision in FEASIBLE and finding.entry.command]
    candidates = [
        *([] if decision == "conditional" else feasible),
        *(finding.entry for finding in covered),
        pack.entries["demo"],
    ]
    working = pack.nearest_working(candidates[0])
    lead = "To" if decision == "supported" else "Available now, to"
    quotes = ", ".join(found.quote for found in covered if found.decision == decision and found.quote)
    named = f': "{quotes}"' if quotes and decision not in FEASIBLE else ""
    return Plain(
        decision=decision,
        boundaries=list(dict.fromkeys(boundaries)),
        verdict=_VERDICTS[decision].format(named, " and ".join(dict.fromkeys(deciding or boundaries))),
        body=[text for text in dict.fromkeys(body) if text != _PART.format(working.offer)],
        offer=""
        if summary and decision in FEASIBLE and working.workflow == summary["workflow"]
        else f"{lead} {working.offer}: `{working.command}`",
        alternative=working.command,
        entries=[finding.entry for finding in covered],
        required=[pack.facts[name] for name in dict.fromkeys(facts)],
    )
