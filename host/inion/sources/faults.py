"""Seeded faults for a virtual headset and its radio. `inion.stream` takes their fields as `faults`."""

import random
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from inion.errors import InionError

_Seconds = Annotated[float, Field(ge=0, le=1e6)]
_Share = Annotated[float, Field(ge=0, le=1)]
_Amount = Annotated[float, Field(ge=0, le=1e6)]

# What can be wrong with a board. "absent" is a chip with no power.
Defect = Literal[
    "absent",
    "cs_open",
    "miso_open",
    "mosi_open",
    "sck_open",
    "miso_mosi_swapped",
    "sck_grounded",
    "sck_mosi_bridged",
    "no_drdy",
    "reset_open",
    "start_high",
    "clksel_low",
    "pwdn_low",
    "wrong_clock",
    "four_channel_part",
    "stuck_current_bit",
    "no_analog_supply",
    "dead_input",
    "noisy",
    "divider_open",
    "no_accelerometer",
]


@dataclass(frozen=True, kw_only=True)
class Faults:
    """Times are seconds of signal. Shares are of notifications."""

    seed: int = 0

    # The air. An outage is (start, length). One that outlasts the supervision timeout disconnects.
    outages: tuple[tuple[_Seconds, _Seconds], ...] = ()
    # In a delay, the computer holds notifications back, and then gives them all at once.
    delays: tuple[tuple[_Seconds, _Seconds], ...] = ()
    drop: _Share = 0.0
    duplicate: _Share = 0.0
    corrupt: _Share = 0.0
    # Someone without the key adds notifications with altered samples, and plays old ones back.
    forge: _Share = 0.0
    replay: _Share = 0.0

    # The link carries up to `burst` packets each connection interval, of 251 bytes with length extension and of 27
    # without. The interval and the timeout are what Linux asks for, and four packets is the least reported of a laptop.
    mtu: Annotated[int, Field(ge=23, le=517)] = 247
    interval_ms: Annotated[float, Field(ge=7.5, le=4000)] = 30.0
    burst: Annotated[int, Field(ge=1)] = 4
    length_extension: bool = True
    supervision_s: _Seconds = 0.42
    # From when the headset can be heard again until the link is encrypted and ready.
    reconnect_s: _Seconds = 1.0
    # The central sets the interval anew once it has connected, which is the only way that the firmware learns it.
    updates_interval: bool = False

    # The headset. A stall is (start, length), and keeps the processor from the firmware.
    reboots: tuple[_Seconds, ...] = ()
    stalls: tuple[tuple[_Seconds, _Seconds], ...] = ()
    # (time, name): the next Bluetooth call or event of that name raises. See `inion.virtual.bench.radio.Radio.on_fail`.
    radio_errors: tuple[tuple[_Seconds, str], ...] = ()
    # The ADS1299 alone is reset by a dip in its supply.
    brown_outs: tuple[_Seconds, ...] = ()
    # The ADS1299 ignores the next RDATAC, as it may one that comes within four clocks of DRDY.
    ignored_rdatacs: tuple[_Seconds, ...] = ()
    clock_ppm: Annotated[float, Field(ge=-50_000, le=50_000)] = 0.0
    first_tick_ms: int = 0
    defect: Defect | None = None
    # The largest free block of ESP-IDF's heap once Bluetooth is on. This is an ESP32-S3's without PSRAM.
    free_block_kb: Annotated[int, Field(ge=1)] = 110
    battery_v: _Amount | None = None
    # (time, volts).
    battery_steps: tuple[tuple[_Seconds, _Amount], ...] = ()

    # The wearer. One impedance for all, or one a channel. What is loose is (electrode, start, length), where the
    # electrode is a channel's name, "reference" or "bias". Triggers are rising edges at the board's TRIGGER_PIN.
    electrode_kohm: _Amount | tuple[_Amount, ...] = 10.0
    loose: tuple[tuple[str, _Seconds, _Seconds], ...] = ()
    triggers: tuple[_Seconds, ...] = ()
    # (start, length) of nodding, which shakes the accelerometer and every electrode.
    movements: tuple[tuple[_Seconds, _Seconds], ...] = ()


def checked_faults(given: Mapping[str, Any]) -> Faults:
    """Faults as a user wrote them."""
    names = [field.name for field in fields(Faults)]
    if unknown := [name for name in given if name not in names]:
        raise InionError(f"{unknown[0]!r} is not a fault. They are {', '.join(names)}.")
    try:
        return TypeAdapter(Faults).validate_python(dict(given))
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        raise InionError(
            f"The fault {name} cannot be {given[name]!r}: {problem['msg']}. Write shares, times and spans as in "
            'drop=0.1, reboots=[5], outages=[(4, 2)] and loose=[("O1", 4, 2)].'
        ) from error


class Air:
    """Does to notifications what the faults say."""

    def __init__(self, faults: Faults) -> None:
        self._faults = faults
        self._random = random.Random(faults.seed)
        self._overheard: deque[bytes] = deque(maxlen=2000)
        self._held: list[bytes] = []

    def is_out(self, time_s: float) -> bool:
        return any(start <= time_s < start + length for start, length in self._faults.outages)

    def reconnect(self) -> None:
        """What the computer held back went with the last connection."""
        self._held = []

    def carry(self, packet: bytes, time_s: float = 0.0) -> list[bytes]:
        """What arrives when this is sent."""
        faults, chance = self._faults, self._random.random
        arrives, self._held = self._held, []
        if chance() < faults.forge:
            # It comes first and keeps the header and the tag, so only the check of the tag can stop it.
            at = min(len(packet) - 1, 24)
            arrives.append(packet[:at] + bytes([packet[at] ^ 0x40]) + packet[at + 1 :])
        if chance() >= faults.drop:
            arrives.append(self._damaged(packet) if chance() < faults.corrupt else packet)
            if chance() < faults.duplicate:
                arrives.append(packet)
        if faults.replay:
            self._overheard.append(packet)
            if chance() < faults.replay:
                arrives.append(self._random.choice(self._overheard))
        if any(start <= time_s < start + length for start, length in faults.delays):
            self._held, arrives = arrives, []
        return arrives

    def _damaged(self, packet: bytes) -> bytes:
        at = self._random.randrange(len(packet))
        if self._random.random() < 0.2:
            return packet[:at]
        return packet[:at] + bytes([packet[at] ^ 1 << self._random.randrange(8)]) + packet[at + 1 :]
