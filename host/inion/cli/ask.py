import io
import json
import shutil
import sys
import textwrap
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import click

from inion.agent import encoder
from inion.agent.answer import answer_in, open_conversation, requests_for
from inion.errors import InionError


@click.command()
@click.argument("question", nargs=-1)
@click.option(
    "--in", "folder", type=click.Path(path_type=Path), metavar="FOLDER", help="The recordings that a request is about."
)
@click.option("--run", is_flag=True, help="Run the request's command, and answer from its result.")
@click.option("--result", type=click.Path(path_type=Path), metavar="DIR", help="Answer from this result or study.")
@click.option(
    "--recording",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Run a feasible request on this. Repeat it for several of one person's.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object an answer.")
@click.option("--show-request", is_flag=True, help="Print what a language model would be sent, and send nothing.")
@click.option("--fetch-encoder", is_flag=True, help="Download the optional sentence encoder (480 MB), once.")
def command(
    question: tuple[str, ...],
    folder: Path | None,
    run: bool,
    result: Path | None,
    recording: tuple[Path, ...],
    as_json: bool,
    show_request: bool,
    fetch_encoder: bool,
) -> None:
    """Ask for an analysis, a figure of a result, or how to do something. With no QUESTION, a conversation.

    It needs no network. A language model is used only if INION_LLM_URL and INION_LLM_MODEL are set.
    """
    if recording and (result or folder):
        raise click.UsageError("Give --recording, or else --result or --in.")
    conversation = open_conversation(folder, run and not show_request, result, recording or None, jobs=None)

    def reply(text: str) -> None:
        if show_request:
            click.echo(json.dumps(requests_for(conversation, text), indent=2))
            return
        answer = answer_in(conversation, text)
        click.echo(json.dumps(asdict(answer)) if as_json else _for_terminal(answer.answer))

    if fetch_encoder:
        click.echo(f"The encoder is in {encoder.fetch()}.", err=bool(question))
    if question:
        reply(" ".join(question))
    elif not fetch_encoder:
        _converse(reply)


def _for_terminal(text: str) -> str:
    if not sys.stdout.isatty():
        return text
    width = min(shutil.get_terminal_size().columns, 100)
    # The closing command gets a line of its own, to be copied.
    lines = text.replace(": `inion", ":\n  `inion").splitlines()
    return "\n".join(line if line.startswith("  ") else textwrap.fill(line, width) for line in lines)


def _converse(reply: Callable[[str], None]) -> None:
    prompt = "\n> " if sys.stdin.isatty() else ""
    if isinstance(sys.stdin, io.TextIOWrapper):
        # One stray byte in a piped file must not cost the other questions their answers.
        sys.stdin.reconfigure(encoding=None if prompt else "utf-8-sig", errors="replace")
    if prompt:
        click.echo("Ask for an analysis, a figure, or how to do something. Type quit to leave.")
    while True:
        try:
            line = input(prompt).strip()
        except (EOFError, KeyboardInterrupt):
            return
        if line.lower() in ("quit", "exit", "q"):
            return
        try:
            if line:
                reply(line)
        except InionError as error:
            click.echo(f"Error: {error}", err=True)
