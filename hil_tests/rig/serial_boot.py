"""Runs on MicroPython: a board whose disk is a littlefs image, wired as a board file says.

Arguments after the usual two: the image; the writes left until the power fails, or -1; and what to run, which is
"main", "once" (main.py until it has advertised for a while), "prompt" (nothing) or "script" (standard input); and a
JSON file with the board's wiring and the stand-ins' settings.
"""

import json
import os
import random
import select
import sys
import time
from binascii import hexlify, unhexlify

import machine
import vfs

sys.path.insert(0, sys.argv[1])

from bench.clock import NEVER, Reset
from bench.hardware import VirtualHardware
from bench.runtime import Interpreter

BLOCK = 4096
STEP_MS = 20
# Longer than an update that works takes to prove itself.
ONCE_NS = 1_500_000_000
FIRMWARE_MODULES = ("headset", "board", "identity", "stamp")


class Flash:
    def __init__(self, path, writes_left):
        self.file = open(path, "r+b")  # noqa: SIM115
        self.writes_left = writes_left

    def readblocks(self, block, buffer, offset=0):
        self.file.seek(block * BLOCK + offset)
        self.file.readinto(buffer)

    def writeblocks(self, block, data, offset=0):
        self.file.seek(block * BLOCK + offset)
        if self.writes_left == 0:
            self.file.write(data[: len(data) // 2])
            sys.exit(9)
        self.writes_left -= 1
        self.file.write(data)

    def ioctl(self, operation, argument):
        if operation == 6:
            self.writeblocks(argument, b"\xff" * BLOCK)
        return {4: 128, 5: BLOCK}.get(operation, 0)


class RealTime:
    """Once started, it holds virtual time to the real clock, and passes standard input to the firmware's port."""

    def __init__(self, hardware):
        self.hardware = hardware
        self.timer = hardware.clock.timer(self.step)
        self.input = select.poll()
        self.input.register(sys.stdin, select.POLLIN)
        self.due_ms = None

    def start(self):
        if self.due_ms is None:
            self.due_ms = time.ticks_ms()
            self.timer.due_ns = self.hardware.clock.now_ns

    def pause(self):
        self.due_ms, self.timer.due_ns = None, NEVER

    def step(self):
        self.timer.due_ns = self.hardware.clock.now_ns + STEP_MS * 1_000_000
        self.due_ms = time.ticks_add(self.due_ms, STEP_MS)
        time.sleep_ms(max(0, time.ticks_diff(self.due_ms, time.ticks_ms())))
        while self.input.poll(0) and (byte := sys.stdin.buffer.read(1)):
            # Not by a signal, which on this port can cut into the collector and leave it locked.
            if byte == b"\x03":
                raise KeyboardInterrupt
            self.hardware.console.on_serial(hexlify(byte))


def resistor_noise(channel_count):
    """A row of the signal with a resistor in place of each electrode: about 0.2 µV at gain 24."""
    counts = [sum(random.getrandbits(4) for _ in range(4)) - 30 for _ in range(channel_count)]
    return bytes(2) + b"".join((count & 0xFFFFFF).to_bytes(3, "big") for count in counts)


def run_main(hardware):
    """False if it ended in a reset, which has then been done."""
    with open("main.py") as file:
        source = file.read()
    try:
        exec(source, {})
    except Reset as reset:
        for name in [name for name in sys.modules if name.split(".")[0] in FIRMWARE_MODULES]:
            del sys.modules[name]
        sys.path[:] = [""]
        hardware.board.power_on(reset.args[0])
        hardware.radio.power_on()
        hardware.heap.power_on()
        return False
    return True


def boot():
    with open(sys.argv[6]) as file:
        wiring, settings = json.load(file)
    flash = Flash(sys.argv[3], int(sys.argv[4]))
    # The watchdog outlives a soft reset, and this process does not, so the supervisor keeps it.
    watchdog = open(sys.argv[3] + ".watchdog", "a")  # noqa: SIM115
    vfs.umount("/")
    try:
        vfs.mount(vfs.VfsLfs2(flash), "/")
    except OSError:
        vfs.VfsLfs2.mkfs(flash)
        vfs.mount(vfs.VfsLfs2(flash), "/")
    os.chdir("/")
    sys.path[:] = [""]

    def stop():
        print("advertising")
        sys.exit(0)

    def report(kind, *details):
        if kind == "advertising" and sys.argv[5] == "once":
            end.due_ns = min(end.due_ns, hardware.clock.now_ns + ONCE_NS)
        if kind == "watchdog_set" and sys.argv[5] in ("main", "prompt"):
            watchdog.write(f"{details[0]}\n")
            watchdog.flush()
        if kind == "advertising" and sys.argv[5] == "main":
            real_time.start()
        if kind == "serial":
            sys.stdout.buffer.write(unhexlify(details[0]))
        if kind == "led" and real_time.due_ms is None:
            time.sleep(0.1)  # virtual time would otherwise take a whole core

    hardware = VirtualHardware(
        Interpreter(), wiring, settings, lambda _: resistor_noise(len(wiring["CHANNELS"])), report
    )
    real_time = RealTime(hardware)
    end = hardware.clock.timer(stop)
    modules = hardware.devices()
    modules["machine"].soft_reset = machine.soft_reset
    sys.modules.update(modules)

    print("powered")
    if sys.argv[5] == "script":
        exec(sys.stdin.read(), {})
    elif sys.argv[5] != "prompt" and "main.py" in os.listdir():
        sys.modules.update(hardware.system())
        try:
            while not run_main(hardware):
                end.due_ns = NEVER
                real_time.pause()
        finally:
            for name in hardware.system():  # the prompt needs the real ones
                del sys.modules[name]


boot()
