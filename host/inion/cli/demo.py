from pathlib import Path
from typing import Any

import click

from inion.agent.answer import open_conversation, respond
from inion.errors import InionError
from inion.formats.registry import write
from inion.output import unused
from inion.recording.model import Marker
from inion.report.sections import findings, grade_line, retention
from inion.routing.rehearsal import rehearse
from inion.run import analyze
from inion.sources.faults import Faults
from inion.sources.replay import Replay
from inion.streaming.stream import Stream
from inion.study.job import INDEX
from inion.study.wording import group_findings
from inion.virtual.synthetic import synthetic

_LENGTH_S = 150
_EYES_CLOSED_S = (15.0, 35.0)
_LOOSE = ("O1", 45.0, 52.0)
# (start, length): the first fits in the headset's buffer, and the second does not.
_OUTAGES_S = ((65.0, 6.0), (100.0, 17.4))
_PEOPLE, _BLOCK_S = 3, 10
_QUESTIONS = ("Why is part of my plot blank?", "Can it tell whether I am depressed?")


@click.command()
@click.option("--out", type=click.Path(path_type=Path), help="A new or empty folder. Default: inion-demo.")
def command(out: Path | None) -> None:
    """Record, analyse and question a synthetic session. It needs no hardware and no network."""
    out = out or unused(Path(), "inion-demo")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InionError(f"{out} already exists and is not an empty folder. Choose another with --out.", "exists")
    out.mkdir(parents=True, exist_ok=True)
    _say("Everything here is synthetic: a generated signal, through the real firmware on an emulated headset.")
    _record(out / "session.inion")

    _step("2. Analyse")
    result = analyze(out / "session.inion", "load", out=out / "report")
    for line in (grade_line(result), *retention(result), *result.quality.warnings[:1], findings(result)[0]):
        _say(line, "   ")

    _step("3. Run an experiment")
    _experiment(out)

    _step("4. Ask")
    for question in _QUESTIONS:
        _say(f"> {question}", "   ")
        _say(respond(open_conversation(result=result), question).answer, "   ")

    _step("5. Put the gate before an assistant")
    gate_log = rehearse(out / "gate", lambda text: _say(text, "   "))
    click.echo(f"\nReport: {out / 'report' / 'report.html'}")
    click.echo(f"The experiment: {out / 'study-results' / INDEX}")
    click.echo(f"The gate's log: {gate_log}")
    click.echo(f"Watch it live: inion live --replay {out / 'session.inion'}")


def _record(path: Path) -> None:
    closed_s, opened_s = _EYES_CLOSED_S
    markers = [Marker(closed_s, "eyes closed", opened_s - closed_s)]
    signal = synthetic(_LENGTH_S, eyes_closed=[_EYES_CLOSED_S], loose=[_LOOSE], markers=markers)
    _step("1. Record")
    outages = " and ".join(f"{length_s:g} s" for _, length_s in _OUTAGES_S)
    _say(f"{_LENGTH_S} s, in which {_LOOSE[0]} comes loose and the radio drops out for {outages}.", "   ")
    with Stream(Replay(signal, fast=True, faults=Faults(outages=_OUTAGES_S)), record=path) as stream:
        for _ in stream:
            pass
    health = stream.health
    _say(
        f"The headset resent {health.resent_samples:,} samples. {health.lost_samples:,} had left its buffer, and are "
        "in the file as a gap of exactly that length.",
        "   ",
    )


def _experiment(out: Path) -> None:
    """Three synthetic people open and close their eyes in turn."""
    _say(f"{_PEOPLE} people each keep their eyes open and then closed for {_BLOCK_S} s, three times.", "   ")
    markers = [Marker(_BLOCK_S * at, ("eyes open", "eyes closed")[at % 2], _BLOCK_S) for at in range(6)]
    closed = [(marker.onset_s, marker.onset_s + _BLOCK_S) for marker in markers[1::2]]
    for person in range(1, _PEOPLE + 1):
        recording = synthetic(6 * _BLOCK_S, seed=person, eyes_closed=closed, alpha_hz=9 + person / 2, markers=markers)
        write(recording, out / "study" / f"sub-{person}_task-eyes.npz")
    group: Any = analyze(out / "study", "conditions", baseline="eyes open", out=out / "study-results")
    _say(" ".join(group_findings(group)), "   ")


def _step(title: str) -> None:
    click.secho(f"\n{title}", bold=True)


def _say(text: str, indent: str = "") -> None:
    for line in filter(None, text.splitlines()):
        click.echo(click.wrap_text(line, 110, indent, indent))
