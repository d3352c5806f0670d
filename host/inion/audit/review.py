"""The part of the audit's report that a reviewer reads first: whether the logs are whole, and what happened."""

from collections.abc import Iterator

from inion.audit.tally import Json
from inion.plural import counted
from inion.report.document import Banner, Bullets, Element, Heading
from inion.results.description import Paragraph, Table

# For each status of a chain, from the worst: the banner's tone and its first words.
_VERDICTS = {
    "broken": ("unusable", "BROKEN CHAIN: do not trust {}."),
    "unfinished": ("unusable", "UNFINISHED: decisions may be missing from {}."),
    "unverified": ("usable", "Not verified: {}."),
    "verified": ("good", "Verified: {}."),
}
_OUTCOMES = {
    "succeeded": "It succeeded.",
    "failed": "It failed.",
    "timed_out": "It timed out.",
    "interrupted": "It was interrupted.",
    "not_run": "",
}
_SOURCES = {"live": "live", "replay": "a replay", "unknown": "fed by a program"}


def verdicts(chains: list[Json]) -> Iterator[Element]:
    for status, (tone, lead) in _VERDICTS.items():
        yield from (Banner(tone, lead.format(c["log"]), c["message"]) for c in chains if c["status"] == status)
    if any(chain["status"] != "verified" for chain in chains):
        yield Paragraph("What follows takes the records as they stand, and can be trusted no further than they can.")


def _signal(source: Json | None) -> str:
    if source is None:
        return "not logged"
    return ", ".join(filter(None, [_SOURCES[source["kind"]], source["synthetic"] and "synthetic", source["headset"]]))


def _why(decision: Json) -> str:
    why = decision["why"] or "no reason was logged"
    sentences = [f"{why[0].upper()}{why[1:]}."]
    if decision["faults"]:
        faults = (
            f"{channel} ({', '.join(checks).replace('_', ' ')})" for channel, checks in decision["faults"].items()
        )
        sentences.append(f"Faults: {'; '.join(faults)}.")
    if (challenge := decision["challenge"]) and challenge["score"] is not None:
        sentences.append(f"The score was {challenge['score']:.2f}, and the threshold {challenge['threshold']:.2f}.")
        sentences += ["The challenge had one step."] * (challenge["hold"] is None)
        sentences += ["Its timing was fixed beforehand."] * challenge["predictable"]
    return " ".join(sentences)


def outcome_in_words(decision: Json) -> str:
    if decision["decision"] != "routed":
        return ""
    outcome = decision["outcome"]
    return f"{_OUTCOMES[outcome['status']]} {outcome['output']}".strip() if outcome else "No outcome was logged."


def _table(decisions: list[Json]) -> Table:
    rows = [
        [
            f"{each['log']}, {each['record']}" + " (NOT VERIFIED)" * (not each["verified"]),
            *(each["time"] or "not logged", each["person"] or "", _signal(each["source"]), each["origin"] or ""),
            *(each["tool"] or "none", each["decision"] or "not logged", _why(each), outcome_in_words(each)),
        ]
        for each in decisions
    ]
    return Table(["Record", "Time", "Wearer", "Signal", "Proposed by", "Tool", "Decision", "Why", "Outcome"], rows)


def happenings(decisions: list[Json]) -> Iterator[Element]:
    if not decisions:
        return
    routed = [each for each in decisions if each["decision"] == "routed"]
    yield Heading("What was routed")
    yield Paragraph(f"The gate routed {len(routed):,} of {counted(len(decisions), 'decision')} to a tool.")
    yield _table(routed)
    programs = {f"{each['tool']} runs: {' '.join(each['arguments'])}": None for each in routed if each["arguments"]}
    yield Bullets(list(programs))
    if told := {f"{each['log']}: {text}": None for each in decisions for text in each["warnings"]}:
        yield Heading("What the operator was warned of")
        yield Bullets(list(told))
    if refused := [each for each in decisions if each["decision"] != "routed"]:
        yield Heading("What was refused")
        yield _table(refused)
