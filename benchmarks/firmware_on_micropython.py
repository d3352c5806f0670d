"""Runs on MicroPython, for firmware.py: the compiled firmware, on hardware that takes no time.

Arguments: the folder that `inion flash` would write, and how many samples to take. Prints JSON.
"""

import gc
import json
import sys
import time

KEY = bytes(16)
SAMPLES = int(sys.argv[2])


class Anything:
    """Every pin, bus, counter and radio. It is Python where the board's is C, so its cost is counted against us."""

    IN = OUT = PULL_UP = INCREMENT = ATTN_11DB = count = 0

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def value(self, _: int = 0) -> int:
        return Anything.count

    def readinto(self, raw: bytearray, _: int) -> None:
        raw[0] = 0xC0

    def read_uv(self) -> int:
        return 2_000_000

    def gatts_register_services(self, _: object) -> tuple:
        return ((1, 2),)

    def gatts_notify(self, connection: int, handle: int, data: bytes) -> None:
        pass

    irq = config = active = gatts_set_buffer = write_readinto = __init__


def main() -> None:
    Anything.Pin = Anything.SPI = Anything.ADC = Anything.PCNT = Anything.BLE = Anything
    Anything.UUID = lambda _: bytes(16)
    sys.modules.update({"machine": Anything, "esp32": Anything, "bluetooth": Anything})
    sys.path.insert(0, sys.argv[1])
    gc.collect()
    before = gc.mem_alloc()

    from headset import app, session

    chip = app.Ads1299()
    sampler = app.Sampler(chip)
    messages = app.Messages(KEY, sampler, app.SelfTest(chip))
    radio = app.Radio("Inion-BENCH", messages.lengths)
    link, lights = app.Session(KEY, sampler, messages, radio), app.panel.Panel()
    for event, data in ((1, (1,)), (21, (1, 247)), (28, (1, True, False, True, 16))):
        radio._on_event(event, data)
    link.open = True
    link.listen()
    # Time runs with the samples, so that status is sent four times in 250.
    session.ticks_ms = lambda: 4 * taken
    session.ticks_diff = lambda later, earlier: min(later - earlier, 250)
    taken = 0
    gc.collect()
    in_use = gc.mem_alloc()

    started_us = time.ticks_us()
    for taken in range(SAMPLES):
        Anything.count = (Anything.count + 1) % 32000
        sampler._on_drdy(None)
        if taken % 5 in (0, 2):  # the loop wakes 100 times a second
            link.listen()
            link.send(lights.battery_mv)
            lights.show(app.panel.STREAMING)
    elapsed_us = time.ticks_diff(time.ticks_us(), started_us)
    garbage = gc.mem_alloc() - in_use
    assert sampler.frame == SAMPLES // 8 & 0xFFFF and (sampler.frame - link._next_live) & 0xFFFF < 2
    print(json.dumps({"us": elapsed_us / SAMPLES, "heap": in_use - before, "garbage": garbage}))


main()
