"""What a headset says of itself and of its frames, and how those are then unpacked. No I/O.

Every field has a default, so a headset need only say how it differs from the first one: five flags, and nothing else.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError

from inion.errors import InionError
from inion.link import wire
from inion.link.wire import FRAME_SAMPLES, Frame
from inion.recording.auxiliary import KINDS, AuxiliaryChannel
from inion.recording.events import OWN_FLAG_BITS, Flag, Floats
from inion.recording.signal import MadeBy
from inion.recording.sites import printable

_Name = Annotated[str, Field(pattern=r"^\w[\w .-]{0,31}$")]
_Text = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f]{0,64}$")]
_KNOWN_BITS = {str(flag.name).lower(): int(flag) for flag in Flag}
_NO_READING = 0x7FFF


class DescribedChannel(BaseModel, frozen=True):
    """An auxiliary channel, of which each frame has one 16-bit count. `step` is a count's size in `unit`."""

    name: _Name
    kind: str = "misc"
    unit: _Text = ""
    step: Annotated[float, Field(allow_inf_nan=False)] = 1.0


class HeadsetDescription(BaseModel, frozen=True):
    """`flags` are bytes of a sample, with a bit a channel. `frame_flags` are bytes of a frame, with a bit a sample."""

    unit: _Text | None = None
    serial_number: _Text | None = None
    firmware_hash: _Text | None = None
    board_file: _Text | None = None
    board: dict[_Name, Any] = {}
    gains: tuple[Literal[1, 2, 4, 6, 8, 12, 24], ...] = ()
    flags: tuple[_Name, ...] = ("clipped", "lead_off", "flat", "step", "extreme")
    frame_flags: tuple[_Name, ...] = ()
    auxiliary: tuple[DescribedChannel, ...] = ()

    def made_by(self, name: str | None, firmware: str) -> MadeBy:
        """`name` is the one by which this computer reached it."""
        board = "".join(f"{setting} = {value!r}\n" for setting, value in sorted(self.board.items()))
        return MadeBy(
            self.unit or name, firmware, self.serial_number, self.firmware_hash, self.board_file, board or None
        )


def parse_description(text: bytes) -> HeadsetDescription:
    try:
        return HeadsetDescription.model_validate_json(text or b"{}")
    except ValidationError as error:
        problem = error.errors()[0]
        place = printable(".".join(map(str, problem["loc"]))) or "its start"
        raise InionError(
            f"The headset's description of itself cannot be read, at {place}: {problem['msg']}. "
            "If its firmware was changed, mend that and flash it again.",
            "description",
        ) from error


@dataclass(frozen=True)
class FrameLayout:
    """What is where in a frame. Unknown flags get OWN_FLAG_BITS, and any too many share the last of those."""

    channel_count: int
    flag_bits: tuple[int, ...]
    frame_flag_bits: tuple[int, ...]
    own_flags: tuple[str, ...]
    described_channels: tuple[DescribedChannel, ...]

    @classmethod
    def of(cls, description: HeadsetDescription, channel_count: int) -> Self:
        own = [name for name in dict.fromkeys(description.flags + description.frame_flags) if name not in _KNOWN_BITS]
        last = len(OWN_FLAG_BITS) - 1
        bits = _KNOWN_BITS | {name: OWN_FLAG_BITS[min(place, last)] for place, name in enumerate(own)}
        return cls(
            channel_count,
            tuple(bits[name] for name in description.flags),
            tuple(bits[name] for name in description.frame_flags),
            tuple(filter(None, [*own[:last], " or ".join(own[last:])])),
            description.auxiliary,
        )

    @property
    def auxiliary(self) -> tuple[AuxiliaryChannel, ...]:
        channels = self.described_channels
        return tuple(
            AuxiliaryChannel(each.name, each.kind if each.kind in KINDS else "misc", each.unit) for each in channels
        )

    @property
    def payload_bytes(self) -> int:
        return FRAME_SAMPLES * (3 * self.channel_count + len(self.flag_bits)) + self._trailing_bytes

    @property
    def _trailing_bytes(self) -> int:
        return len(self.frame_flag_bits) + 2 * len(self.described_channels)

    def unpack(self, frames: Sequence[Frame]) -> tuple[NDArray[np.int32], NDArray[np.uint8], Floats | None]:
        """The counts, the flags and any auxiliary values, each channels × samples. A frame's one value is held."""
        counts, flags = wire.unpack(frames, self.flag_bits, self._trailing_bytes)
        if not self._trailing_bytes:
            return counts, flags, None
        ends = b"".join(frame.payload[-self._trailing_bytes :] for frame in frames)
        trailing = np.frombuffer(ends, np.uint8).reshape(len(frames), -1)
        for place, bit in enumerate(self.frame_flag_bits):
            flags |= np.unpackbits(trailing[:, place], bitorder="little") * np.uint8(bit)
        if not self.described_channels:
            return counts, flags, None
        readings = np.ascontiguousarray(trailing[:, len(self.frame_flag_bits) :]).view(">i2")
        values = np.where(readings == _NO_READING, np.nan, readings * [each.step for each in self.described_channels])
        return counts, flags, np.repeat(values.T, FRAME_SAMPLES, axis=1)


class DescriptionParts:
    """Gathers the description of one boot. It outlasts a connection, so that reconnecting costs no more for it."""

    def __init__(self) -> None:
        self._boot_id: int | None = None
        self._texts: dict[int, bytes] = {}

    @property
    def held(self) -> int:
        """A bit for each part that has come."""
        return sum(1 << number for number in self._texts)

    def add(self, part: wire.DescriptionPart) -> None:
        self._follow(part.boot_id)
        self._texts[part.number] = part.text

    def whole(self, info: wire.Info) -> bytes | None:
        """None while a part of that boot's is missing."""
        self._follow(info.boot_id)
        numbers = range(info.description_parts)
        return b"".join(self._texts[number] for number in numbers) if set(numbers) <= set(self._texts) else None

    def _follow(self, boot_id: int) -> None:
        if boot_id != self._boot_id:
            self._boot_id, self._texts = boot_id, {}
