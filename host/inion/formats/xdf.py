"""XDF, as LabRecorder writes it, read with pyxdf: one stream of samples, and the markers of all the others."""

import logging
import warnings
from dataclasses import replace
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import numpy as np

from inion.errors import InionError
from inion.formats.origin import infer_unit
from inion.formats.text.row_times import Counts, Timing, timing
from inion.recording.layout import Layout
from inion.recording.limits import check_rate, check_size
from inion.recording.model import Floats, Marker, Recording
from inion.recording.sites import is_other_signal, is_trigger, printable, site, uv_per_unit
from inion.recording.spans import gaps_between_rows, gaps_in
from inion.recording.triggers import trigger_events

# As pyxdf gives a stream: each element of its XML is a list of dictionaries or texts.
XdfStream = dict[str, Any]

# pyxdf's own threshold for a break in a stream.
_SURE_BREAK_S = 1.0


def read_xdf(path: Path, layout: Layout) -> Recording:
    """The EEG stream, with jumps in its times as gaps, and the other streams' markers on its sample clock."""
    streams, notes = _load(path)
    stream = _chosen(streams, layout.xdf_stream)
    values, times_s = stream["time_series"], stream["time_stamps"]
    labels, units, kinds = _describe_channels(stream)
    plain = [at for at, label in enumerate(labels) if not is_other_signal(label) and not is_trigger(label)]
    eeg = [at for at in plain if kinds[at].lower() in ("", "eeg") or site(labels[at])] or plain
    picked = layout.pick(labels, eeg, plain, range(len(labels)))
    if not picked:
        raise InionError(f"its stream has no EEG channel. Name some with --channels. It has: {', '.join(labels)}.")
    notes += layout.naming_notes(labels, picked)
    if others := [label for at, label in enumerate(labels) if at not in picked]:
        notes.append(f"Channels that are not EEG were left out: {', '.join(others)}.")

    found = _timing(times_s, _nominal_hz(stream))
    notes += found.notes
    check_size(len(picked), len(times_s), found.missing.sum())
    places = np.append(0, np.cumsum(found.missing + 1))
    data_uv = np.full((len(picked), places[-1] + 1), np.nan)
    for row, at in zip(data_uv, picked, strict=True):
        row[places] = values[:, at]
    scales = [layout.uv_per_unit or uv_per_unit(units[at]) for at in picked]
    if any(scales):
        data_uv *= np.array([[scale or 1.0] for scale in scales])
        notes += [] if all(scales) else ["Channels that name no unit of voltage were read as microvolts."]
    else:
        scale, inferred = infer_unit(data_uv, found.rate_hz)
        data_uv *= scale
        notes += inferred or ["Channels that name no unit of voltage were read as microvolts."]

    events = [event for other in streams if not _is_signal(other) for event in _events(other)]
    onsets_s = _on_sample_clock(np.array([at_s for at_s, _ in events]), times_s, places, found.rate_hz)
    markers = [Marker(round(at_s, 9), text) for at_s, (_, text) in zip(onsets_s.tolist(), events, strict=True)]
    for at in (at for at, label in enumerate(labels) if is_trigger(label) and at not in picked):
        rows, codes = trigger_events(np.rint(np.nan_to_num(values[:, at])).astype(np.int64))
        markers += map(Marker, (places[rows] / found.rate_hz).tolist(), map(str, codes.tolist()))
    if unread := [_title(other) for other in streams if _is_signal(other) and other is not stream]:
        notes.append(f"Other streams were left out: {', '.join(unread)}.")
    jumps = {gap.start_sample for gap in gaps_between_rows(found.missing, 1)}
    # No counter vouches for a length that comes from LSL's clock.
    gaps = tuple(replace(gap, estimated=gap.start_sample in jumps) for gap in gaps_in(data_uv))
    markers.sort(key=lambda marker: marker.onset_s)
    return Recording(data_uv, tuple(picked.values()), found.rate_hz, gaps, markers=tuple(markers), notes=tuple(notes))


def _load(path: Path) -> tuple[list[XdfStream], list[str]]:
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
    return streams, ["Part of the file is damaged or cut off, and was skipped."] if damaged else []


def _children(element: Any, name: str) -> list[Any]:
    return element.get(name) or [None] if isinstance(element, dict) else [None]


def _text(element: Any, name: str) -> str:
    child = _children(element, name)[0]
    return printable(child).strip() if isinstance(child, str) else ""


def _nominal_hz(stream: XdfStream) -> float:
    return float(_text(stream["info"], "nominal_srate"))


def _is_signal(stream: XdfStream) -> bool:
    is_markers = _text(stream["info"], "type").lower().startswith("marker")
    is_numbers = isinstance(stream["time_series"], np.ndarray)
    return is_numbers and not is_markers and (_nominal_hz(stream) > 0 or stream["time_series"].shape[1] > 1)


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


def _describe_channels(stream: XdfStream) -> tuple[list[str], list[str], list[str]]:
    """Each channel's label, unit and type."""
    count = stream["time_series"].shape[1]
    described = _children(_children(_children(stream["info"], "desc")[0], "channels")[0], "channel")
    described = described if len(described) == count else [None] * count
    labels = [_text(one, "label") or _text(one, "name") or f"ch{at}" for at, one in enumerate(described, 1)]
    return labels, [_text(one, "unit") for one in described], [_text(one, "type") for one in described]


def _timing(times_s: Floats, nominal_hz: float) -> Timing:
    if not np.isfinite(times_s).all():
        raise InionError("some of its times are not numbers.")
    try:
        found = timing(times_s, np.arange(len(times_s)), "s", nominal_hz or None, None)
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
    elif _nominal_hz(stream) > 0:  # A code at every sample.
        rows, codes = trigger_events(np.rint(np.nan_to_num(values[:, 0])).astype(np.int64))
        times_s, texts = times_s[rows], [str(code) for code in codes.tolist()]
    else:
        texts = [", ".join(f"{value:.15g}" for value in sample) for sample in values.tolist()]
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
