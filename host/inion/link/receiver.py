"""The host's half of the protocol: notifications in; ordered samples, gaps and commands out. No I/O and no clock.

    connected -> HELLO until a Challenge -> OPEN until the description, Info, Details and a Status
              -> frames, and RESEND for each hole

Only the frames of the boot that the latest Info named are taken. The other messages repeat this handshake's nonce, so
nothing from an earlier handshake or an earlier boot can be played back.
"""

import math
import secrets

from inion.errors import InionError
from inion.link import diagnosis, wire
from inion.link.capture import CaptureWriter
from inion.link.clock import ClockFit
from inion.link.description import DescriptionParts, FrameLayout, HeadsetDescription, parse_description
from inion.link.frame_events import FrameEvents
from inion.link.ordering import Ordering
from inion.link.pace import CapacityProbe, PaceCheck
from inion.link.selftest import self_test_problem
from inion.link.source import Arrived, Event, LinkState
from inion.link.wire import FRAME_SAMPLES, DescriptionPart, Details, Frame, HandshakeChallenge, Info, Status
from inion.recording.signal import Signal, ads1299_signal
from inion.recording.sites import channel_names

_ASK_AGAIN_S = 0.2
# The headset hangs up after 8 s without a command.
_KEEP_ALIVE_S = 2.0
# Status comes four times a second. After this long with nothing true, the headset may have forgotten the handshake.
_SILENCE_S = 3.0
# No radio damages this many challenges in a row, and none gives a damaged message the right tag.
_WRONG_KEY_AFTER = 20
# macOS drops, without a word, writes that come faster than it can send them. The board's serial input holds six.
_MOST_RESENDS_AT_ONCE = 4
# The impedance current runs on a lease, which is renewed every second. So it stops by itself when the host goes away.
_IMPEDANCE_LEASE_S = 3


class Receiver:
    """The stream starts where the headset is at first contact or, with `from_boot`, at the oldest sample it holds.

    `signal`, `layout` and `description` are known from the first whole handshake. Set `wants_impedance`, from any
    thread, to have it measured.
    """

    def __init__(self, key: bytes, *, from_boot: bool = False) -> None:
        self.info: Info | None = None
        self.details: Details | None = None
        self.status: Status | None = None
        self.signal: Signal | None = None
        self.layout: FrameLayout | None = None
        self.description = HeadsetDescription()
        self.last_error: str | None = None
        self.wants_impedance = False
        # Whether the headset has answered on this connection, which shows that the link is paired and encrypted.
        self.answered = False
        # If it is set, it gets all that this receiver is told.
        self.capture: CaptureWriter | None = None
        self._key = key
        self.from_boot = from_boot
        self._parts = DescriptionParts()
        self._unreadable = 0
        self._events: list[Event] = []
        self._ordering: Ordering | None = None
        self._frame_events: FrameEvents | None = None
        self._probe: CapacityProbe | None = None
        self._to_probe: list[int] = []
        self._pace = PaceCheck()
        self._boot_id: int | None = None
        # Adding this to an index of the current boot gives the stream's sample number.
        self._offset = 0
        # When this boot's samples were taken, by the statuses that were not held up on their way.
        self._boot_clock: ClockFit | None = None
        self._heard_s = 0.0
        self._first_live_frame = 0
        self._accepted = self._resent = self._refused = self._duplicates = self._reconnects = self._reboots = 0
        self._connected = self._has_stopped = False
        self.begin_handshake(0.0)

    @property
    def link(self) -> LinkState:
        status, events = self.status, self._frame_events
        return LinkState(
            battery_v=status.battery_mv / 1000 if status and status.battery_mv and self._connected else None,
            mtu=status.mtu if status and status.mtu else None,
            resent_samples=self._resent,
            refused_frames=self._refused,
            duplicate_frames=self._duplicates,
            refused_commands=status.refused_commands if status else 0,
            reconnects=self._reconnects,
            reboots=self._reboots,
            too_slow=self._pace.too_slow,
            buffer_s=self.info.buffer_frames * FRAME_SAMPLES / self.signal.rate_hz if self.info and self.signal else 0,
            measuring_impedance=self.wants_impedance or (events is not None and events.in_impedance_span),
            last_error=self.last_error,
        )

    @property
    def ended(self) -> bool:
        """Whether the headset has stopped on a flat battery, and all that it sampled has been taken."""
        if not self._has_stopped or self._ordering is None or self.status is None:
            return False
        return self._ordering.next_frame * FRAME_SAMPLES >= self.status.next_sample

    def connect(self, now_s: float) -> None:
        if self.capture:
            self.capture.add("connect", now_s=now_s)
        self._connected, self.answered = True, False
        self._reconnects += self.status is not None
        self._heard_s = now_s
        self.begin_handshake(now_s)

    def disconnect(self) -> None:
        if self.capture:
            self.capture.add("disconnect")
        self._connected = False

    def silent_for_s(self, now_s: float) -> float:
        return now_s - self._heard_s

    def probe_capacity(self, most_frames: int) -> CapacityProbe:
        """Ask for frames that have come already, to see how fast the link can go. They count as duplicates."""
        assert self._ordering is not None and self.info is not None
        end = self._ordering.next_frame
        self._probe = CapacityProbe(range(max(0, end - min(most_frames, self.info.buffer_frames // 2)), end))
        self._to_probe = list(self._probe.numbers)
        return self._probe

    def commands(self, now_s: float) -> list[bytes]:
        """What to write to the headset now. Call it often."""
        if not self._connected or now_s - self._asked_s < _ASK_AGAIN_S:
            return []
        forgotten = self._headset_nonce is not None and now_s - max(self._heard_s, self._begun_s) > _SILENCE_S
        if forgotten or self._counter > wire.LAST_COUNTER - 1000:
            self.begin_handshake(now_s)
        if self._headset_nonce is None:
            commands = [wire.hello(self._host_nonce)]
        elif not self._open or self._ordering is None:
            commands = [self._command(wire.OPEN, bytes([wire.VERSION]) + self._parts.held.to_bytes(3))]
        else:
            commands = self._resend_commands(self._ordering, now_s) + self._impedance_commands(now_s)
            if not commands and now_s - self._commanded_s >= _KEEP_ALIVE_S:
                commands = [self._command(wire.RESEND)]
        if commands:
            self._asked_s = self._commanded_s = now_s
        return commands

    def farewell(self) -> list[bytes]:
        """What to write to have the headset hang up at once, where the link cannot be dropped from this end."""
        return [self._command(wire.CLOSE)] if self._open else []

    def receive(self, packet: bytes, now_s: float) -> bool:
        """True if the packet ended a message, so that there may be something to `take`."""
        data = self._fragments.add(packet, now_s)
        if self.capture:
            self.capture.add_packet(packet, now_s, data if data and wire.is_signed(self._key, data) else None)
        if data is None:
            return False
        self.answered = True
        message = wire.decode(self._key, data)
        if message is None:
            self._refuse(packet, data)
        elif isinstance(message, Frame):
            self._on_frame(message, now_s)
        elif message.host_nonce != self._host_nonce:
            self._refused += 1
        elif isinstance(message, HandshakeChallenge):
            if self._headset_nonce is None:
                self._headset_nonce, self._heard_s = message.headset_nonce, now_s
                self._asked_s = -math.inf
        elif isinstance(message, Info):
            if message.version < wire.OLDEST_VERSION:
                raise InionError(diagnosis.OLD_FIRMWARE, "old_firmware")
            self.info, self._has_info = message, True
            self.last_error = self_test_problem(message.self_test_failures) or self.last_error
        elif isinstance(message, DescriptionPart):
            self._parts.add(message)
        elif isinstance(message, Details):
            self.details, self._has_details = message, True
            self.last_error = diagnosis.FLAT_BATTERY if message.battery_flat else self.last_error
        else:
            self._on_status(message, now_s)
        return True

    def take(self) -> list[Event]:
        events, self._events = self._events, []
        events += self._released(self._ordering.release()) if self._ordering else []
        if self.capture and events:
            self.capture.add("take")
        return events

    def finish(self) -> list[Event]:
        """Stop waiting for holes."""
        return self.take() + (self._released(self._ordering.release_all()) if self._ordering else [])

    def _released(self, runs: list[list[Frame] | int]) -> list[Event]:
        assert self._frame_events is not None
        events: list[Event] = []
        for run in runs:
            if isinstance(run, int):
                events += self._frame_events.missing(run * FRAME_SAMPLES)
            else:
                events += self._frame_events.frames(run)
        return events

    def begin_handshake(self, now_s: float, host_nonce: bytes | None = None) -> None:
        """The receiver does this by itself. Only the replay of a capture calls it, to give the nonce of that time."""
        self._fragments = wire.Fragments()
        self._host_nonce = host_nonce or secrets.token_bytes(8)
        if self.capture:
            self.capture.add("handshake", self._host_nonce.hex(), now_s)
        self._headset_nonce: bytes | None = None
        self._has_info = self._has_details = self._open = False
        self._counter = self._bad_challenges = 0
        self._asked_s = -math.inf
        self._begun_s = self._commanded_s = now_s
        self._leased_s: float | None = None
        self._pace.restart()
        if self._ordering is not None:
            self._ordering.forget_asked()

    def _command(self, operation: int, arguments: bytes = b"") -> bytes:
        assert self._headset_nonce is not None
        self._counter += 1
        return wire.command(self._key, self._headset_nonce, operation, self._counter, arguments.ljust(8, b"\0"))

    def _resend_commands(self, ordering: Ordering, now_s: float) -> list[bytes]:
        if self._to_probe:
            spans = wire.resend_spans(self._to_probe)[:_MOST_RESENDS_AT_ONCE]
            del self._to_probe[: sum(map(len, spans))]
        else:
            spans = wire.resend_spans(ordering.to_ask(now_s))[:_MOST_RESENDS_AT_ONCE]
            ordering.note_asked([number for span in spans for number in span], now_s)
        return [self._command(wire.RESEND, *wire.resend_arguments(span)) for span in spans]

    def _impedance_commands(self, now_s: float) -> list[bytes]:
        if self.wants_impedance and (self._leased_s is None or now_s - self._leased_s >= 1):
            self._leased_s = now_s
            return [self._command(wire.IMPEDANCE, bytes([_IMPEDANCE_LEASE_S]))]
        if not self.wants_impedance and self._leased_s is not None:
            self._leased_s = None
            return [self._command(wire.IMPEDANCE)]
        return []

    def _refuse(self, packet: bytes, data: bytes) -> None:
        self._refused += 1
        # Once frames have come, such a message is more likely an old firmware's that someone plays back.
        self._unreadable += not self._accepted and wire.is_signed(self._key, data)
        if self._unreadable >= _WRONG_KEY_AFTER:
            raise InionError(diagnosis.UNREADABLE, "unreadable")
        self._bad_challenges += self._headset_nonce is None and packet[:2] == b"\x80\x00"
        if self._bad_challenges >= _WRONG_KEY_AFTER:
            self.last_error = (
                "The headset has another key than this computer. Fetch it with `inion keys export` from the computer "
                "that flashed it, or from the board itself with `inion flash`."
            )
            # Once a recording has begun, an impostor must not be able to end it.
            if self.info is None:
                raise InionError(self.last_error, "wrong_key")

    def _agree_on_signal(self, info: Info, details: Details, description: HeadsetDescription) -> None:
        channels = channel_names(info.channels)
        if len(description.gains) not in (0, len(channels)):
            raise InionError("The headset does not give one gain for each channel. Flash it again.", "description")
        signal = ads1299_signal(channels, description.gains or info.gain, rate_hz=float(details.rate_hz))
        layout = FrameLayout.of(description, len(channels))
        if self.signal is None:
            self.signal, self.layout = signal, layout
            self._frame_events = FrameEvents(signal, layout, details.lead_resistor_ohms)
        elif (signal, layout) != (self.signal, self.layout):
            raise InionError("The headset came back with another gain, rate, channels or flags. Start a new recording.")
        self.description = description

    def _on_status(self, status: Status, now_s: float) -> None:
        info, details = self.info, self.details
        if info is None or details is None or not (self._has_info and self._has_details):
            return
        if not self._open:
            if (description := self._parts.whole(info)) is None:
                return
            self._agree_on_signal(info, details, parse_description(description))
        assert self.layout is not None
        if 0 < status.mtu < wire.least_mtu(self.layout.payload_bytes):
            self.last_error = diagnosis.small_mtu(status.mtu)
            if not self._accepted:
                raise InionError(self.last_error, "mtu")
        rate_hz = float(details.rate_hz)
        filling = status.next_sample // FRAME_SAMPLES
        oldest = max(0, filling - info.buffer_frames)
        flat = bool(details.battery_flat)
        if self._ordering is None or info.boot_id != self._boot_id:
            self._ordering = self._begin_boot(status, oldest, now_s, rate_hz)
            self._boot_id, self._boot_clock = info.boot_id, ClockFit(rate_hz)
        elif self.status is not None and status.next_sample < self.status.next_sample:
            self._refused += 1
            return
        elif self._open and status == self.status and status.next_sample and not flat:
            return  # a copy says nothing of the headset now
        elif self._offset + status.next_sample > 0 and status.unsent_frames and not flat:
            # Status jumps the queue, so it keeps the clock fit true while frames come late.
            self._events.append(Arrived(self._offset + status.next_sample - 1, now_s))
        if not self._open:
            self._asked_s = -math.inf  # the ring is losing its oldest frames, so ask for them at once
        self.status, self._heard_s, self._open, self._has_stopped = status, now_s, True, flat
        assert self._boot_clock is not None
        self._boot_clock.add(status.next_sample, now_s)
        ordering = self._ordering
        ordering.sent_until = max(ordering.sent_until, filling - status.unsent_frames)
        ordering.give_up_before(oldest)
        backlog = len(ordering.wanted()) + max(0, filling - ordering.sent_until)
        self._pace.add(filling, self._accepted, backlog, rate_hz / FRAME_SAMPLES)
        if self._pace.too_slow:
            self.last_error = diagnosis.SLOW_RADIO if status.mtu else diagnosis.SLOW_PORT

    def _begin_boot(self, status: Status, oldest: int, now_s: float, rate_hz: float) -> Ordering:
        self._first_live_frame = status.next_sample // FRAME_SAMPLES - status.unsent_frames
        if self._ordering is None or self.status is None or self._frame_events is None or self._boot_clock is None:
            # Not the frame being filled: saving a new pairing, just before, may have cost it a few samples.
            first = oldest if self.from_boot else status.next_sample // FRAME_SAMPLES + 1
            self._offset = -first * FRAME_SAMPLES
            return Ordering(first)
        self._reboots += 1
        self._events += self._released(self._ordering.release_all())
        ended = self._frame_events.position
        # No count runs across a reboot. The host's clock says where the old one would have stood by now.
        last_status_s = self._boot_clock.time_s(self.status.next_sample)
        assert last_status_s is not None
        now_sample = self._offset + self.status.next_sample + round((now_s - last_status_s) * rate_hz)
        resumes = max(ended + 1, now_sample - (status.next_sample - oldest * FRAME_SAMPLES))
        self._events += self._frame_events.missing(resumes - ended, estimated=True)
        self._offset = resumes - oldest * FRAME_SAMPLES
        return Ordering(oldest)

    def _on_frame(self, frame: Frame, now_s: float) -> None:
        ordering, layout = self._ordering, self.layout
        if ordering is None or layout is None or frame.boot_id != self._boot_id:
            # Until the handshake ends, frames of a new boot look like replayed ones. They are asked for again.
            self._refused += self._open
            return
        if len(frame.payload) != layout.payload_bytes:
            raise InionError(diagnosis.wrong_frame_size(len(frame.payload), layout.payload_bytes), "unreadable")
        number = frame.first_sample // FRAME_SAMPLES
        if self._probe is not None:
            self._probe.add(number, now_s)
        is_newest = number >= ordering.sent_until
        if not ordering.add(frame, now_s):
            self._duplicates += self._offset + frame.first_sample >= 0
            return
        self._accepted += 1
        self._heard_s = now_s
        if is_newest:
            self._events.append(Arrived(self._offset + frame.first_sample + FRAME_SAMPLES - 1, now_s))
            # Frames carry the news too, in case no Status gets through.
            ordering.give_up_before(number - (self.info.buffer_frames if self.info else 0))
        elif number >= self._first_live_frame:
            self._resent += frame.taken.bit_count()
