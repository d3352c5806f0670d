"""`inion live`."""

import os
import secrets
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, get_args
from urllib.parse import quote

import click

from inion.cli.sources import SourceCommand, chosen_source, layout_options
from inion.cli.stopping import stopped_as_by_ctrl_c
from inion.errors import InionError
from inion.live.control import RecordingControl
from inion.live.experiment.protocol import load_protocol, shipped_protocols
from inion.live.extension import Extension
from inion.live.folders import RecordingFolder
from inion.live.guard import LOOPBACK, parse_origin
from inion.live.reports import plan_reports
from inion.live.server import LiveServer, listen, make_app
from inion.live.session import LiveSession
from inion.live.study.field_day import FieldDay
from inion.live.study.ledger import LEDGER_NAME
from inion.output import claim_file
from inion.recording.names import RecordingName
from inion.recording.signal import Hardware, Signal
from inion.sources.table import SourceOptions
from inion.streaming.stream import Stream

_LEAST_TOKEN = 16
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command(cls=SourceCommand)
@layout_options
@click.option("--port", default=8765, show_default=True, type=click.IntRange(0, 65535), help="0 takes a free one.")
@click.option("--record", metavar="OUT.inion", type=click.Path(dir_okay=False, path_type=Path), help="Record at once.")
@click.option("--study", metavar="FOLDER", type=click.Path(file_okay=False, path_type=Path),
              help="Record participants into this folder, each under their id.")  # fmt: skip
@click.option("--protocol", metavar="FILE.toml", help=f"Blocks or trials, or: {', '.join(shipped_protocols())}.")
@click.option("--session", metavar="LABEL", help="In a study: the visit, for the files' names.")
@click.option("--task", metavar="LABEL", help="In a study: the task, for the files' names. Default: the protocol's.")
@click.option("--workflow", metavar="NAME", help="For each recording's report. Default: the protocol's, or load.")
@click.option(
    "--hardware", type=click.Choice(get_args(Hardware)), help="Whose quality limits to use. Recordings keep it."
)
@click.option("--lsl", is_flag=True, help="Publish the EEG and the markers on LSL.")
@click.option("--lsl-markers", metavar="NAME", help="Take markers from the LSL stream of this name.")
@click.option("--allow-origin", multiple=True, metavar="ORIGIN", help="Let the pages of this site use the API.")
@click.option(
    "--listen", "host", default="127.0.0.1", metavar="ADDRESS", help="Beyond loopback needs INION_LIVE_TOKEN."
)
@click.option("--gate", metavar="TOOLS.toml", type=_FILE, help="Also run the route gate, with this allow-list.")
@click.option("--gate-log", type=_FILE, help="With --gate: a new file. Default: gate-log.jsonl, or the next free name.")
@click.option("--calibration", type=_FILE, help="With --gate: an earlier calibration, in place of one on the page.")
@click.option("--decoder", metavar="FILE.py:FUNCTION", help="With --gate: a decoder of your own that proposes actions.")
@click.option("--run-tools", is_flag=True, help="With --gate: run tools even if the signal is not a live wearer's.")
def command(
    channels: str | None,
    unit: str | None,
    port: int,
    record: Path | None,
    study: Path | None,
    protocol: str | None,
    session: str | None,
    task: str | None,
    workflow: str | None,
    hardware: Hardware | None,
    lsl: bool,
    lsl_markers: str | None,
    allow_origin: tuple[str, ...],
    host: str,
    gate: Path | None,
    gate_log: Path | None,
    calibration: Path | None,
    decoder: str | None,
    run_tools: bool,
    **source_flags: Any,
) -> None:
    """Serve a page that shows the signal and each electrode, records, and takes markers. Ctrl-C ends it."""
    kind, value = chosen_source(source_flags, channels=channels, unit=unit)
    if study is None and (protocol or session or task):
        raise click.UsageError("--protocol, --session and --task go with --study.")
    if study and record:
        raise click.UsageError("A study names its own files, so leave out --record.")
    if gate is None and (gate_log or calibration or decoder or run_tools):
        raise click.UsageError("--gate-log, --calibration, --decoder and --run-tools go with --gate.")
    own_token = os.environ.get("INION_LIVE_TOKEN", "")
    if (host not in LOOPBACK or own_token) and len(own_token) < _LEAST_TOKEN:
        raise click.UsageError(f"Set INION_LIVE_TOKEN to a secret of {_LEAST_TOKEN} characters or more.")
    token = own_token or secrets.token_urlsafe(24)
    try:
        origins = [parse_origin(origin) for origin in allow_origin]
    except InionError as error:
        raise click.UsageError(str(error)) from error

    with ExitStack() as stack:
        stack.enter_context(stopped_as_by_ctrl_c())
        listener = stack.enter_context(listen(host, port))
        source = kind.open(value, SourceOptions(patient=True, channels=channels, unit=unit))
        if study is None:
            folder = RecordingFolder(record.parent if record else Path(), plan_reports(workflow))
        else:
            folder = _open_study(stack, study, protocol, RecordingName(session=session, task=task), workflow)
        stream = stack.enter_context(Stream(source, record=record, hardware=hardware))
        control = RecordingControl(stream, folder)
        live = LiveSession(stream, control, kind.describe(value), kind.expected)
        if lsl:
            _publish_on_lsl(live, stream.header.signal if stream.header else kind.expected)
        extensions: list[Extension] = []
        if gate:
            from inion.live.gating.api import gate_extension
            from inion.live.gating.gate import GateFlags, LiveGate

            flags = GateFlags(gate, gate_log, calibration, decoder, run_tools, value if kind.name == "device" else None)
            extensions.append(gate_extension(stack.enter_context(LiveGate(live, flags))))
        stack.enter_context(live)
        stack.enter_context(control)
        if lsl_markers:
            from inion.live.lsl import MarkerInlet

            stack.enter_context(MarkerInlet(lsl_markers, control.mark, click.echo, stream.leave_out))
        app = make_app(live, token, guards_all=bool(own_token), origins=origins, extensions=extensions)
        server = LiveServer(app, live)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        with suppress(KeyboardInterrupt):
            click.echo(f"Open {address}?token={quote(token)} in a browser. Ctrl-C ends the session.")
            server.run([listener])
    if finished := control.state().finished:
        click.echo(f"The last recording is {finished}.")
    if live.failure:
        raise live.failure


def _open_study(
    stack: ExitStack, path: Path, name: str | None, naming: RecordingName, workflow: str | None
) -> FieldDay:
    protocol = load_protocol(name) if name else None
    plan = plan_reports(workflow, protocol)
    naming = RecordingName(session=naming.session, task=naming.task or (protocol.task if protocol else "rest"))
    stack.enter_context(claim_file(path / LEDGER_NAME, overwrite=True))
    return stack.enter_context(closing(FieldDay(path, plan, naming, protocol)))


def _publish_on_lsl(live: LiveSession, signal: Signal | None) -> None:
    from inion.live.lsl import Outlets

    outlets = Outlets(signal, lambda: live.stream.health.measured_rate_hz)
    live.block_sinks.append(outlets.push_block)
    live.control.marker_sinks.append(lambda marker, at_s: outlets.push_marker(marker.text, at_s))
