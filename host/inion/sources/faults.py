"""Seeded faults for a virtual headset and its radio, for the demo and the tests. Not part of the public interface."""

import random
from collections import deque
from dataclasses import dataclass
from typing import Literal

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
    outages: tuple[tuple[float, float], ...] = ()
    drop: float = 0.0
    duplicate: float = 0.0
    corrupt: float = 0.0
    # Someone without the key adds notifications with altered samples, and plays old ones back.
    forge: float = 0.0
    replay: float = 0.0

    # The link carries up to `burst` packets each connection interval, of 251 bytes with length extension and of 27
    # without. The interval and the timeout are what Linux asks for, and four packets is the least reported of a laptop.
    mtu: int = 247
    interval_ms: float = 30.0
    burst: int = 4
    length_extension: bool = True
    supervision_s: float = 0.42
    # From when the headset can be heard again until the link is encrypted and ready.
    reconnect_s: float = 1.0
    # The central sets the interval anew once it has connected, which is the only way that the firmware learns it.
    updates_interval: bool = False

    # The headset. A stall is (start, length), and keeps the processor from the firmware.
    reboots: tuple[float, ...] = ()
    stalls: tuple[tuple[float, float], ...] = ()
    # (time, name): the next Bluetooth call or event of that name raises. See `inion.virtual.bench.radio.Radio.on_fail`.
    radio_errors: tuple[tuple[float, str], ...] = ()
    # The ADS1299 alone is reset by a dip in its supply.
    brown_outs: tuple[float, ...] = ()
    # The ADS1299 ignores the next RDATAC, as it may one that comes within four clocks of DRDY.
    ignored_rdatacs: tuple[float, ...] = ()
    clock_ppm: float = 0.0
    first_tick_ms: int = 0
    defect: Defect | None = None
    # The largest free block of ESP-IDF's heap once Bluetooth is on. This is an ESP32-S3's without PSRAM.
    free_block_kb: int = 110
    battery_v: float | None = None
    # (time, volts).
    battery_steps: tuple[tuple[float, float], ...] = ()

    # The wearer. One impedance for all, or one a channel. What is loose is (electrode, start, length), where the
    # electrode is a channel's name, "reference" or "bias". Triggers are rising edges at the board's TRIGGER_PIN.
    electrode_kohm: float | tuple[float, ...] = 10.0
    loose: tuple[tuple[str, float, float], ...] = ()
    triggers: tuple[float, ...] = ()
    # (start, length) of nodding, which shakes the accelerometer and every electrode.
    movements: tuple[tuple[float, float], ...] = ()


class Air:
    """Does to notifications what the faults say."""

    def __init__(self, faults: Faults) -> None:
        self._faults = faults
        self._random = random.Random(faults.seed)
        self._overheard: deque[bytes] = deque(maxlen=2000)

    def is_out(self, time_s: float) -> bool:
        return any(start <= time_s < start + length for start, length in self._faults.outages)

    def carry(self, packet: bytes) -> list[bytes]:
        """What arrives when this is sent."""
        faults, chance = self._faults, self._random.random
        arrives = []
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
        return arrives

    def _damaged(self, packet: bytes) -> bytes:
        at = self._random.randrange(len(packet))
        if self._random.random() < 0.2:
            return packet[:at]
        return packet[:at] + bytes([packet[at] ^ 1 << self._random.randrange(8)]) + packet[at + 1 :]
