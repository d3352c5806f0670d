"""Runs on MicroPython, for firmware.py: the compiled firmware, on hardware that takes no time.

Arguments: the folder that `inion flash` would write, and how many samples to take. Prints JSON.
"""

import gc
import json
import sys
import time

SAMPLES = int(sys.argv[2])


class Anything:
    """Every pin, bus, counter and radio. It is Python where the board's is C, so its cost is counted against us."""

    IN = OUT = POLLIN = IRQ_FALLING = PULL_UP = INCREMENT = ATTN_11DB = HEAP_DATA = count = 0

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def value(self, _: int = 0) -> int:
        return Anything.count

    def readinto(self, raw: bytearray, _: int) -> None:
        raw[0] = 0xC0

    def readfrom_mem_into(self, address: int, register: int, raw: bytearray) -> None:
        raw[0] = 0x33 if register == 0x0F else 0x0F

    def memory(self, _: bytes = b"") -> bytes:
        return b""

    def feed(self) -> None:
        pass

    def irq(self, handler: object, trigger: int = 0) -> None:
        pass

    def read_uv(self) -> int:
        return 2_000_000

    def gatts_register_services(self, _: object) -> tuple:
        return ((1, 2),)

    def gatts_notify(self, connection: int, handle: int, data: bytes) -> None:
        pass

    start = gap_advertise = config = active = gatts_set_buffer = write_readinto = writeto_mem = __init__


def main() -> None:
    Anything.Pin = Anything.SPI = Anything.ADC = Anything.PCNT = Anything.BLE = Anything.RTC = Anything.WDT = Anything
    Anything.I2C = Anything
    Anything.unique_id = lambda: bytes(6)
    Anything.idf_heap_info = lambda _: [(0, 0, 110_000, 0)]
    Anything.UUID = lambda _: bytes(16)
    Anything.reset_cause = Anything.freq = lambda _=0: 1
    Anything.poll = lambda: Waiter()
    sys.modules.update({"machine": Anything, "esp32": Anything, "bluetooth": Anything, "select": Anything})
    sys.path.insert(0, sys.argv[1])
    gc.collect()
    Waiter.before = gc.mem_alloc()

    from headset import ads1299, app, memory, panel, power, radio, session

    # The chip is taken to be right, and time runs with the samples.
    ads1299.Ads1299.power_up = lambda _: 0x1E
    memory.ring_bytes = lambda: 78_000
    ads1299.Ads1299._set = lambda *_: True
    app.SelfTest._spans_nv = lambda *_: [3_750_000 if _[2] == ads1299.TEST_SIGNAL else 1000] * 7
    for module in (panel, power, radio, session):
        module.ticks_ms = lambda: 4 * Waiter.taken
    for name in ("Radio", "Session"):
        setattr(app, name, kept(name, getattr(app, name)))
    app.run()


def kept(name: str, make: type) -> object:
    def keep(*arguments: object) -> object:
        Waiter.parts[name] = make(*arguments)
        return Waiter.parts[name]

    return keep


class Waiter:
    """The loop's wait, in which the chip's interrupts come. It lasts 10 ms, which is two and three in turn."""

    taken = before = 0
    parts = {}

    def register(self, *_: object) -> None:
        pass

    def ipoll(self, _: int) -> tuple:
        if Waiter.taken == 0:
            self.connect()
            gc.disable()
            self.in_use = gc.mem_alloc()
        self.session._waiting_since_ms = 4 * Waiter.taken
        count = 2 if Waiter.taken % 5 == 0 else 3
        for _i in range(count):
            Anything.count = (Anything.count + 1) % 32000
            self.on_drdy(None)
        Waiter.taken += count
        if Waiter.taken >= SAMPLES:
            self.at_end = gc.mem_alloc()
            self.finish()
        return ()

    def connect(self) -> None:
        self.session = session = Waiter.parts["Session"]
        self.on_drdy = session._sampler._on_drdy
        for event, data in ((1, (1,)), (21, (1, 247)), (28, (1, True, False, True, 16))):
            Waiter.parts["Radio"]._on_event(event, data)
        session._on_open(0xFFFFFF)
        session.listen()
        gc.collect()
        self.started_us = self.in_use = self.at_end = 0  # so that setting them allocates nothing
        self.started_us = time.ticks_us()

    def finish(self) -> None:
        elapsed_us = time.ticks_diff(time.ticks_us(), self.started_us)
        garbage = self.at_end - self.in_use
        assert self.session._sampler.frame == Waiter.taken // 8 and Waiter.taken // 8 - self.session._next_new < 2
        assert self.session._sampler.accelerometer is None or self.session._sampler.accelerometer.working
        print(json.dumps({"us": elapsed_us / Waiter.taken, "heap": self.in_use - Waiter.before, "garbage": garbage}))
        sys.exit(0)


main()
