"""Scores the agent on a file of JSON lines, each with a `question` and, for decisions, its `label`.

    python benchmarks/agent.py decisions CASES.jsonl          # with the encoder if it is fetched
    python benchmarks/agent.py floor CASES.jsonl              # with a mock model that picks the mildest entry offered
    python benchmarks/agent.py answers CASES.jsonl OUT.jsonl  # for a judge; with the language model if one is set

A case for `answers` may name a `folder` or a `result`, and have `earlier` questions of the same conversation.
The two error rates are shares of all the cases. `--misses` lists the wrong decisions.
"""

import argparse
import json
import re
import shlex
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import click

from inion.agent import encoder
from inion.agent.answer import answer_in, open_conversation, respond
from inion.agent.llm.model import LanguageModel
from inion.agent.pack import FEASIBLE
from inion.cli import main as inion_command

Case = dict[str, Any]


def read_lines(path: Path) -> list[Case]:
    return [json.loads(line) for line in path.read_text("utf-8-sig").splitlines() if line.strip()]


def report(title: str, cases: Sequence[Case], found: Sequence[tuple[str, list[str]]], misses: bool) -> None:
    """`found` has each case's decision and entries."""
    pairs = [(case["label"], decision) for case, (decision, _) in zip(cases, found, strict=True)]
    counts = {
        "exact": sum(label == decision for label, decision in pairs),
        "feasible rejected": sum(label in FEASIBLE and decision not in FEASIBLE for label, decision in pairs),
        "infeasible accepted": sum(label not in FEASIBLE and decision in FEASIBLE for label, decision in pairs),
    }
    print(f"{title}, {len(cases)} cases:", ", ".join(f"{key} {n / len(cases):.1%} ({n})" for key, n in counts.items()))
    for case, (decision, entries) in zip(cases, found, strict=True):
        if misses and case["label"] != decision:
            print(f"  {case['label']} -> {decision} {entries}: {case['question']}")


@contextmanager
def lenient_model() -> Iterator[LanguageModel]:
    """A chat server that picks the first supported entry that it is offered, and words an answer as it was drafted."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            picks = re.findall(r"(?m)^(\S+) \(supported\)", request["messages"][0]["content"])[:1]
            reply = json.loads(request["messages"][1]["content"]).get("draft") or json.dumps({"entries": picks})
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": reply}}]}).encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield LanguageModel(f"http://127.0.0.1:{server.server_port}/v1", "mock")
        finally:
            server.shutdown()


def score(title: str, cases: Sequence[Case], model: LanguageModel | None, misses: bool) -> None:
    answers = [respond(open_conversation(), case["question"], model) for case in cases]
    title += f", {'with' if encoder.fetched() else 'without'} the encoder"
    report(title, cases, [(answer.decision, answer.sources[:1]) for answer in answers], misses)


def command_fault(line: str) -> str | None:
    """Why the real command line would not parse this. Placeholders, such as FILE, stand for any value."""
    command, arguments = inion_command, shlex.split(line)[1:]
    context = click.Context(command)
    while isinstance(command, click.Group) and arguments and not arguments[0].startswith("-"):
        if (command := command.get_command(context, arguments.pop(0))) is None:
            return "there is no such command"
    try:
        values, left_over, _ = command.make_parser(click.Context(command)).parse_args(arguments)
        for parameter in command.get_params(context):
            value = values.get(str(parameter.name))
            if isinstance(value, str) and not isinstance(parameter.type, click.Path | click.File):
                parameter.type.convert(value, parameter, None)
    except click.UsageError as error:
        return error.format_message()
    return f"{left_over} is left over" if left_over else None


def commands_in(text: str) -> list[str]:
    """The whole commands in an answer. A bare name, such as `inion live`, is among them."""
    return [line for line in re.findall(r"`(inion [^`]*)`", text) if re.search(r" [A-Z]", line) or " -" not in line]


def write_answers(cases: Sequence[Case], out: Path) -> int:
    rows = []
    for case in cases:
        conversation = open_conversation(case.get("folder"), result=case.get("result"))
        *_, answer = [answer_in(conversation, question) for question in (*case.get("earlier", ()), case["question"])]
        faults = {line: command_fault(line) for line in [*commands_in(answer.answer), answer.alternative] if line}
        rows.append(case | asdict(answer) | {"bad_commands": {line: why for line, why in faults.items() if why}})
    out.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8")
    bad = [row["bad_commands"] for row in rows if row["bad_commands"]]
    print(f"Wrote {len(rows)} answers to {out}. {len(bad)} have a command that does not parse.", *bad, sep="\n")
    return bool(bad)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=["decisions", "floor", "answers"])
    parser.add_argument("cases", type=Path)
    parser.add_argument("file", type=Path, nargs="?")
    parser.add_argument("--misses", action="store_true")
    given = parser.parse_args(arguments)
    if given.job == "answers" and not given.file:
        parser.error(f"{given.job} needs a second file")
    cases = read_lines(given.cases)
    if given.job == "answers":
        return write_answers(cases, given.file)
    if given.job == "decisions":
        score("No language model", cases, None, given.misses)
    else:
        with lenient_model() as model:
            score("A lenient mock model", cases, model, given.misses)
    return 0


if __name__ == "__main__":
    sys.exit(main())
