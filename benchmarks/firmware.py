"""What a sample costs the firmware, and the heap that it uses. Run from the checkout, on Linux:

    .venv/bin/python -m benchmarks.firmware

No board is involved. With valgrind on the PATH it also counts the instructions of the whole path on this machine.
"""

import json
import platform
import re
import shutil
import subprocess
import tempfile
from array import array
from pathlib import Path

import numpy as np
import unicorn
from hil_tests.rig.tools import tool
from tests.firmware.emulator import TARGETS, Kernels32

from inion.device.flash import build
from inion.link.board import BoardFile, read_board
from inion.link.firmware import DEFAULT_BOARD

CYCLES_A_SAMPLE = 240_000_000 / 250
SCRIPT = Path(__file__).with_name("firmware_on_micropython.py")


def kernel_instructions(architecture: str) -> float:
    """For one sample of seven channels, as 32-bit machine code."""
    board, counted = Kernels32(architecture), []
    board.cpu.hook_add(unicorn.UC_HOOK_CODE, lambda *_: counted.append(1))
    state, generator = array("i", [158, 3, 7, 0, 25, 6] + ([0] * 7 + [580, 966]) * 7), np.random.default_rng(0)
    for _ in range(50):
        board.call("check_sample", b"\xc0\0\0" + generator.bytes(24), state, bytearray(26), 0)
    return len(counted) / 50


def whole_path(title: str, board: BoardFile) -> None:
    with tempfile.TemporaryDirectory() as folder:
        build(Path(folder), board, "x64", "Inion-BENCH", bytes(16))

        def run(samples: int, *wrapper: str) -> subprocess.CompletedProcess[str]:
            command = [*wrapper, tool("micropython"), str(SCRIPT.resolve()), folder, str(samples)]
            return subprocess.run(command, capture_output=True, text=True, check=True, cwd=folder)

        best = min((json.loads(run(50_000).stdout.splitlines()[-1]) for _ in range(5)), key=lambda result: result["us"])
        print(f"{title}, on MicroPython's unix port on {platform.machine()}; from the interrupt to the radio:")
        print(f"  {best['us']:.1f} µs a sample")
        print(f"  {best['heap'] / 1000:.0f} kB of heap in use, with 64-bit words")
        print(f"  {best['garbage']} bytes of garbage from 50,000 samples")
        if shutil.which("valgrind"):
            counts = [
                run(samples, "valgrind", "--tool=cachegrind", "--cache-sim=no").stderr for samples in (2000, 6000)
            ]
            few, many = (int(re.findall(r"I +refs: +([\d,]+)", text)[0].replace(",", "")) for text in counts)
            each = (many - few) / 4000
            print(f"  {each:,.0f} instructions a sample: {each / CYCLES_A_SAMPLE:.1%} of 240 MHz, at one a cycle")


def main() -> None:
    board = read_board(DEFAULT_BOARD)
    whole_path("The default board", board)
    whole_path("With an accelerometer", board.model_copy(update={"ACCEL_SDA_PIN": 6, "ACCEL_SCL_PIN": 7}))
    print("The checks alone, as 32-bit code under unicorn:")
    for architecture in TARGETS:
        each = kernel_instructions(architecture)
        print(f"  {architecture}: {each:,.0f} instructions a sample: {each / CYCLES_A_SAMPLE:.2%} of 240 MHz")


if __name__ == "__main__":
    main()
