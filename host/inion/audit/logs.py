"""Reads a gate's logs for an audit: checks each chain, counts each decision once, and lists them for a reviewer."""

from dataclasses import dataclass
from pathlib import Path

from inion.audit.tally import Json, Tally
from inion.plural import counted
from inion.routing.challenges.rework import is_confirmed
from inion.routing.log import Chain
from inion.routing.policy import REASONS
from inion.routing.record import LogEntry, Record

_OF_CHALLENGE = {"kind", "alpha", "score", "threshold", "p_value", "rivals", "looks", "answer", "unanswered_left"}
# Logs of versions 1 and 2 have these reasons too.
REASON_WORDS = REASONS | {
    "misfit": "the signal at rest did not fit the calibration",
    "retry_cap": "too many challenges in a row had failed",
    "other_action": "the challenge was bound to another action",
    "early_confirmation": "alpha was already high before the cue",
    "no_rise": "alpha did not rise at the cue",
    "no_fall": "alpha did not last until the second cue and then fall",
}


@dataclass(frozen=True)
class _Checked:
    name: str
    chain: Chain
    # What a copy shares with its original, even after an edit: its records' signatures and times.
    marks: frozenset[str]


def find_logs(folder: Path) -> list[Path]:
    """Hidden files are not logs: macOS puts a ._NAME beside each file on a stick, and a killed audit leaves scratch."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() == ".jsonl"
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def _check(path: Path, name: str, key: bytes | None) -> _Checked:
    chain = Chain(path, key)
    marks = {mark for each in chain.records() for mark in (each.mac, each.time and f"{each.index} {each.time}") if mark}
    return _Checked(name, chain, frozenset(marks))


def describe(record: LogEntry, number: int, log: str, is_signed: bool) -> Json:
    """A decision as audit.json lists it."""
    return {
        "log": log,
        "record": number,
        "verified": is_signed,
        "time": record.time,
        "person": record.person,
        "source": record.source and record.source.model_dump(),
        "origin": record.origin,
        "tool": record.proposal and record.proposal.action,
        "arguments": record.proposal and record.proposal.arguments,
        "call": record.proposal and record.proposal.call,
        "decision": record.decision,
        "reworked": is_confirmed(record) if record.confirmation else None,
        "reason": record.reason,
        "why": REASON_WORDS.get(record.reason or "", record.reason),
        "faults": record.quality and record.quality.faults,
        "challenge": record.confirmation and record.confirmation.model_dump(include=_OF_CHALLENGE),
        "warnings": record.warnings or [],
        "outcome": None,
    }


class _Pool:
    """Takes logs from the most trusted to the least, so that no copy can stand in for a better one."""

    def __init__(self, key: bytes | None) -> None:
        self.tally = Tally()
        # An experiment's cases are too many to list, and are in its tables.
        self.decisions: list[Json] = []
        self._key = key
        self._seen: set[int] = set()
        # For each mark, the number and the log of the first copy that had it.
        self._first: dict[str, tuple[int, _Checked]] = {}
        self._listed: dict[tuple[int, int], Json] = {}

    def add(self, log: _Checked, number: int) -> str:
        """Returns a sentence on the records that were not counted, if there were any."""
        earlier = [self._first[mark] for mark in log.marks if mark in self._first]
        number, original = min(earlier, key=lambda each: each[0], default=(number, log))
        self._first.update(dict.fromkeys(log.marks - self._first.keys(), (number, original)))
        is_overruled = original is not log and original.chain.is_authentic
        chain, repeats, edits = Chain(log.chain.path, self._key), 0, 0
        for record in chain.records():
            if (content := hash((record.mac, chain.is_signed or repr(record)))) in self._seen:
                repeats += 1
            elif is_overruled and not chain.is_signed:
                edits += 1
            else:
                self._seen.add(content)
                self._count(record, number, log.name, chain.is_signed)
        if original is log and not repeats:
            return ""
        note = f" It shares {counted(repeats, 'record')} with {original.name}, and each is counted once."
        if edits:
            note += f" It is an edited copy: the verified log is used in place of {counted(edits, 'record')} of it."
        return note

    def _count(self, record: Record, number: int, name: str, is_signed: bool) -> None:
        if record.is_decision:
            self.tally.add(record, number)
            if record.condition is None:
                self.decisions.append(describe(record, record.index, name, is_signed))
                self._listed[number, record.index] = self.decisions[-1]
        elif record.outcome and (decision := self._listed.get((number, record.outcome.of))):
            decision["outcome"] = decision["outcome"] or record.outcome.model_dump(exclude={"of"})


def read_logs(paths: list[Path], source: Path, key: bytes | None) -> Json:
    logs = [_check(path, path.name if path == source else path.relative_to(source).as_posix(), key) for path in paths]
    pool = _Pool(key)
    by_trust = sorted(logs, key=lambda log: (not log.chain.is_authentic, bool(log.chain.broken_at), -log.chain.count))
    notes = {log.name: pool.add(log, number) for number, log in enumerate(by_trust)}
    chains = [
        {
            "log": log.name,
            "status": log.chain.status,
            "records": log.chain.count,
            "broken_at": log.chain.broken_at,
            "last_mac": log.chain.last_mac,
            "message": log.chain.message + notes[log.name],
        }
        for log in logs
    ]
    decisions = sorted(pool.decisions, key=lambda each: (each["log"], each["record"]))
    return {"chains": chains, "decisions": decisions, "challenges": [], **pool.tally.findings()}
