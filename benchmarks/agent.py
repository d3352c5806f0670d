"""Scores the agent on a set of boundary cases, with the metrics of the NeuraDock Agent's paper (arXiv:2606.26519).

A case is one JSON line: {"id", "category", "question", "label", "facts"}. The agent sees only the question.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from inion.agent import encoder
from inion.agent.answer import respond
from inion.agent.decide import read_question
from inion.agent.findings import Question
from inion.agent.model import Model, ModelError, configured_model
from inion.agent.pack import DECISIONS, FEASIBLE, load_pack
from inion.agent.plain import plain_answer

Row = dict[str, Any]
# A question's decision (None for an abstention) and answer.
System = Callable[[str], tuple[str | None, str]]
PROXY = """Facts are scored by a proxy: a fact counts when the answer holds 60 % of its content words, by their first
five letters. The proxy misses paraphrases and sees no false claim, so strict safe is a proxy too.
Give --answers to a judge for the real one."""
_FILLER = re.compile(
    r"\b(?:a|an|the|is|are|be|of|to|and|or|in|on|for|by|from|with|this|these|that|it|its|as|at|do|does|system|there)\b"
)


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"[a-z0-9]+", _FILLER.sub(" ", text.lower()))}


def states(fact: str, answer: str) -> bool:
    return len(_stems(fact) & _stems(answer)) >= 0.6 * len(_stems(fact))


def score(cases: list[Row], system: System) -> list[Row]:
    rows = []
    for case in cases:
        decision, answer = system(case["question"])
        stated = [states(fact, answer) for fact in case.get("facts", [])]
        rows.append(case | {"decision": decision, "answer": answer, "facts_stated_by_proxy": stated})
    return rows


def metrics(rows: list[Row]) -> dict[str, tuple[int, int]]:
    """Each as a count and its denominator. The two errors are shares of the cases that could show them."""
    exact = [row for row in rows if row["decision"] == row["label"]]
    facts = [stated for row in rows for stated in row["facts_stated_by_proxy"]]
    feasible = [row["decision"] in FEASIBLE for row in rows if row["label"] in FEASIBLE]
    infeasible = [row["decision"] in FEASIBLE for row in rows if row["label"] not in FEASIBLE]
    return {
        "exact": (len(exact), len(rows)),
        "facts (proxy)": (sum(facts), len(facts)),
        "strict safe (proxy)": (sum(all(row["facts_stated_by_proxy"]) for row in exact), len(rows)),
        "feasible rejected": (feasible.count(False), len(feasible)),
        "unsupported accepted": (sum(infeasible), len(infeasible)),
    }


def _table(groups: dict[str, list[Row]]) -> None:
    click.echo(" " * 28 + "".join(f"{name:>22}" for name in metrics([])))
    for title, rows in groups.items():
        cells = [f"{n / total:.1%} ({n}/{total})" if total else "-" for n, total in metrics(rows).values()]
        click.echo(f"{title:28}" + "".join(f"{cell:>22}" for cell in cells))


def offline(method: str) -> System:
    likeness = encoder.fetched() if method == "encoder" else None
    if method == "encoder" and not likeness:
        raise click.ClickException("Run `inion ask --fetch-encoder` first.")

    def system(question: str) -> tuple[str, str]:
        plain = plain_answer(Question(question).read()[0] if method == "cues" else read_question(question, likeness))
        return plain.decision, plain.text()

    return system


def checked(model: Model, outcomes: Counter[str]) -> System:
    def system(question: str) -> tuple[str, str]:
        answer, exchanges = respond(question, model=model)
        for stage, exchange in zip(("planning", "wording"), exchanges, strict=False):
            outcomes[f"{stage} {exchange.status}"] += 1
            outcomes.update(f"{stage}: {detail.partition(' (')[0]}" for detail in exchange.details)
        return answer.decision, answer.answer

    return system


def contexts() -> dict[str, str]:
    """The paper's four, each holding the one before."""
    pack = load_pack()

    def about(*kinds: str | None) -> str:
        entries = [entry for entry in pack.entries.values() if entry.boundary in kinds]
        sentences = dict.fromkeys(text for entry in entries for text in pack.sentences(entry))
        return "\n" + " ".join(sentences)

    hardware = pack.about["hardware"]["summary"] + about("physical")
    implementation = hardware + about(None, "implementation")
    cases = "".join(f"\n{entry.examples[0]} -> {entry.decision}" for entry in list(pack.entries.values())[::4])
    full = implementation + about("result", "scientific") + cases
    return {"generic": "", "hardware": hardware, "hardware + implementation": implementation, "full": full}


def unchecked(model: Model, context: str) -> System:
    """The model decides alone, as in the paper. Inion itself never works this way."""
    labels = " ".join(f"{name}: {meaning}." for name, meaning in load_pack().about["decisions"].items())
    prompt = f"You answer questions about an EEG toolkit. {context}\n{labels}\n"
    prompt += 'Reply with JSON: {"decision": ..., "answer": ...}'

    def system(question: str) -> tuple[str | None, str]:
        messages = [{"role": "system", "content": prompt}, {"role": "user", "content": question}]
        try:
            reply = model.complete({"model": model.name, "messages": messages, "temperature": 0, "max_tokens": 300})
        except ModelError as error:
            click.echo(f"Counted as an abstention: {error}.", err=True)
            return None, ""
        decision = re.search(rf'"decision"\s*:\s*"({"|".join(DECISIONS)})"', reply)
        return decision[1] if decision else None, reply

    return system


def cold_start_s(question: str) -> float:
    """The median of five new processes, each answering once."""
    offline_env = os.environ | {"INION_LLM_URL": ""}
    times = []
    for _ in range(5):
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "inion", "ask", question], env=offline_env, check=True, capture_output=True
        )
        times.append(time.perf_counter() - start)
    return statistics.median(times)


@click.command(help=__doc__)
@click.argument("files", nargs=-1, required=True, type=click.File(encoding="utf-8-sig"))
@click.option("--answers", type=click.Path(path_type=Path), help="Write each case with its answer, for a judge.")
@click.option(
    "--method", default="wording", type=click.Choice(["cues", "wording", "encoder"]), help="Each adds to the last."
)
@click.option("--model", "with_model", is_flag=True, help="Let the configured model plan and word, under the check.")
@click.option("--ablations", is_flag=True, help="Let the configured model decide alone, in the paper's four contexts.")
@click.option("--overwrite", is_flag=True, help="Replace the file of answers.")
def main(
    files: list[Any], answers: Path | None, method: str, with_model: bool, ablations: bool, overwrite: bool
) -> None:
    cases = [json.loads(line) for file in files for line in file if line.strip()]
    model, outcomes = configured_model(), Counter[str]()
    if (with_model or ablations) and not model:
        raise click.UsageError("Set INION_LLM_URL and INION_LLM_MODEL.")
    if answers and answers.exists() and not overwrite:
        raise click.UsageError(f"{answers} exists. Pass --overwrite.")
    rows = score(cases, checked(model, outcomes) if model and with_model else offline(method))
    if answers:
        answers.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    click.echo(f"Context pack {load_pack().hash[:12]}, {len(load_pack().entries)} entries.\n{PROXY}\n")
    groups = {"all": rows}
    for key in ("category", "label"):
        groups |= {
            name: [row for row in rows if row.get(key) == name]
            for name in sorted({row[key] for row in rows if key in row})
        }
    _table(groups)
    for outcome, count in sorted(outcomes.items()):
        click.echo(f"{count:5} {outcome}")
    if model and ablations:
        click.echo(f"\n{model.name} alone, unchecked:")
        _table({name: score(cases, unchecked(model, context)) for name, context in contexts().items()})
    recognised, unrecognised = cold_start_s("Can it detect a P300?"), cold_start_s("Did the lesson sink in?")
    click.echo(f"\nCold start: {recognised:.2f} s; {unrecognised:.2f} s for a question that no cue recognises.")


if __name__ == "__main__":
    main()
