"""Checks everything from this computer to the scalp. Each failure names its remedy."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np

from inion.device.check_result import CheckResult
from inion.device.electrodes import electrode_findings, impedance_findings
from inion.device.scan import scan
from inion.errors import InionError
from inion.link import diagnosis, selftest
from inion.link.source import Event, Missing, Samples
from inion.link.wire import FRAME_SAMPLES, Info
from inion.recording.model import Impedance
from inion.sources.ble import Ble
from inion.sources.headset import HeadsetSource
from inion.sources.usb import UsbSource

_STAGES = ("adapter", "permissions", "headset", "key", "link", "outages", "firmware", "self-test", "battery")
_STAGES += ("electrodes",)
_SCAN_S = 3.0
_FIND_S = 20.0
# Long enough for the receiver to judge the link's pace.
_LISTEN_S = 6.0
_PROBE_FRAMES, _PROBE_S = 144, 4.0
_IMPEDANCE_S = 8.0
# Of the headset's buffer, this much goes on finding it again, encrypting the link and shaking hands.
_RECONNECT_S = 2.0
# A link with less than this share to spare falls behind at the first interference.
_LEAST_SPARE = 0.1
# Below this a frame takes five notifications or more.
_SMALL_MTU = 66
_CLOSER = "Move closer, turn off other radios, or try another adapter."


def examine(name: str | None, *, impedance: bool = False) -> Iterator[CheckResult]:
    """With no name, the one headset in range. Whatever a failure kept from being checked is "not measured"."""
    done = set()
    for finding in _findings(name, impedance):
        done.add(finding.check if finding.check in _STAGES else "electrodes")
        yield finding
    yield from (CheckResult(stage, "not measured") for stage in _STAGES if stage not in done)


def _findings(name: str | None, impedance: bool) -> Iterator[CheckResult]:
    try:
        sightings = scan(_SCAN_S)
    except InionError as error:
        yield CheckResult("permissions" if error.reason == "bluetooth_denied" else "adapter", "failed", str(error))
        return
    yield CheckResult("adapter", "good", "It is on, and it scans.")
    yield CheckResult("permissions", "good", "This program may use Bluetooth.")

    if name is not None:
        sightings = [seen for seen in sightings if seen.name.lower() == name.lower()]
    elif len(sightings) > 1:
        sightings = [seen for seen in sightings if seen.has_key] or sightings
    if len(sightings) != 1:
        missing = f"{name or 'A headset'} is not in range. Turn it on, and close other programs that use it."
        several = f"Several are in range: {', '.join(seen.name for seen in sightings)}. Choose one with --device."
        yield CheckResult("headset", "failed", several if sightings else missing)
        return
    (seen,) = sightings
    yield CheckResult("headset", "good", f"{seen.name} is in range, at {seen.rssi_dbm} dBm.")
    try:
        source = Ble(seen.name, find_within_s=_FIND_S)
    except InionError as error:
        yield CheckResult("key", "failed", str(error))
        return
    yield from examine_source(source, impedance=impedance)


def examine_source(source: HeadsetSource, *, impedance: bool = False) -> Iterator[CheckResult]:
    """Everything that takes a connection. It closes the source."""
    with closing(source):
        receiver, events, failure = source.receiver, [], None
        try:
            _listen(source, math.inf, lambda _: receiver.signal is not None, events)
            length = _LISTEN_S * receiver.signal.rate_hz if receiver.signal else 0
            _listen(source, 2 * _LISTEN_S, lambda events: sum(_sample_counts(events)) >= length, events)
        except InionError as error:
            failure = error
        if (info := receiver.info) is None:
            wrong_key = failure is not None and failure.reason == "wrong_key"
            yield CheckResult("key" if wrong_key else "link", "failed", str(failure))
            return
        yield CheckResult("key", "good", "The headset and this computer have the same key.")
        battery = battery_finding(source.link.battery_v)
        if failure is None:
            yield _link_finding(source, *_sample_counts(events))
            yield _outage_finding(source)
        if failure is not None and failure.reason not in ("battery", "self_test"):
            yield CheckResult(
                "firmware" if failure.reason in ("unreadable", "description") else "link", "failed", str(failure)
            )
        elif receiver.details is not None:
            yield _firmware_finding(source)
        yield self_test_finding(info)
        yield CheckResult("battery", "failed", str(failure)) if failure and failure.reason == "battery" else battery
        if failure is None:
            yield from _electrode_findings(source, events, info)
        if failure is None and impedance:
            yield from _impedance_findings(source)


def _listen(source: HeadsetSource, limit_s: float, enough: Callable[[list[Event]], bool], events: list[Event]) -> None:
    """Add to `events` until they are enough, the time is up or the source ends."""
    deadline_s = source.now_s() + limit_s
    while not enough(events) and source.now_s() < deadline_s and (news := source.poll()) is not None:
        events += news


def _sample_counts(events: list[Event]) -> tuple[int, int]:
    """Those received, and those lost."""
    received = sum(event.values.shape[1] for event in events if isinstance(event, Samples))
    return received, sum(event.sample_count for event in events if isinstance(event, Missing))


def _link_finding(source: HeadsetSource, received: int, lost: int) -> CheckResult:
    link, status, signal = source.link, source.receiver.status, source.receiver.signal
    assert status is not None and signal is not None
    remedy = _CLOSER if link.mtu else "A serial port carries 11 kB/s at most. Use the radio."
    facts = f"{received:,} samples received, {link.resent_samples:,} of them resent."
    if link.mtu:
        facts = f"MTU {link.mtu}; {facts} {source.interval_summary() or 'The connection interval is not known.'}"
    if link.too_slow:
        stream = f"{len(signal.channels)} channels at {signal.rate_hz:g} Hz"
        return CheckResult("link", "failed", f"It is too slow for {stream}. {facts} {remedy}")
    if received < _LISTEN_S * signal.rate_hz / 2 or lost:
        if status.missed_samples >= lost > 0:
            remedy = "The headset itself missed them: check the SPI wires, and use a module without PSRAM."
        return CheckResult("link", "failed", f"Samples are missing. {facts} {remedy}")
    if link.resent_samples > 0.1 * received or link.reconnects:
        return CheckResult("link", "warning", f"It is unsteady. {facts} {remedy}")
    if link.mtu is not None and link.mtu < _SMALL_MTU:
        return CheckResult("link", "warning", f"{facts} So small an MTU is slow to catch up. Try another adapter.")
    return CheckResult("link", "good", facts)


def _outage_finding(source: HeadsetSource) -> CheckResult:
    """Have the headset send old frames as fast as it can, and work out from that what an outage would cost."""
    assert source.receiver.signal is not None
    needed = source.receiver.signal.rate_hz / FRAME_SAMPLES
    probe = source.receiver.probe_capacity(_PROBE_FRAMES)
    _listen(source, _PROBE_S, lambda _: probe.finished, [])
    if (capacity := probe.frames_a_second) is None:
        return CheckResult("outages", "warning", f"The link had no room to resend anything. {_CLOSER}")
    facts = f"The link carries {capacity:.0f} frames a second, and the stream needs {needed:.0f}."
    spare = capacity / needed - 1
    if spare < _LEAST_SPARE:
        verdict = "failed" if spare < 0 else "warning"
        return CheckResult("outages", verdict, f"{facts} It cannot be relied on to make up any outage. {_CLOSER}")
    outage_s = max(0, math.floor(source.link.buffer_s - _RECONNECT_S))
    catch_up_s = (outage_s + _RECONNECT_S) / spare
    return CheckResult("outages", "good", f"{facts} It could make up an outage of {outage_s} s, in {catch_up_s:.0f} s.")


def _firmware_finding(source: HeadsetSource) -> CheckResult:
    details = source.receiver.details
    assert details is not None
    facts = diagnosis.firmware_summary(details)
    if (description := source.receiver.description).firmware_hash:
        facts += f" Its hash is {description.firmware_hash}, and its board file is {description.board_file}."
    if exception := diagnosis.exception_summary(details):
        return CheckResult("firmware", "warning", f"{facts} {exception}")
    return CheckResult("firmware", "good", facts)


def self_test_finding(info: Info) -> CheckResult:
    """What the headset measured as it started."""
    spans = [
        f"{what} {min(spans_nv) / 1000:.1f} to {max(spans_nv) / 1000:.1f} µV"
        for what, spans_nv in (("test signal", info.test_span_nv), ("noise", info.noise_span_nv))
        if spans_nv
    ]
    facts = f"At power-up: chip id {info.chip_id:#04x}" + (f"; peak to peak, {', '.join(spans)}." if spans else ".")
    if problem := selftest.self_test_problem(info.self_test_failures):
        return CheckResult("self-test", "failed", f"{problem} {facts}")
    return CheckResult("self-test", "good", facts)


def battery_finding(battery_v: float | None) -> CheckResult:
    """None is a board that cannot measure it."""
    if battery_v is None:
        return CheckResult("battery", "not measured", "The headset reports no voltage.")
    if battery_v < diagnosis.LOW_BATTERY_V:
        return CheckResult("battery", "warning", f"{battery_v:.2f} V is low. Charge it, off the head.")
    return CheckResult("battery", "good", f"{battery_v:.2f} V.")


def _electrode_findings(source: HeadsetSource, events: list[Event], info: Info) -> list[CheckResult]:
    signal = source.receiver.signal
    assert signal is not None
    counts, flags = [np.empty((len(signal.channels), 0))], [np.empty((len(signal.channels), 0), np.uint8)]
    for event in events:
        if isinstance(event, Samples):
            counts.append(event.values.astype(float))
            flags.append(event.flags)
        elif isinstance(event, Missing):
            counts.append(np.full((len(signal.channels), event.sample_count), np.nan))
            flags.append(np.zeros(counts[-1].shape, np.uint8))
    data_uv = np.hstack(counts) * np.array(signal.step_uv)[:, None]
    return electrode_findings(signal, data_uv, np.hstack(flags), info.mains_hz, worn=not isinstance(source, UsbSource))


def _impedance_findings(source: HeadsetSource) -> list[CheckResult]:
    assert source.receiver.signal is not None
    try:
        source.measure_impedance(True)
    except InionError as error:
        return [CheckResult("impedance", "failed", str(error))]
    events: list[Event] = []
    _listen(source, _IMPEDANCE_S, lambda events: any(isinstance(event, Impedance) for event in events), events)
    source.measure_impedance(False)
    return impedance_findings(source.receiver.signal.channels, [e for e in events if isinstance(e, Impedance)])
