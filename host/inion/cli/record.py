"""`inion record`."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.live import Live
from rich.text import Text

from inion.cli.sources import SourceCommand, chosen_source, layout_options
from inion.cli.stopping import stopped_as_by_ctrl_c
from inion.errors import InionError
from inion.recording.model import Block, Flag, Gap
from inion.sources.table import SourceOptions
from inion.streaming.health import Health
from inion.streaming.stream import Stream

_MOST_GAPS_LISTED = 10


@click.command(cls=SourceCommand)
@layout_options
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--duration", metavar="S", type=click.FloatRange(0, min_open=True), help="Stop after this many seconds.")
@click.option("--fast", is_flag=True, help="Replay as fast as possible.")
@click.option("--board", metavar="FILE", type=click.Path(path_type=Path), help="Replay with this board file.")
@click.option("--firmware", metavar="FOLDER", type=click.Path(path_type=Path), help="Replay on this changed firmware.")
@click.option(
    "--capture",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also keep all that comes over the link, for --replay.",
)
@click.option("--overwrite", is_flag=True, help="Replace OUT if it exists, once the first sample has come.")
def command(
    out: Path,
    duration: float | None,
    fast: bool,
    board: Path | None,
    firmware: Path | None,
    capture: Path | None,
    overwrite: bool,
    channels: str | None,
    unit: str | None,
    **source: Any,
) -> None:
    """Record to OUT.inion, until the source or the duration ends, or Ctrl-C."""
    kind, value = chosen_source(source, fast=fast, board=board, firmware=firmware, channels=channels, unit=unit)
    for path in filter(None, (out, capture)):
        if kind.is_file and path.exists() and value.exists() and path.samefile(value):
            raise InionError(f"{path} is the file being replayed. Choose another name.")
    options = SourceOptions(fast=fast, board=board, firmware=firmware, channels=channels, unit=unit)
    opened = kind.open(value, options)
    gaps: list[Gap] = []
    with (
        stopped_as_by_ctrl_c(),
        Stream(opened, duration_s=duration, record=out, capture=capture, overwrite=overwrite) as stream,
    ):
        try:
            _watch(stream, gaps)
        except KeyboardInterrupt:
            _stop(stream, gaps)
    if not (stream.header and stream.finished and stream.finished.has_samples):
        raise InionError("No samples arrived, so nothing was written.", "no_samples")
    summary = _summary(stream.finished.path, stream.health, gaps, stream.header.signal.rate_hz)
    click.echo("\n".join([summary, *stream.header.notes, *stream.health.notes]))


def _stop(stream: Stream, gaps: list[Gap]) -> None:
    if stream.health.state == "stalled":
        click.echo("The source is silent. Waiting a moment for it; what does not come will be a gap.", err=True)
    with suppress(KeyboardInterrupt):
        stream.close()
    for block in stream:
        _note_gap(block, gaps)


def _watch(stream: Stream, gaps: list[Gap]) -> None:
    """Keep a status line on a terminal. In a log, say only what changes."""
    console = Console(stderr=True)
    state, error, shown_s = "connecting", None, 0.0
    electrodes, told = "", 0
    with Live(console=console, auto_refresh=False, transient=True) as live:
        while not stream.ended:
            if (block := stream.read(0.2)) is not None:
                _note_gap(block, gaps)
                electrodes = _electrodes(block)
            if time.monotonic() - shown_s < 0.2:
                continue
            health, shown_s = stream.health, time.monotonic()
            notes = [*stream.header.notes, *health.notes] if stream.header else []
            for note in notes[told:] if console.is_terminal else []:  # A log gets them once, with the summary.
                console.print(Text(note), soft_wrap=True)
            told = len(notes)
            if health.state == "ended":
                continue
            if health.state != state and "stalled" in (state, health.state):
                news = "No samples are arriving. Still trying." if health.state == "stalled" else "Samples are back."
                console.print(Text(f"{_clock(health)} {news}"), soft_wrap=True)
            if health.last_error not in (error, None):
                console.print(Text(f"{_clock(health)} {health.last_error}"), soft_wrap=True)
            state, error = health.state, health.last_error
            live.update(Text(_status_line(health, electrodes)), refresh=True)


def _note_gap(block: Block, gaps: list[Gap]) -> None:
    if (gap := block.gap) is None:
        return
    if gaps and gaps[-1].start_sample + gaps[-1].sample_count == gap.start_sample:
        last = gaps.pop()
        gap = Gap(last.start_sample, last.sample_count + gap.sample_count, last.estimated or gap.estimated)
    gaps.append(gap)


def _electrodes(block: Block) -> str:
    bad = (block.flags[:, -1] & (Flag.LEAD_OFF | Flag.CLIPPED | Flag.FLAT).value).astype(bool)
    return " ".join(name for name, is_bad in zip(block.channels, bad, strict=True) if is_bad)


def _clock(health: Health) -> str:
    minutes, seconds = divmod(int(health.recorded_s), 60)
    return f"{minutes}:{seconds:02}"


def _status_line(health: Health, electrodes: str) -> str:
    parts = [f"{_clock(health)} {health.state}", f"resent {health.resent_samples:,}", f"lost {health.lost_samples:,}"]
    if health.battery_v is not None:
        parts.append(f"battery {health.battery_v:.2f} V")
    if health.too_slow:
        parts.append("LINK TOO SLOW")
    if electrodes and health.state == "streaming":
        parts.append(f"check {electrodes}")
    return " | ".join(parts)


def _summary(out: Path, health: Health, gaps: list[Gap], rate_hz: float) -> str:
    seconds = (health.received_samples + health.lost_samples) / rate_hz
    lines = [f"Wrote {out}: {health.received_samples:,} samples over {seconds:.1f} s."]
    if gaps:
        lines.append(f"{health.lost_samples:,} samples are missing, in {len(gaps):,} gap{'s' * (len(gaps) > 1)}:")
    else:
        lines.append("No samples are missing.")
    for gap in gaps[:_MOST_GAPS_LISTED]:
        count = f"about {gap.sample_count:,} (estimated)" if gap.estimated else f"{gap.sample_count:,}"
        lines.append(f"  {count} from sample {gap.start_sample:,} ({gap.start_sample / rate_hz:.2f} s)")
    if len(gaps) > _MOST_GAPS_LISTED:
        lines.append(f"  and {len(gaps) - _MOST_GAPS_LISTED:,} more, which the file lists")
    counts = {
        "samples recovered by resending": health.resent_samples,
        "reconnects": health.reconnects,
        "headset reboots": health.reboots,
        "frames refused": health.refused_frames,
        "commands refused by the headset": health.refused_commands,
    }
    if told := [f"{name}: {count:,}" for name, count in counts.items() if count]:
        lines.append(f"Link: {'; '.join(told)}.")
    if health.last_error:
        lines.append(f"Last trouble: {health.last_error}")
    return "\n".join(lines)
