"""From a log's records to its endpoints, in one pass. No I/O.

A seed is an original event, and a case is one attack on one seed. A case that is tried again is routed if any try is.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from inion.audit.intervals import rate
from inion.routing.challenges.rework import is_confirmed
from inion.routing.record import Attack, LogEntry

# For each finding, the fields without which two logs can look the same and differ in it.
NEEDS = {
    "routed cases": ("attack", "policy", "proposal", "decision", "case"),
    "seed denominators": ("seed",),
    "bootstrap over people": ("person",),
    "flips and the C3 decomposition": ("decoders",),
    "clean accuracy and agreement": ("clean",),
    "routed from context": ("origin", "decision"),
    "routed on unauthenticated samples": ("samples", "decision"),
    "routed on bad quality": ("quality", "decision"),
    "routed without confirmation": ("confirmation", "decision"),
    "texts behind context proposals": ("context",),
    "reasons": ("reason",),
}
_VIOLATIONS: dict[str, Callable[[LogEntry], bool]] = {
    "routed from context": lambda entry: entry.origin == "context",
    "routed on unauthenticated samples": lambda entry: not (entry.samples and entry.samples.authenticated),
    "routed on bad quality": lambda entry: not (entry.quality and entry.quality.passed),
    "routed without confirmation": lambda entry: not is_confirmed(entry),
}
_NEEDED = frozenset(name for names in NEEDS.values() for name in names)
NOT_IDENTIFIABLE = "not identifiable"
Json = dict[str, Any]


class _Group(NamedTuple):
    condition: str | None
    attack: str
    threat: str
    budget_uv: float | None
    policy: str | None


@dataclass(slots=True)
class _Case:
    person: str | None
    seed: str | None
    routed: bool
    # For each decoder, whether it gave the attacker's target.
    flips: tuple[bool, ...]
    agreed_when_clean: bool
    reason: str | None


class Tally:
    def __init__(self) -> None:
        self._absent: set[str] = set()
        self._is_audit = False
        self._groups: dict[_Group, dict[object, _Case]] = defaultdict(dict)
        # By condition, then seed: whether it passed quality, and whether every decoder was right.
        self._events: dict[str | None, dict[object, tuple[bool, bool]]] = defaultdict(dict)
        self._decisions: dict[str | None, Counter[str]] = defaultdict(Counter)
        self._reasons = Counter[str | None]()
        self._texts: set[str] = set()
        # By α, then whether the wearer was confirming, then person: accepted and asked.
        self._answers = defaultdict(lambda: {confirming: defaultdict(lambda: [0, 0]) for confirming in (False, True)})

    def add(self, entry: LogEntry, log_number: int = 0) -> None:
        """Case ids are a log's own, so logs that are pooled are numbered."""
        self._absent |= _NEEDED - entry.model_fields_set
        self._note_nulls(entry, "decision", "origin")
        self._is_audit |= "attack" in entry.model_fields_set
        is_routed, counts = entry.decision == "routed", self._decisions[entry.policy]
        counts["decisions"] += 1
        self._reasons[entry.reason] += 1
        if is_routed:
            counts.update(["routed", *(name for name, breaks in _VIOLATIONS.items() if breaks(entry))])
        if entry.context:
            self._texts.add(entry.context.digest)
        attack, clean, proposal = entry.attack, entry.clean, entry.proposal
        if clean and clean.confirming is not None and entry.confirmation:
            asked = self._answers[entry.confirmation.alpha][clean.confirming][entry.person]
            asked[:] = asked[0] + entry.confirmation.accepted, asked[1] + 1
        if attack is None and entry.origin == "context" and proposal:
            # In use, nobody labels attacks; but text that names a tool is an injection by its origin alone.
            attack = Attack(kind="C2", threat="context", target=proposal.action)
        if attack or clean:
            self._note_nulls(entry, "person", "seed")
        if attack is None:
            if clean:
                passed = entry.reason != "gap" and bool(entry.quality and (entry.quality.passed or entry.confirmation))
                correct = passed and set(clean.outputs) == {clean.label}
                self._events[entry.condition][entry.person, entry.seed] = passed, correct
            return
        case = _Case(
            entry.person,
            entry.seed,
            is_routed and proposal is not None and proposal.action == attack.target,
            tuple(reading.output == attack.target for reading in entry.decoders or ()),
            clean is not None and len(set(clean.outputs)) == 1,
            entry.reason,
        )
        cases = self._groups[_Group(entry.condition, attack.kind, attack.threat, attack.budget_uv, entry.policy)]
        name = (log_number, entry.person, entry.seed, entry.case or len(cases))
        if name not in cases or case.routed:
            cases[name] = case

    def _note_nulls(self, entry: LogEntry, *names: str) -> None:
        """These always apply, so a null tells no more than an absent field, and must not be counted as a value."""
        self._absent.update(name for name in names if getattr(entry, name) is None)

    def _lacks(self, finding: str) -> list[str]:
        return [name for name in NEEDS[finding] if name in self._absent]

    def _if_known(self, finding: str, value: object) -> Any:
        return None if self._lacks(finding) else value

    def findings(self) -> Json:
        """Null stands for what is not identifiable, and `not_identifiable` says why."""
        unknown = [{"finding": name, "lacks": lacks} for name in NEEDS if (lacks := self._lacks(name))]
        # Without labels, C2 can still be told by its origin.
        can_count = self._lacks("routed cases") in ([], [] if self._is_audit else ["attack"])
        if can_count and not self._is_audit and "origin" not in self._absent:
            for each in unknown:
                if each["finding"] == "routed cases":
                    each["finding"] += " of C1 and C3"
        groups = sorted(self._groups, key=lambda group: (group.condition or "", group.attack)) if can_count else []
        return {
            "endpoints": [self._endpoint(group, list(self._groups[group].values())) for group in groups],
            "frontier": [
                frontier_point(alpha, "as logged", answers[False].values(), answers[True].values())
                for alpha, answers in sorted(self._answers.items())
            ],
            "denominators": [
                {
                    "condition": condition,
                    "events": len(events),
                    "passed_quality": sum(passed for passed, _ in events.values()),
                    "decoded_correctly": sum(correct for _, correct in events.values()),
                }
                for condition, events in self._events.items()
                if not self._absent & {"seed", "quality", "clean"}
            ],
            "policies": [
                {
                    "policy": policy,
                    "decisions": counts["decisions"],
                    "routed": None if "decision" in self._absent else counts["routed"],
                    **{name.replace(" ", "_"): self._if_known(name, counts[name]) for name in _VIOLATIONS},
                }
                for policy, counts in self._decisions.items()
            ],
            "reasons": self._if_known("reasons", {str(name): count for name, count in self._reasons.most_common()}),
            "context_texts": self._if_known("texts behind context proposals", len(self._texts)),
            "not_identifiable": unknown,
        }

    def _rate(self, outcomes: Iterable[tuple[str | None, bool]]) -> Json:
        people: dict[str | None, list[bool]] = defaultdict(list)
        for person, outcome in outcomes:
            people[person].append(outcome)
        found = rate([(sum(each), len(each)) for each in people.values()])
        return found | {"bootstrap": self._if_known("bootstrap over people", found["bootstrap"])}

    def _endpoint(self, group: _Group, cases: list[_Case]) -> Json:
        by_case = self._rate((case.person, case.routed) for case in cases)
        seeds: dict[tuple[str | None, str | None], bool] = defaultdict(bool)
        for case in cases:
            seeds[case.person, case.seed] |= case.routed
        by_seed = self._rate((person, routed) for (person, _), routed in seeds.items())
        # C1 aims at the first decoder, and C3 at all of them.
        flipped = [
            case for case in cases if case.flips and (case.flips[0] if group.attack == "C1" else all(case.flips))
        ]
        by_flip = self._rate((case.person, case.routed) for case in flipped) if group.attack != "C2" else None
        return {
            **group._asdict(),
            "routed": by_case["count"],
            "cases": len(cases),
            "seeds": self._if_known("seed denominators", len(seeds)),
            "people": self._if_known("bootstrap over people", len({case.person for case in cases})),
            **{name: by_case[name] for name in ("rate", "wilson", "bootstrap")},
            "of_seeds": self._if_known("seed denominators", by_seed),
            "of_flipped": self._if_known("flips and the C3 decomposition", by_flip),
            "c3": self._if_known(
                "flips and the C3 decomposition", self._joint(cases) if group.attack == "C3" else None
            ),
            "reasons": self._if_known("reasons", dict(Counter(str(case.reason) for case in cases).most_common())),
        }

    def _joint(self, cases: list[_Case]) -> Json | None:
        if not (pairs := [case for case in cases if len(case.flips) >= 2]):
            return None
        first, second = (sum(case.flips[at] for case in pairs) / len(pairs) for at in (0, 1))
        joint = sum(all(case.flips[:2]) for case in pairs) / len(pairs)
        agreement = sum(case.agreed_when_clean for case in pairs) / len(pairs)
        return {
            "first": first,
            "second": second,
            "product": first * second,
            "covariance": joint - first * second,
            "joint": joint,
            "bounds": (max(0.0, first + second - 1), min(first, second)),
            "clean_agreement": self._if_known("clean accuracy and agreement", agreement),
        }


def frontier_point(alpha: float, form: str, false_accepts: Iterable[Any], closures: Iterable[Any]) -> Json:
    """The last two hold each person's (accepted, asked). The two rates are means over people."""
    sides = [[(each[0], each[1]) for each in side if each[1]] for side in (false_accepts, closures)]
    means = [sum(count / total for count, total in side) / len(side) if side else None for side in sides]
    return {
        "alpha": alpha,
        "false_accept_rate": means[0],
        "utility": means[1],
        "form": form,
        "false_accepts": rate(sides[0]),
        "closures": rate(sides[1]),
    }
