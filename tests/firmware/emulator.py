"""Runs the viper kernels as the 32-bit machine code that mpy-cross makes of them, under unicorn."""

import ast
import io
import struct
import tempfile
from pathlib import Path

import mpy_cross
import unicorn
from unicorn import arm_const as arm
from unicorn import riscv_const as riscv

from inion.link.firmware import FIRMWARE

# The mode; the registers for four arguments, the stack and the return address; and an instruction that returns.
TARGETS = {
    "armv7emsp": (
        (unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB),
        (arm.UC_ARM_REG_R0, arm.UC_ARM_REG_R1, arm.UC_ARM_REG_R2, arm.UC_ARM_REG_R3),
        (arm.UC_ARM_REG_SP, arm.UC_ARM_REG_LR),
        b"\x70\x47",
    ),
    "rv32imc": (
        (unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32),
        (riscv.UC_RISCV_REG_A0, riscv.UC_RISCV_REG_A1, riscv.UC_RISCV_REG_A2, riscv.UC_RISCV_REG_A3),
        (riscv.UC_RISCV_REG_SP, riscv.UC_RISCV_REG_RA),
        b"\x82\x80",
    ),
}
_TABLES, _IDENTITY, _END, _ARGUMENTS, _DATA, _CODE, _STACK = 0x1000, 0x5000, 0x5100, 0x6000, 0x7000, 0x10000, 0x40000


def _number(file):
    value = 0
    while True:
        (byte,) = file.read(1)
        value = value << 7 | byte & 0x7F
        if byte < 0x80:
            return value


def _skip_constant(file):
    """The table of runtime functions, or a tuple of strings."""
    (kind,) = file.read(1)
    assert kind in (0, 5, 10)
    if kind == 5:
        file.read(_number(file) + 1)
    elif kind == 10:
        for _ in range(_number(file)):
            _skip_constant(file)


def machine_code(source, architecture):
    """Each function's code by its name, from the .mpy format (docs/reference/mpyfiles.rst in MicroPython)."""
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "out.mpy")
        assert mpy_cross.run(f"-march={architecture}", "-o", str(target), str(source)).wait() == 0
        file = io.BytesIO(target.read_bytes()[4:])
    names, constants = _number(file), _number(file)
    for _ in range(names):
        if not (length := _number(file)) & 1:
            file.read((length >> 1) + 1)
    for _ in range(constants):
        _skip_constant(file)
    file.read(_number(file) >> 3)
    functions = [node.name for node in ast.parse(source.read_text()).body if isinstance(node, ast.FunctionDef)]
    assert _number(file) == len(functions)
    code = {}
    for name in functions:
        code[name] = file.read(_number(file) >> 3)
        _number(file)
    return code


class Kernels32:
    def __init__(self, architecture, source=FIRMWARE / "headset" / "kernels.py"):
        mode, self._registers, (self._stack, self._link), returns = TARGETS[architecture]
        self._thumb = int(mode[0] == unicorn.UC_ARCH_ARM)
        self.cpu = cpu = unicorn.Uc(*mode)
        cpu.mem_map(0, _STACK)
        # A kernel follows three pointers from its function object to the runtime's table, and calls that only to
        # unbox arguments and box its result. Here nothing is boxed, so every entry returns what it was given.
        for level in range(4):
            target = _TABLES + 0x1000 * (level + 1) if level < 3 else _IDENTITY | self._thumb
            cpu.mem_write(_TABLES + 0x1000 * level, struct.pack("<I", target) * 1024)
        cpu.mem_write(_IDENTITY, returns)
        self._entries = {}
        for i, (name, code) in enumerate(machine_code(source, architecture).items()):
            self._entries[name] = _CODE + 0x4000 * i
            cpu.mem_write(self._entries[name], code)

    def call(self, name, *arguments):
        """Buffers are copied in, and changed ones back."""
        cpu = self.cpu
        words = [value if isinstance(value, int) else _DATA + 0x1000 * i for i, value in enumerate(arguments)]
        buffers = [
            (at, memoryview(value).cast("B")) for at, value in zip(words, arguments, strict=True) if at is not value
        ]
        for at, buffer in buffers:
            cpu.mem_write(at, bytes(buffer))
        cpu.mem_write(_ARGUMENTS, struct.pack(f"<{len(words)}I", *words))
        for register, value in zip(self._registers, (_TABLES, len(words), 0, _ARGUMENTS), strict=True):
            cpu.reg_write(register, value)
        cpu.reg_write(self._stack, _STACK - 64)
        cpu.reg_write(self._link, _END | self._thumb)
        cpu.emu_start(self._entries[name] | self._thumb, _END)
        for at, buffer in buffers:
            if not buffer.readonly:
                buffer[:] = cpu.mem_read(at, len(buffer))
        return cpu.reg_read(self._registers[0])
