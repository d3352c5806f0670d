"""The part of the audit's report that a reviewer reads first: whether the logs are whole, and what happened."""

from collections.abc import Iterator

from inion.audit.tally import Json
from inion.plural import counted
from inion.report.document import Banner, Bullets, Element, Heading
from inion.results.description import Paragraph, Table
from inion.routing.calls import FrozenArguments, printable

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
# A call's arguments may be one long word, which must not push the outcome out of view.
DECISIONS_STYLE = "table:has(th:nth-child(3):last-child) { table-layout: fixed; width: 100%; overflow-wrap: anywhere; }"
_SOURCES = {"live": "live", "replay": "a replay", "virtual": "a virtual wearer", "unknown": "of unknown origin"}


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
    challenge = decision["challenge"]
    if challenge and challenge["looks"]:
        how = "flashing codes" if challenge["kind"] == "code" else "closed eyes"
        sentences.append(
            f"After {challenge['looks'][-1]['at_s']:.1f} s of {how}, p for yes was {challenge['p_value'] or 1:.4g}, "
            f"with α = {challenge['alpha']:g}."
        )
    elif challenge and challenge["score"] is not None:
        sentences.append(f"The score was {challenge['score']:.2f}, and the threshold {challenge['threshold']:.2f}.")
    if decision["decision"] == "routed" and decision["reworked"] is False:
        sentences.append("THE LOGGED CHALLENGE DOES NOT BEAR THIS OUT.")
    return " ".join(sentences)


def outcome_in_words(decision: Json) -> str:
    if decision["decision"] != "routed":
        return ""
    outcome = decision["outcome"]
    return f"{_OUTCOMES[outcome['status']]} {outcome['output']}".strip() if outcome else "No outcome was logged."


def decision_cells(decision: Json) -> tuple[str, str]:
    """What was proposed and by whom, and what came of it."""
    call = FrozenArguments.of(decision["call"] or {})
    what = f"{decision['tool'] or 'No tool'}, from the {decision['origin'] or 'unknown'}. {'; '.join(call.lines)}"
    verdict = f"{(decision['decision'] or 'not logged').capitalize()}. {_why(decision)}"
    return printable(what.strip()), printable(f"{verdict} {' '.join(outcome_in_words(decision).split())}".strip())


def _table(decisions: list[Json]) -> Table:
    """Three columns, so that all of it can be read on a phone."""
    rows = []
    for decision in decisions:
        record = f"{decision['log']}, record {decision['record']}{'' if decision['verified'] else ' (NOT VERIFIED)'}"
        wearer = f"Wearer: {decision['person'] or 'not logged'}. Signal: {_signal(decision['source'])}."
        time = (decision["time"] or "No time").replace("T", " ")
        rows.append([printable(f"{time}. {record}. {wearer}"), *decision_cells(decision)])
    return Table(["When", "Proposed", "Decision and outcome"], rows)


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
