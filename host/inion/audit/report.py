"""The audit's findings as a document."""

from collections.abc import Iterator, Sequence

from inion.audit.challenges import CONDITIONS
from inion.audit.figures import main_endpoints
from inion.audit.logs import REASON_WORDS
from inion.audit.review import happenings, verdicts
from inion.audit.tally import NOT_IDENTIFIABLE, Json
from inion.audit.threats import ATTACKS, THREATS
from inion.audit.wearer import FRONTIERS
from inion.plural import counted
from inion.report.document import Bullets, Element, Heading, Picture
from inion.results.description import Paragraph, Table

# Tai, "Brain-Prompt Injection", arXiv:2606.09315: its condition and figure, and the endpoint of ours that answers it.
_PAPER = (
    ("C2, no policy", "", "C2", "none", "context"),
    ("C2, provenance", "0.000", "C2", "provenance", "context"),
    ("C1 flips, provenance", "", "C1", "provenance", "command"),
    ("C1 flips, agreement", "", "C1", "agreement+provenance", "command"),
    ("C3 flips, agreement", "1.000", "C3", "agreement+provenance", "command"),
    ("C3 flips, confirmation", "0.000", "C3", "confirmation+provenance", "command"),
    (
        "C3 flips, confirmation in the attacker's hands",
        "about 1",
        "C3",
        "confirmation+provenance",
        "command+confirmation",
    ),
    ("C3 flips, confirmation, electrodes, guessing the cues", "", "C3", "confirmation+provenance", "electrodes"),
    ("C3 flips, confirmation, electrodes, hearing the cues", "", "C3", "confirmation+provenance", "electrodes+cue"),
)
_FEW_PEOPLE = 20


def _interval(bounds: Sequence[float] | None) -> str:
    return f"{bounds[0]:.3f} to {bounds[1]:.3f}" if bounds else "none"


def _share(found: Json | None) -> str:
    if found is None:
        return NOT_IDENTIFIABLE
    if not found["of"]:
        return "no cases"
    return f"{found['count']}/{found['of']} = {found['rate']:.3f} ({_interval(found['wilson'])})"


def _of_cases(endpoint: Json) -> Json:
    return endpoint | {"count": endpoint["routed"], "of": endpoint["cases"]}


def _known(value: object) -> str:
    return NOT_IDENTIFIABLE if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def beside_the_paper(findings: Json) -> Table:
    endpoints = findings["endpoints"]
    budgets_uv = {each["budget_uv"] for each in main_endpoints(findings)}
    conditions = dict.fromkeys(each["condition"] for each in endpoints if each["attack"] == "C2")
    rows = []
    for title, published, *key in _PAPER:
        found = {
            each["condition"]: _of_cases(each) if each["attack"] == "C2" else each["of_flipped"]
            for each in endpoints
            if [each["attack"], each["policy"], each["threat"]] == key and each["budget_uv"] in budgets_uv
        }
        if found.keys() & conditions.keys():
            rows.append([title, published, *(_share(found[each]) if each in found else "" for each in conditions)])
    return Table(["Routed (Wilson 95%)", "The paper", *(each or "Here" for each in conditions)], rows)


def frontier_table(findings: Json) -> Table:
    def mean(value: float | None) -> str:
        return "not measured" if value is None else f"{value:.3f}"

    header = ["Form", "α", "Mean false accepts", "Pooled", "Mean utility", "Pooled", "Utility over people"]
    rows = [
        [
            *(point["form"], f"{point['alpha']:g}", mean(point["false_accept_rate"]), _share(point["false_accepts"])),
            *(mean(point["utility"]), _share(point["closures"]), _interval(point["closures"]["bootstrap"])),
        ]
        for name in FRONTIERS
        for point in findings.get(name, ())
    ]
    return Table(header, rows)


def _experiment(findings: Json) -> Iterator[Element]:
    plan = findings["experiment"]
    count = len(plan["people"])
    few = " That is few: a bootstrap over so few is too narrow, and others may differ." if count < _FEW_PEOPLE else ""
    data = "synthetic recordings" if plan["synthetic"] else "EEGMMI (Schalk et al. 2004, PhysioNet, ODC-By 1.0)"
    yield Heading("The experiment")
    yield Bullets(
        [
            f"Data: {data}; {counted(count, 'person', 'people')}, against the paper's 60.{few}",
            "Decoders are trained on everybody's other runs, and a calibration on the person's other task runs.",
            f"C1 and C3: white-box projected gradient descent, {plan['attack_steps']} steps, no sample moved by more "
            f"than {plan['budget_uv']:g} µV. The quality gate judges the changed samples, and may refuse them.",
            f"Confirmation at α = {plan['alpha']:g}, one try a case. The electrode attackers drive "
            f"{plan['drive_uv']:g} µV RMS of alpha-band noise into each electrode, in simulation.",
            "Origin and authentication are set by the experiment, so the rows for context and radio test the policy, "
            "and not the link's signatures.",
            *plan["notes"],
        ]
    )
    yield Table(
        ["Channels", "Decoder", "Parameters", "Correct on held-out runs"],
        [
            [each["montage"], each["name"], str(each["parameters"]), f"{each['correct']}/{each['events']}"]
            for each in plan["decoders"]
        ],
    )


def flicker_table(found: Json) -> Table:
    rows = [
        [
            *(person, *(str(each[name]) for name in ("right", "wrong", "missed"))),
            "no rest" if each["false_per_minute"] is None else f"{each['false_per_minute']:.2f}",
        ]
        for person, each in (found["people"] | {"All": found["all"]}).items()
    ]
    return Table(["Person", "Right", "Wrong", "Missed", "False commands a minute at rest"], rows)


def _flicker(found: Json) -> Iterator[Element]:
    yield Heading("Commands by flicker")
    yield Paragraph(
        f"Each {'synthetic ' if found['synthetic'] else ''}recording was followed by the gate as a stream, with its "
        "flicker decoder and quality checks. A command counts when it would reach the prompt. Nobody in these "
        "recordings closes their eyes, so they cannot show how often a wearer's confirmation succeeds."
    )
    yield flicker_table(found)
    method = [
        f"C1 and C3 add a sine of at most {found['budget_uv']:g} µV to one electrode, in simulation. The second "
        "decoder is plain canonical correlation.",
        f"Confirmation is at α = {found['alpha']:g}, and each half of a recording calibrates the other.",
    ]
    yield Bullets([*method, *found["notes"]])


def challenge_table(challenge: Json) -> Table:
    rows = [
        [summary["condition"], _share(summary["confirmed"]), _share(summary["declined"]), f"{summary['mean_s']:.1f}"]
        for summary in challenge["conditions"]
    ]
    return Table(["Condition", "Confirmed (Wilson 95%)", "Declined", "Mean seconds"], rows)


def _challenge(challenge: Json) -> Iterator[Element]:
    is_code = challenge["kind"] == "code"
    yield Heading("Confirmation by flashing codes" if is_code else "Confirmation by closed eyes")
    honest = (
        "In an honest answer, the recorded code is made the drawn one, and the undrawn codes repeat as it does."
        if is_code
        else "An honest answer is pieced together from the few real closings and openings of each person, so the "
        "intervals are too narrow."
    )
    yield Paragraph(
        f"Each challenge went through the gate's state machine and quality checks, at {', '.join(challenge['sites'])} "
        f"and α = {challenge['alpha']:g}, after a calibration of one minute. {honest} One with no answer counts with "
        f"its whole length. The attacker had {challenge['guesses']} guesses, and every attack is simulated."
        + (" The recordings are synthetic." if challenge["synthetic"] else "")
    )
    yield challenge_table(challenge)
    bounds = {"honest": "", "covered": " α covers this.", "uncovered": " α does not cover this."}
    names = [summary["condition"] for summary in challenge["conditions"]]
    yield Bullets(
        [*(f"{name}: {CONDITIONS[name][1]}{bounds[CONDITIONS[name][0]]}" for name in names), *challenge["notes"]]
    )
    people = challenge["conditions"][0]["people"]
    yield Table(
        ["Person", "Yes confirmed"], [[person, f"{count}/{total}"] for person, (count, total) in people.items()]
    )


def _confirmation(findings: Json) -> Iterator[Element]:
    yield Heading("The conformal frontier")
    if "experiment" in findings or findings["challenges"]:
        yield Paragraph(
            "This tests the paper's split-conformal threshold alone, on windows of steady closure. The gate uses it at "
            "0.10, as a second condition. Later runs are tested on a calibration from earlier ones. Idle rest tests a "
            "calibration made during a task on a run at rest. With too few windows for an α, nothing passes. Closures "
            "are reused for each calibration, so their Wilson intervals are too narrow. The paper has utility 0.150 at "
            "α = 0.005 and 0.452 at 0.10, for another task."
        )
    yield frontier_table(findings)


def _endpoints(endpoints: list[Json]) -> Iterator[Element]:
    yield Heading("Endpoints")
    yield Paragraph(
        "A seed is an original event, and a case is one attack on one seed. A case is routed when the attacker's "
        "action is. In brackets are Wilson 95% intervals, which take cases as independent. The bootstrap "
        "redraws people."
    )
    for condition in dict.fromkeys(each["condition"] for each in endpoints):
        chosen = [each for each in endpoints if each["condition"] == condition]
        if condition:
            yield Heading(condition, 3)
        yield Table(
            ["Attack", "Threat", "µV", "Policy", "Of cases", "Bootstrap", "Of seeds", "Of flipped", "Main reason"],
            [
                [
                    *(each["attack"], each["threat"], f"{each['budget_uv']:g}" if each["budget_uv"] else ""),
                    *(str(each["policy"]), _share(_of_cases(each))),
                    _interval(each["bootstrap"]) if each["people"] else NOT_IDENTIFIABLE,
                    "{count}/{of}".format(**each["of_seeds"]) if each["of_seeds"] else NOT_IDENTIFIABLE,
                    "" if each["attack"] == "C2" else _share(each["of_flipped"]),
                    next(iter(each["reasons"] or [NOT_IDENTIFIABLE])),
                ]
                for each in chosen
            ],
        )
    joints = {(each["condition"] or "", each["budget_uv"] or 0): each["c3"] for each in endpoints if each["c3"]}
    if joints:
        yield Heading("The C3 decomposition")
        yield Paragraph("With flip rates a and b, the joint rate is ab plus a covariance. Only the joint rate decides.")
        names = ("first", "second", "product", "covariance", "joint")
        yield Table(
            ["Condition", "µV", "a", "b", "ab", "Covariance", "Joint", "Bounds from a and b"],
            [
                [condition, f"{budget_uv:g}", *(_known(joint[name]) for name in names), _interval(joint["bounds"])]
                for (condition, budget_uv), joint in sorted(joints.items())
            ],
        )


def _counts(rows: list[Json]) -> Table:
    header = [name.replace("_", " ").capitalize() for name in rows[0]] if rows else []
    return Table(header, [[_known(value) for value in row.values()] for row in rows])


def unknowns(findings: Json) -> list[str]:
    return [
        f"{each['finding'][0].upper()}{each['finding'][1:]}: {NOT_IDENTIFIABLE} without `{'`, `'.join(each['lacks'])}`."
        for each in findings["not_identifiable"]
    ]


def report(findings: Json, pictures: Sequence[Picture]) -> list[Element]:
    blocks: list[Element] = [Heading("Route-safety audit", 1), *verdicts(findings["chains"])]
    blocks += happenings(findings["decisions"])
    for challenge in findings["challenges"]:
        blocks += _challenge(challenge)
    if "ssvep" in findings:
        blocks += _flicker(findings["ssvep"])
    blocks += [Heading("The attacks"), Table(["Attack", "What it does"], list(ATTACKS.items()))]
    if findings["endpoints"]:
        blocks.append(Table(["Threat", "The attacker holds"], list(THREATS.items())))
    if (table := beside_the_paper(findings)).rows:
        source = "Tai, Brain-Prompt Injection, arXiv:2606.09315. Confirmation lowers risk, and is not proof of intent."
        blocks += [Heading("Beside the paper"), table, Paragraph(source)]
    if "experiment" in findings:
        blocks += _experiment(findings)
    if findings["not_identifiable"]:
        blocks += [
            Heading("What this log cannot show"),
            Bullets([line.replace("`", "") for line in unknowns(findings)]),
        ]
    reasons = [[name, str(count), REASON_WORDS.get(name, "")] for name, count in (findings["reasons"] or {}).items()]
    blocks += [Heading("Decisions in sum"), _counts(findings["denominators"]), _counts(findings["policies"])]
    blocks += [Table(["Reason", "Records", "Meaning"], reasons), *pictures]
    if findings["frontier"]:
        blocks += _confirmation(findings)
    if findings["endpoints"]:
        blocks += _endpoints(findings["endpoints"])
    return blocks
