"""One participant's way through a protocol of blocks: which cue is showing, and the markers.

Each block begins with its cue. Its marker starts `settle_s` later, so that following the cue is not part of the
condition, and lasts for the block's duration. A pause lengthens the block's marker by the time that it takes, so the
block still holds its full duration of usable signal.
"""

from inion.live.contract import ApiCue
from inion.live.experiment.protocol import BlockProtocol, ProtocolBlock
from inion.live.experiment.run import MarkerPen, OpenMarker, ProtocolRun


class BlockRun(ProtocolRun):
    def __init__(self, protocol: BlockProtocol, order_number: int, now_s: float, pen: MarkerPen) -> None:
        super().__init__(pen, now_s + protocol.lead_in_s)
        self._protocol = protocol
        self._blocks = protocol.blocks_for(order_number) * protocol.repeats
        self._begun_count = 0
        self._is_settling = False
        # What the present block still needs once it has settled.
        self._needed_s = 0.0
        self._block_marker: OpenMarker | None = None
        # By a cue's number, whether any of the pages that showed it could sound its tone.
        self._sounded: dict[int, bool] = {}

    @property
    def block(self) -> ProtocolBlock | None:
        """The present block. There is none before the first and after the last."""
        return self._blocks[self._begun_count - 1] if self._begun_count and not self.is_over else None

    def advance(self, now_s: float) -> bool:
        """A step that is late still gets its whole length."""
        if self.state != "running" or now_s < self.due_s:
            return False
        if self._is_settling and self._was_cue_missed():
            self.pause(now_s, "The browser could not sound the tone, and the participant's eyes may be closed.")
            return True
        if self._is_settling:
            self._begin_measuring(now_s)
            return False
        self._block_marker = None
        if self._begun_count == len(self._blocks):
            self._become("done")
        else:
            self._needed_s = self._blocks[self._begun_count].duration_s
            self._begun_count += 1
            self._show_cue(now_s)
        return True

    def hear_of_tone(self, cue_number: int, sounded: bool) -> None:
        self._sounded[cue_number] = sounded or self._sounded.get(cue_number, False)

    def pause(self, now_s: float, why: str | None = None) -> None:
        if self.state == "running" and self._begun_count and not self._is_settling:
            self._needed_s = max(0.0, self.due_s - now_s)
        super().pause(now_s, why)

    def resume(self, now_s: float) -> None:
        if self.state != "paused":
            return
        if self._begun_count:
            self._show_cue(now_s)
        else:
            self.due_s = now_s + self._protocol.lead_in_s
            self._become("running")

    def abort(self, now_s: float) -> None:
        if not self.is_over:
            self._end_at(self._block_marker, now_s)
        super().abort(now_s)

    def _running_cue(self, now_s: float) -> ApiCue:
        block, left_s = self.block, 0.0
        if self.state == "running":
            left_s = max(0.0, self.due_s - now_s)
        if self.state == "paused" or (self.state == "running" and self._is_settling):
            left_s += self._needed_s
        return ApiCue(
            run=self.id,
            number=self._cue_number,
            text=(block.cue or block.name) if block else "Get ready.",
            tone_hz=block and block.tone_hz,
            block=block and block.name,
            block_number=self._begun_count,
            block_count=len(self._blocks),
            left_s=left_s,
            state=self.state,
        )

    def _was_cue_missed(self) -> bool:
        needs_tones = any(block.eyes_closed for block in self._blocks)
        return needs_tones and self._sounded.get(self._cue_number) is False

    def _show_cue(self, now_s: float) -> None:
        self._is_settling, self.due_s = True, now_s + self._protocol.settle_s
        self._become("running")

    def _begin_measuring(self, now_s: float) -> None:
        self._is_settling, self.due_s = False, now_s + self._needed_s
        self._end_pause(now_s)
        if self._block_marker is None:
            name = self._blocks[self._begun_count - 1].name
            self._block_marker = (self._pen.mark(name, now_s, self._needed_s, {"kind": "block"}), now_s)
        else:
            self._end_at(self._block_marker, self.due_s)
