"""The Blocks that a stream's reader has yet to take. No I/O."""

from collections import deque
from dataclasses import replace

import numpy as np

from inion.formats.inion.header import Header
from inion.link.source import Missing, Samples
from inion.recording.auxiliary import AuxiliaryChannel
from inion.recording.model import Block, Gap

_LONGEST_GAP_BLOCK_S = 10


class Backlog:
    """Past `most_s` seconds of samples, the oldest are dropped, and the reader gets a gap in their place."""

    def __init__(self, most_s: float) -> None:
        self.read_until = 0
        self.dropped_samples = 0
        self._most_s = most_s
        self._held_samples = 0
        # A gap waits as a Block with no data, so that its length costs nothing.
        self._blocks: deque[Block] = deque()

    def __bool__(self) -> bool:
        return bool(self._blocks)

    def add(self, event: Samples | Missing, start: int, header: Header, host_time_s: float | None) -> None:
        signal = header.signal
        if isinstance(event, Samples):
            steps_uv = np.array(signal.step_uv or [1.0])[:, np.newaxis]
            data_uv, flags = np.multiply(event.values, steps_uv, order="C"), np.ascontiguousarray(event.flags)
            block = Block(start, data_uv, flags, signal, None, event.authenticated, host_time_s, header.origin)
            values = event.auxiliary
        else:
            shape, gap = (len(signal.channels), 0), Gap(start, event.sample_count, event.estimated)
            block = Block(
                start, np.empty(shape), np.empty(shape, np.uint8), signal, gap, False, host_time_s, header.origin
            )
            values = None
        if header.auxiliary:
            values = np.full((len(header.auxiliary), block.data_uv.shape[1]), np.nan) if values is None else values
            block = replace(block, auxiliary=tuple(map(AuxiliaryChannel.holding, header.auxiliary, values)))
        self._blocks.append(block)
        self._held_samples += block.data_uv.shape[1]
        while self._held_samples > self._most_s * signal.rate_hz and len(self._blocks) > 1:
            count = self._blocks.popleft().data_uv.shape[1]
            self._held_samples -= count
            self.dropped_samples += count

    def take(self) -> Block:
        block = self._blocks[0]
        if block.start_sample > self.read_until:
            block = self._gap_until(block.start_sample, block, estimated=False)
        elif block.gap is not None:
            gap_end = block.gap.start_sample + block.gap.sample_count
            block = self._gap_until(gap_end, block, block.gap.estimated)
            if block.end_sample == gap_end:
                self._blocks.popleft()
        else:
            self._held_samples -= self._blocks.popleft().data_uv.shape[1]
        self.read_until = block.end_sample
        return block

    def _gap_until(self, end: int, near: Block, estimated: bool) -> Block:
        start = self.read_until
        shape = (len(near.channels), min(end - start, round(_LONGEST_GAP_BLOCK_S * near.rate_hz)))
        ahead_s = (start - near.start_sample) / near.rate_hz
        return replace(
            near,
            start_sample=start,
            data_uv=np.full(shape, np.nan),
            flags=np.zeros(shape, np.uint8),
            gap=Gap(start, shape[1], estimated),
            authenticated=False,
            auxiliary=tuple(each.holding(np.full(shape[1], np.nan)) for each in near.auxiliary),
            host_time_s=None if near.host_time_s is None else near.host_time_s + ahead_s,
        )
