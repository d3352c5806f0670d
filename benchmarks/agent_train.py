"""Trains the agent's second opinion, and writes its two files of weights into context_pack/language/.

python benchmarks/agent_train.py

Cues fit the cases that they were written for, so only agent_cases/unread.tsv teaches how far a cue can be trusted.
Never change a cue to suit one of those cases.
"""

import csv
import json
import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax

from inion.agent.findings import Question
from inion.agent.opinion import Features, Wording, cue_features, hint_features, subject_features, wording_features
from inion.agent.pack import DECISIONS, load_pack
from inion.agent.words import base_form

ROOT = Path(__file__).parents[1]
HEADER = "# Written by benchmarks/agent_train.py. Each feature's weights, in hundredths, "
# These did best on cases held out from training.
DECISION_PENALTY, SUBJECT_PENALTY = 3.0, 0.5
# A word in this many cases is part of a question's shape, whatever their labels.
COMMON_CASES = 30
# Smaller weights would be most of the files, and change next to no answer.
LEAST_DECISION_WEIGHT, LEAST_SUBJECT_WEIGHT = 5, 18


@dataclass(frozen=True)
class Case:
    question: str
    label: str
    entry: str = ""
    unread: bool = False


@dataclass(frozen=True)
class Parsed:
    case: Case
    wording: Wording
    signs: Features
    # The case's own entry; or else the one that the cues found, if it alone gives the right decision.
    entry: str


def cases() -> list[Case]:
    found = [Case(text, entry.decision, entry.id) for entry in load_pack().entries.values() for text in entry.examples]
    for path in sorted((ROOT / "tests/agent/cases").glob("*.jsonl")):
        found += [Case(row["question"], row["label"]) for row in map(json.loads, path.read_text("utf-8").splitlines())]
    for path in sorted((ROOT / "benchmarks/agent_cases").glob("*.tsv")):
        rows = csv.DictReader(path.read_text("utf-8").splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
        found += [Case(row["question"], row["label"], row.get("entry", ""), path.stem == "unread") for row in rows]
    return found


def parse(case: Case) -> Parsed:
    question = Question(case.question)
    reading, _ = question.read()
    signs = hint_features(reading, question.hinted()) | (cue_features(reading) if case.unread else {"read": 3})
    deciding = [each.entry for each in reading.findings if each.decision == reading.decision == case.label]
    is_clear = len(deciding) == 1 and deciding[0].decision == case.label
    return Parsed(case, Wording.of(question), signs, case.entry or (deciding[0].id if is_clear else ""))


def fit(rows: list[Features], labels: list[str], classes: Sequence[str], penalty: float) -> dict[str, np.ndarray]:
    """Logistic regression: for each feature that two rows have, its weight for each class, in hundredths."""
    names = sorted(name for name, count in Counter(name for row in rows for name in row).items() if count > 1)
    columns = {name: at for at, name in enumerate(names)}
    cells = [(row[name], at, columns[name]) for at, row in enumerate(rows) for name in row if name in columns]
    values, *places = zip(*cells, strict=True)
    matrix = csr_array((np.array(values, float), tuple(places)), (len(rows), len(names)))
    gold = np.array([[label == name for name in classes] for label in labels], float)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(matrix @ flat.reshape(len(names), -1), axis=1)
        slope = (matrix.T @ (np.exp(logs) - gold)).ravel()
        return -(gold * logs).sum() + penalty * flat @ flat, slope + 2 * penalty * flat

    start = np.zeros(len(names) * len(classes))
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-5}).x
    return dict(zip(names, np.rint(100 * best).astype(int).reshape(len(names), -1), strict=True))


def decision_weights(parsed: list[Parsed]) -> list[str]:
    in_cases = Counter(word for each in parsed for word in set(each.wording.words))
    common = {word for word, count in in_cases.items() if count >= COMMON_CASES}
    uses = Counter(word for each in parsed if each.case.label == "supported" for word in set(each.wording.words))
    entries = [entry for entry in load_pack().entries.values() if entry.decision == "supported"]
    prose = " ".join(text for entry in entries for text in (entry.say, entry.offer, *entry.cues, *entry.hints))
    ours = set(map(base_form, re.findall(r"[a-z]\w*", prose.lower())))

    def row(each: Parsed) -> Features:
        # A case does not make its own words familiar, or no supported case would hold a strange word as new ones do.
        own = each.case.label == "supported"
        return wording_features(each.wording, lambda word: word in ours or uses[word] > own, common) | each.signs

    weights = fit(list(map(row, parsed)), [each.case.label for each in parsed], DECISIONS, DECISION_PENALTY)
    kept = {name: its for name, its in weights.items() if abs(its).max() >= LEAST_DECISION_WEIGHT}
    return [
        HEADER + "from supported to unsupported.",
        "familiar\t" + " ".join(sorted(ours | set(uses))),
        "common\t" + " ".join(sorted(common)),
        *(f"{name}\t{' '.join(map(str, its))}" for name, its in kept.items()),
    ]


def subject_weights(parsed: list[Parsed]) -> list[str]:
    known, entries = [each for each in parsed if each.entry], list(load_pack().entries)
    rows = [subject_features(each.wording) for each in known]
    lines = [HEADER + "after the entry that each is for."]
    for name, weights in fit(rows, [each.entry for each in known], entries, SUBJECT_PENALTY).items():
        if kept := [f"{entries[at]} {weights[at]}" for at in np.flatnonzero(abs(weights) >= LEAST_SUBJECT_WEIGHT)]:
            lines.append(f"{name}\t{' '.join(kept)}")
    return lines


def write(parsed: list[Parsed]) -> None:
    for train in (decision_weights, subject_weights):
        lines = train(parsed)
        (ROOT / f"context_pack/language/{train.__name__}.txt").write_bytes("\n".join([*lines, ""]).encode())
        print(f"{train.__name__}: {len(lines):,} lines from {len(parsed):,} cases")


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        write(list(pool.map(parse, cases(), chunksize=200)))
