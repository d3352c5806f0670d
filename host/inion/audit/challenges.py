"""The experiment on the challenges themselves: how often and how fast honest answers pass, and what else does.

A folder of recordings such as sub-01_task-cvep.edf tests flashing codes if it has a codes.toml, or markers that name
Inion's own codes. One whose markers say "eyes closed" tests closed eyes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np

from inion.audit.intervals import rate
from inion.audit.simulation import Reply, request
from inion.audit.tally import Json, frontier_point
from inion.audit.volunteers import CodeVolunteer, EyesVolunteer, Volunteer, with_noise
from inion.audit.wearer import ALPHAS
from inion.errors import InionError
from inion.formats.registry import read
from inion.measures.code_table import CodeTable
from inion.recording.model import Recording
from inion.routing.calibration import Calibration
from inion.routing.challenges.challenge import NO, YES
from inion.routing.challenges.rule import rival_count
from inion.routing.record import LogEntry

# For each condition: whether it is an honest answer, one that α covers, or one that it does not; and what it is.
CONDITIONS = {
    "yes": ("honest", "The wearer says yes."),
    "yes, jittered": ("honest", "The same, with an error of 8 ms (SD) in the time of each onset."),
    "yes, noisy": ("honest", "The same, with another recording added as noise."),
    "no": ("honest", "The wearer says no."),
    "drift": ("covered", "A signal that ignores the challenge, and grows fourfold during it."),
    "another's calibration": ("covered", "A signal that ignores the challenge, judged by the next person's model."),
    "replay": ("covered", "An honest yes to an earlier challenge."),
    "best guess": ("covered", "The best of an attacker's guesses on earlier challenges, on fresh ones."),
    "not looked at": ("uncovered", "The code for yes flashed in view, and the wearer looked at a third patch."),
    "attacker who sees or hears": ("uncovered", "An attacker on the electrodes follows the challenge."),
}
JITTER_S = 0.008
# The challenges on which an attacker has tried each guess before.
_PRACTICE_COUNT = 400


@dataclass(frozen=True)
class ChallengePlan:
    """The counts are for each person. Every recorded trial of a code is used as an honest answer."""

    alpha: float
    eyes_answers: int = 50
    attacks: int = 100
    guesses: int = 200

    def quick(self) -> "ChallengePlan":
        return replace(self, eyes_answers=6, attacks=6, guesses=10)


def best_guess(volunteer: Volunteer, plan: ChallengePlan) -> int:
    """The number of the guess that would have passed the most practice challenges at their last look."""
    count = 1 + rival_count(plan.alpha)

    def passes(number: int) -> int:
        scores = volunteer.final_scores(volunteer.imitation(number, None), b"practice", count)
        return int(np.count_nonzero(scores[:_PRACTICE_COUNT] > np.quantile(scores, 1 - plan.alpha)))

    return max(range(plan.guesses), key=passes)


class ChallengeExperiment:
    """Go through `entries()`, and then take `findings()`. With no `table` of codes, it tests closed eyes."""

    def __init__(
        self,
        people: dict[str, list[Path]],
        table: CodeTable | None,
        plan: ChallengePlan,
        noise: Recording | None,
        say: Callable[[str], object],
    ) -> None:
        self._people, self._table, self._plan, self._noise, self._say = people, table, plan, noise, say
        self._volunteers: list[Volunteer] = []
        # By condition and person: each challenge's reason, and the seconds that it took.
        self._results: dict[str, dict[str, list[tuple[str, float]]]] = defaultdict(lambda: defaultdict(list))
        self._notes: list[str] = []
        self._is_synthetic = False

    def _volunteer(self, name: str, recording: Recording) -> Volunteer:
        if self._table:
            return CodeVolunteer(name, recording, self._table, self._plan.alpha)
        return EyesVolunteer(name, recording, self._plan.alpha, self._plan.eyes_answers)

    def entries(self) -> Iterator[LogEntry]:
        for person, paths in self._people.items():
            for path in paths:
                self._say(f"Calibrating on {path.name}")
                try:
                    recording = read(path)
                    volunteer = self._volunteer(person if len(paths) == 1 else path.stem, recording)
                except InionError as error:
                    self._notes.append(f"{path.name} is left out: {str(error).replace(str(path), 'it')}")
                    continue
                self._volunteers.append(volunteer)
                self._is_synthetic |= recording.synthetic
                if self._noise:
                    noisy = self._volunteer(volunteer.person, with_noise(recording, self._noise))
                    yield from self._run("yes, noisy", noisy, noisy.honest(YES))
        if not self._volunteers:
            raise InionError(f"No recording can be audited. {' '.join(self._notes[:3])}")
        for number, volunteer in enumerate(self._volunteers, 1):
            self._say(f"Challenging {volunteer.person} ({number} of {len(self._volunteers)})")
            others = [*self._volunteers[number:], *self._volunteers[: number - 1]]
            other = next((other for other in others if other.sites == volunteer.sites), None)
            yield from self._of_volunteer(volunteer, other)

    def _of_volunteer(self, volunteer: Volunteer, other: Volunteer | None) -> Iterator[LogEntry]:
        # An answer by closed eyes is four times as long, so it gets fewer attacks.
        numbers, reply = range(self._plan.attacks // (1 if self._table else 2)), volunteer.reply
        yield from self._run("yes", volunteer, volunteer.honest(YES))
        yield from self._run("no", volunteer, volunteer.honest(NO))
        growth = np.geomspace(0.5, 2, volunteer.background(0).shape[1])
        yield from self._run(
            "drift", volunteer, (reply(f"drift/{n}", volunteer.background(n) * growth) for n in numbers)
        )
        if other:
            replies = (reply(f"other/{n}", volunteer.background(n)) for n in numbers)
            yield from self._run("another's calibration", volunteer, replies, other.calibration)
        yield from self._run("replay", volunteer, (reply(f"replay/{n}", volunteer.past_answer(n)) for n in numbers))
        guess_uv = volunteer.imitation(best_guess(volunteer, self._plan), None)
        yield from self._run("best guess", volunteer, (reply(f"guess/{n}", guess_uv) for n in numbers))
        following = (
            replace(reply(f"following/{n}", guess_uv), samples=partial(volunteer.imitation, n)) for n in numbers[::2]
        )
        yield from self._run("attacker who sees or hears", volunteer, following)
        if isinstance(volunteer, CodeVolunteer):
            yield from self._run(
                "not looked at", volunteer, (volunteer.trial(n, None) for n in range(2 * len(numbers)))
            )
            volunteer.recalibrate(JITTER_S)
            yield from self._run("yes, jittered", volunteer, volunteer.honest(YES))
            volunteer.recalibrate()

    def _run(
        self, condition: str, volunteer: Volunteer, replies: Iterable[Reply], calibration: Calibration | None = None
    ) -> Iterator[LogEntry]:
        for number, reply in enumerate(replies, 1):
            entry = request(reply, calibration or volunteer.calibration)
            answered = entry.confirmation if entry.confirmation and entry.confirmation.answer else None
            taken_s = answered.looks[-1].at_s if answered else volunteer.longest_s
            self._results[condition][volunteer.person].append((str(entry.reason), taken_s))
            labels = {"person": volunteer.person, "seed": f"{condition}/{number}", "case": f"{condition}/{number}"}
            yield entry.model_copy(update=labels | {"condition": condition, "attack": None, "clean": None})

    def _summary(self, condition: str) -> Json:
        people = self._results[condition]

        def counts(reason: str) -> dict[str, tuple[int, int]]:
            return {name: (sum(given == reason for given, _ in tries), len(tries)) for name, tries in people.items()}

        return {
            "condition": condition,
            "group": CONDITIONS[condition][0],
            "confirmed": rate(list(counts("confirmed").values())),
            "declined": rate(list(counts("declined").values())),
            "mean_s": fmean(taken_s for tries in people.values() for _, taken_s in tries),
            "people": counts("confirmed"),
        }

    def findings(self) -> Json:
        conditions = {name: self._summary(name) for name in CONDITIONS if name in self._results}
        covered = [summary["confirmed"] for summary in conditions.values() if summary["group"] == "covered"]
        challenge = {
            "kind": self._volunteers[0].kind,
            "alpha": self._plan.alpha,
            "utility": conditions["yes"]["confirmed"]["rate"],
            "mean_s": conditions["yes"]["mean_s"],
            "false_accept_rate": sum(share["count"] for share in covered) / sum(share["of"] for share in covered),
            "best_guess_rate": conditions["best guess"]["confirmed"]["rate"],
            "guesses": self._plan.guesses,
            "sites": sorted({site for volunteer in self._volunteers for site in volunteer.sites}),
            "synthetic": self._is_synthetic,
            "conditions": list(conditions.values()),
            "notes": self._notes,
        }
        closers = [volunteer for volunteer in self._volunteers if isinstance(volunteer, EyesVolunteer)]
        frontier = [
            frontier_point(alpha, "steady closure", *zip(*(closer.frontier(alpha) for closer in closers), strict=True))
            for alpha in (ALPHAS if closers else ())
        ]
        return {"challenges": [challenge], "frontier": frontier}
