"""Trains the agent's second opinion on the committed cases, and writes context_pack/language/weights.txt.

python benchmarks/agent_train.py
"""

import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import dok_array
from scipy.special import log_softmax

from inion.agent.decide import Question
from inion.agent.opinion import asked_clauses, features
from inion.agent.pack import DECISIONS, load_pack
from inion.agent.words import base_form

ROOT = Path(__file__).parents[1]
HEADER = "# Written by benchmarks/agent_train.py. Each feature's weights, in hundredths, from supported to unsupported."
# Of 0.3, 1 and 3, this did best on cases held out from training.
PENALTY = 1.0
# A word in this many cases is part of a question's shape, whatever their labels.
COMMON_CASES = 12
# Smaller weights are most of the file and move no decision.
LEAST_HUNDREDTHS = 4


def cases() -> list[tuple[str, str]]:
    paths = sorted((ROOT / "tests/agent/cases").glob("*.jsonl"))
    rows = [json.loads(line) for path in paths for line in path.read_text("utf-8").splitlines()]
    references = [(text, entry.decision) for entry in load_pack().entries.values() for text in entry.examples]
    return [(row["question"], row["label"]) for row in rows] + references


def fit(rows: list[dict[str, float]], labels: list[str]) -> dict[str, np.ndarray]:
    """Logistic regression, with the four decisions weighted alike."""
    names = sorted(name for name, count in Counter(name for row in rows for name in row).items() if count > 1)
    columns = {name: at for at, name in enumerate(names)}
    table = dok_array((len(rows), len(names)))
    for at, row in enumerate(rows):
        for name in row.keys() & columns.keys():
            table[at, columns[name]] = row[name]
    matrix = table.tocsr()
    gold = np.array([[label == decision for decision in DECISIONS] for label in labels], float)
    importance = gold @ (len(gold) / len(DECISIONS) / gold.sum(0))[:, None]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(matrix @ flat.reshape(len(names), -1), axis=1)
        slope = (matrix.T @ (importance * (np.exp(logs) - gold))).ravel()
        return -(importance * gold * logs).sum() + PENALTY * flat @ flat, slope + 2 * PENALTY * flat

    best = minimize(loss, np.zeros(len(names) * len(DECISIONS)), jac=True, method="L-BFGS-B").x
    return dict(zip(names, np.rint(100 * best).astype(int).reshape(len(names), -1), strict=True))


def train(labelled: list[tuple[str, str]]) -> str:
    parsed = [Question(question) for question, _ in labelled]
    labels = [label for _, label in labelled]
    words = [{word for clause in asked_clauses(each.text, each.scope) for word in clause} for each in parsed]
    common = {word for word, count in Counter(word for each in words for word in each).items() if count >= COMMON_CASES}
    uses = Counter(word for each, label in zip(words, labels, strict=True) if label == "supported" for word in each)
    entries = [entry for entry in load_pack().entries.values() if entry.decision == "supported"]
    prose = " ".join(text for entry in entries for text in (entry.say, entry.offer, *entry.cues, *entry.hints))
    ours = set(map(base_form, re.findall(r"[a-z]\w*", prose.lower())))
    # A case does not make its own words familiar, or no supported case would hold a strange word as new ones do.
    rows = [
        features(
            each.text,
            each.scope,
            each.signs(),
            lambda word, own=label == "supported": word in ours or uses[word] > own,
            common,
        )
        for each, label in zip(parsed, labels, strict=True)
    ]
    lines = [HEADER, "familiar\t" + " ".join(sorted(ours | set(uses))), "common\t" + " ".join(sorted(common))]
    for name, weights in fit(rows, labels).items():
        if abs(weights).max() >= LEAST_HUNDREDTHS:
            lines.append(f"{name}\t{' '.join(map(str, weights))}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    labelled = cases()
    weights = train(labelled)
    (ROOT / "context_pack/language/weights.txt").write_bytes(weights.encode())
    print(f"{len(labelled)} cases, {len(weights.splitlines()) - 3} features")
