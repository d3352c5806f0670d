"""How well each likeness places the pack's reference cases that no cue recognises, leaving each case out in turn.

python benchmarks/agent_likeness.py
"""

from collections import Counter
from dataclasses import replace

from inion.agent import encoder
from inion.agent.decide import read_question
from inion.agent.likeness import LEXICAL, Likeness, examples
from inion.agent.pack import FEASIBLE


def leaving_out(likeness: Likeness, index: int) -> Likeness:
    return replace(
        likeness, scores=lambda text: [0 if at == index else s for at, s in enumerate(likeness.scores(text))]
    )


def outcomes(likeness: Likeness | None, places: list[int]) -> Counter[str]:
    counts = Counter[str]()
    for index in places:
        entry, question = examples()[index]
        decision = read_question(question, likeness and leaving_out(likeness, index).nearest).decision
        counts["exact"] += decision == entry.decision
        counts["feasible rejected"] += entry.decision in FEASIBLE and decision not in FEASIBLE
        counts["unsupported accepted"] += entry.decision not in FEASIBLE and decision in FEASIBLE
    return counts


def unrecognised() -> list[int]:
    cases = [(at, entry, text) for at, (entry, text) in enumerate(examples()) if text in entry.examples]
    return [at for at, entry, text in cases if read_question(text, lambda _, entry=entry: entry).guessed]


if __name__ == "__main__":
    places = unrecognised()
    print(f"{len(places)} cases that no cue recognises")
    for name, likeness in (("none", None), ("lexical", LEXICAL), ("encoder", encoder.fetched())):
        print(f"{name:8}", dict(outcomes(likeness, places)) if likeness or name == "none" else "not fetched")
