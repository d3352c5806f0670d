"""XDF, as LabRecorder writes it, read with pyxdf: one stream of samples, and the markers of all the others."""

import logging
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import numpy as np

from inion.errors import InionError
from inion.formats.lsl_description import (
    CHANNEL_FIELDS,
    StreamChannel,
    is_unlabelled,
    read_description,
    stream_channels,
    unlabelled_error,
)
from inion.formats.origin import infer_unit
from inion.formats.text.row_times import Counts, Timing, timing
from inion.recording.auxiliary import Auxiliary, auxiliary_kind
from inion.recording.events import Assumption
from inion.recording.exchange.annotations import unplaced
from inion.recording.exchange.triggers import CodeStream, trigger_events
from inion.recording.layout import Layout
from inion.recording.limits import check_rate, check_size
from inion.recording.model import Floats, Marker, Recording
from inion.recording.sites import printable
from inion.recording.spans import gaps_between_rows
from inion.unused import Unused

# As pyxdf gives a stream: each element of its XML is a list of dictionaries or texts.
XdfStream = dict[str, Any]
# From times on LSL's clock to seconds on the EEG's sample clock.
ToSampleClock = Callable[[Floats], Floats]

# pyxdf's own threshold for a break in a stream.
_SURE_BREAK_S = 1.0
# Streams on one clock are never this far apart.
_OTHER_CLOCK_S = 86_400


def read_xdf(path: Path, layout: Layout) -> Recording:
    """The EEG stream, with jumps in its times as gaps, and other streams' markers and sensors on its sample clock."""
    streams, unused = _load(path)
    stream = _chosen(streams, layout.xdf_stream)
    samples, times_s, channels = stream["time_series"], stream["time_stamps"], _channels(stream)
    if is_unlabelled(channels) and layout.channels is None and _has_counter(samples):
        raise unlabelled_error(len(channels))
    reading = read_description(channels, _text(stream["info"], "type"), layout)

    found = _timing(times_s, _nominal_hz(stream))
    check_size(len(reading.scales), len(times_s), found.missing.sum())
    places = np.append(0, np.cumsum(found.missing + 1))
    values = np.full((len(reading.scales), places[-1] + 1), np.nan)
    values[:, places] = reading.values(samples)
    data_uv, auxiliary = np.split(values, [len(reading.selection.eeg)])
    assumed = []
    if len(reading.unitless) == len(data_uv):
        scale, assumed = infer_unit(data_uv, found.rate_hz)
        data_uv *= scale
    if reading.unitless and not assumed:
        assumed = [Assumption("unit", "Channels that name no unit were read as microvolts.")]

    clock = partial(_on_sample_clock, times_s=times_s, places=places, rate_hz=found.rate_hz)
    markers = []
    for at in reading.triggers:
        rows, codes = trigger_events(np.rint(np.nan_to_num(samples[:, at])).astype(np.int64))
        markers += map(Marker, (places[rows] / found.rate_hz).tolist(), map(str, codes.tolist()))
    for other in streams:
        if not _is_signal(other):
            placed, left_out = _markers(other, times_s, clock)
            markers += placed
            unused += left_out
    fields = reading.selection.fields(
        data_uv,
        found.rate_hz,
        auxiliary,
        # No counter vouches for a length that comes from LSL's clock.
        gaps=gaps_between_rows(found.missing, 1, found.missing > 0),
        breaks=places[list(found.break_rows)].tolist(),
        markers=sorted(markers, key=lambda marker: marker.onset_s),
        notes=found.notes,
        assumed=assumed,
        unused=unused,
    )
    recording = Recording(**fields)
    for other in streams:
        if _is_signal(other) and other is not stream:
            recording = _with_sensor(recording, other, clock)
    return recording


def _has_counter(samples: np.ndarray) -> bool:
    """Whether a channel counts the samples, as no electrode does."""
    steps = np.diff(samples[:1000].astype(np.float64), axis=0)
    return len(steps) > 10 and bool(((steps == 1).mean(axis=0) > 0.9).any())


def _markers(stream: XdfStream, eeg_s: Floats, clock: ToSampleClock) -> tuple[list[Marker], list[Unused]]:
    events = _events(stream)
    onsets_s = clock(np.array([at_s for at_s, _ in events])).round(9).tolist()
    markers = [Marker(onset_s, text) for onset_s, (_, text) in zip(onsets_s, events, strict=True)]
    if markers and min(abs(at_s - eeg_s[0]) for at_s, _ in events) > _OTHER_CLOCK_S + np.ptp(eeg_s):
        cause = (
            f"cannot be placed: the stream {_text(stream['info'], 'name')} and the EEG are on different clocks, as "
            "when one sender stamps with Unix time. Give their times with --events"
        )
        return [], unplaced(markers, cause)
    return markers, []


def _with_sensor(recording: Recording, stream: XdfStream, clock: ToSampleClock) -> Recording:
    """The recording with another stream as auxiliary channels, if it is of a sensor and overlaps the EEG."""
    info, channels = stream["info"], _channels(stream)
    stream_kind = auxiliary_kind(_text(info, "type")) or auxiliary_kind(_text(info, "name"))
    kinds = [stream_kind or auxiliary_kind(each.type) or auxiliary_kind(each.label) for each in channels]
    onsets_s = np.maximum.accumulate(clock(stream["time_stamps"]))
    sample_s = np.arange(recording.data_uv.shape[1]) / recording.rate_hz
    latest = np.searchsorted(onsets_s, sample_s + 0.5 / recording.rate_hz) - 1
    is_held = latest >= 0
    is_held[is_held] = sample_s[is_held] - onsets_s[latest[is_held]] < _SURE_BREAK_S
    if not all(kinds) or _text(info, "type").lower() == "eeg" or not is_held.any():
        why = "only one stream of EEG is read, with the sensors that ran beside it"
        return replace(recording, unused=(*recording.unused, Unused("stream", (_title(stream),), why)))
    check_size(len(recording.channels) + len(recording.auxiliary) + len(channels), len(sample_s))
    auxiliary = list(recording.auxiliary)
    for at, (channel, kind) in enumerate(zip(channels, kinds, strict=True)):
        taken = {*recording.channels, *(each.name for each in auxiliary)}
        name = channel.label if auxiliary_kind(channel.label) else f"{kind} {channel.label}"
        name = f"{name}#{len(taken) + 1}" if name in taken else name
        values = np.where(is_held, stream["time_series"][latest, at] * np.float64(channel.factor), np.nan)
        auxiliary.append(Auxiliary(name, kind or "misc", channel.unit, values))
    return replace(recording, auxiliary=auxiliary)


def _load(path: Path) -> tuple[list[XdfStream], list[Unused]]:
    try:
        import pyxdf
    except ImportError as error:
        raise InionError("Reading XDF needs pyxdf: pip install pyxdf", "missing_extra") from error
    # pyxdf skips what is damaged, and says so only in its log.
    logger, log = logging.getLogger("pyxdf"), BufferingHandler(capacity=1 << 30)
    logger.addHandler(log)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # Its own dejittering would spread a short loss over the whole stream, as a lower rate.
            streams, _ = pyxdf.load_xdf(str(path), dejitter_timestamps=False)
    except Exception as error:  # It raises whatever its parsing meets.
        raise InionError(f"it is not a valid XDF file: {printable(str(error))[:200]}.") from error
    finally:
        logger.removeHandler(log)
    damaged = any(record.levelno >= logging.ERROR for record in log.buffer)
    return streams, [Unused("stream", ("(in part)",), "the file is damaged or cut off", True)] if damaged else []


def _children(element: Any, name: str) -> list[Any]:
    return element.get(name) or [None] if isinstance(element, dict) else [None]


def _text(element: Any, name: str) -> str:
    child = _children(element, name)[0]
    return printable(child).strip() if isinstance(child, str) else ""


def _nominal_hz(stream: XdfStream) -> float:
    return float(_text(stream["info"], "nominal_srate"))


def _is_signal(stream: XdfStream) -> bool:
    is_markers = _text(stream["info"], "type").lower().startswith(("marker", "event", "trigger", "stim"))
    is_numbers = isinstance(stream["time_series"], np.ndarray)
    if is_markers or not is_numbers:
        return False
    # Some senders of markers state a rate, though they send far fewer samples than it gives.
    steps_s = np.diff(stream["time_stamps"])
    keeps_its_rate = _nominal_hz(stream) > 0 and not (len(steps_s) and np.median(steps_s) * _nominal_hz(stream) > 10)
    return keeps_its_rate or stream["time_series"].shape[1] > 1


def _title(stream: XdfStream) -> str:
    info = stream["info"]
    return f"{_text(info, 'name')} (number {info['stream_id']}, {_text(info, 'type')}, {_nominal_hz(stream):g} Hz)"


def _chosen(streams: list[XdfStream], wanted: str | None) -> XdfStream:
    signals = [stream for stream in streams if _is_signal(stream) and len(stream["time_stamps"])]
    if not signals:
        raise InionError("it has no stream of samples.")
    if wanted is None:
        fitting = [stream for stream in signals if _text(stream["info"], "type").lower() == "eeg"] or signals
    else:
        names = ((_text(stream["info"], "name").casefold(), str(stream["info"]["stream_id"])) for stream in signals)
        fitting = [stream for stream, own in zip(signals, names, strict=True) if wanted.casefold() in own]
    if len(fitting) != 1:
        titles = ", ".join(map(_title, signals))
        raise InionError(f"choose one of its streams with --xdf-stream, by name or number. It has: {titles}.")
    return fitting[0]


def _channels(stream: XdfStream) -> list[StreamChannel]:
    described = _children(_children(_children(stream["info"], "desc")[0], "channels")[0], "channel")
    fields = [{field: _text(one, field) for field in CHANNEL_FIELDS} for one in described]
    return stream_channels(fields, stream["time_series"].shape[1])


def _timing(times_s: Floats, nominal_hz: float) -> Timing:
    if not np.isfinite(times_s).all():
        raise InionError("some of its times are not numbers.")
    try:
        found = timing(times_s, lambda row: row, "s", nominal_hz or None, None)
    except InionError as error:
        if error.reason == "too_large":
            raise
        if not nominal_hz:
            raise InionError("its stream states no sampling rate, and its times are not evenly spaced.") from error
        check_rate(nominal_hz)
        steps_s = np.diff(times_s)
        lost = np.where(steps_s > _SURE_BREAK_S + 1 / nominal_hz, np.rint(steps_s * nominal_hz) - 1, 0)
        check_size(1, len(times_s), lost.sum())
        note = f"The times are uneven, so the stated {nominal_hz:g} Hz was used. A loss of under 1 s cannot be seen."
        return Timing(nominal_hz, lost.astype(np.int64), lost > 0, [note])
    if nominal_hz not in (0, found.rate_hz):
        found.notes.append(f"The stream states {nominal_hz:g} Hz, but its times give {found.rate_hz:g} Hz.")
    return found


def _events(stream: XdfStream) -> list[tuple[float, str]]:
    values, times_s = stream["time_series"], stream["time_stamps"]
    if not isinstance(values, np.ndarray):
        texts = [", ".join(filter(None, sample)) for sample in values]
    else:
        codes = CodeStream(_nominal_hz(stream))
        texts = [codes.text_of(sample, at_s) for sample, at_s in zip(values.tolist(), times_s.tolist(), strict=True)]
    return [(at_s, text) for at_s, text in zip(times_s.tolist(), texts, strict=True) if text]


def _on_sample_clock(events_s: Floats, times_s: Floats, places: Counts, rate_hz: float) -> Floats:
    """Seconds from the first sample, by a line through the times of each stretch between gaps."""
    breaks = np.flatnonzero(np.diff(places) > 1) + 1
    ends, leads_s = [], []
    for stretch, stretch_s in zip(np.split(places, breaks), np.split(times_s, breaks), strict=True):
        # How far LSL's clock is ahead of the sample clock. The medians of the two halves ignore stalls.
        clock_s = stretch / rate_hz
        halves = np.array_split(np.stack([clock_s, stretch_s - clock_s]), min(2, len(stretch)), axis=1)
        (early_s, early_lead_s), (late_s, late_lead_s) = np.median(halves[0], axis=1), np.median(halves[-1], axis=1)
        drift = (late_lead_s - early_lead_s) / (late_s - early_s) if late_s > early_s else 0.0
        for end_s in (clock_s[0], clock_s[-1]):
            leads_s.append(early_lead_s + drift * (end_s - early_s))
            ends.append(end_s + leads_s[-1])
    return events_s - np.interp(events_s, np.maximum.accumulate(ends), leads_s)
