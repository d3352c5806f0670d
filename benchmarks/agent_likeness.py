"""How often each likeness names the right entry, given the decision, for the reference cases that no cue recognises.

Each case is left out in turn. Run: python benchmarks/agent_likeness.py
"""

from dataclasses import replace

from inion.agent import encoder
from inion.agent.decide import read_question
from inion.agent.likeness import LEXICAL, Likeness, examples


def places_rightly(likeness: Likeness, index: int) -> bool:
    entry, question = examples()[index]
    without = replace(
        likeness, scores=lambda text: [0 if at == index else score for at, score in enumerate(likeness.scores(text))]
    )
    return without.nearest(question, entry.decision) is entry


def unrecognised() -> list[int]:
    cases = [(at, entry, text) for at, (entry, text) in enumerate(examples()) if text in entry.examples]
    return [at for at, entry, text in cases if entry.decision != "supported" and not read_question(text).findings]


if __name__ == "__main__":
    places = unrecognised()
    print(f"{len(places)} cases that no cue recognises")
    for name, likeness in (("lexical", LEXICAL), ("encoder", encoder.fetched())):
        print(f"{name:8}", sum(places_rightly(likeness, at) for at in places) if likeness else "not fetched")
