"""The gate's routes. All of them need the page's token."""

from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from inion.live.extension import Extension
from inion.live.gating.gate import GatePanel, LiveGate
from inion.routing.challenges.challenge import ChallengeKind
from inion.routing.challenges.codes import FRAME_COUNT


class _GateBody(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class GateSitting(_GateBody):
    kind: ChallengeKind


class GateRequest(_GateBody):
    action: str


class GateShown(_GateBody):
    nonce: str


class GateFrames(GateShown):
    first: int
    times_s: Annotated[list[float], Field(min_length=1, max_length=FRAME_COUNT)]


class GateStop(GateShown):
    reason: Literal["stopped", "too_long", "no_cue"]


def gate_extension(gate: LiveGate) -> Extension:
    router, keeper = APIRouter(prefix="/api/gate"), gate.keeper

    @router.get("")
    def panel() -> GatePanel:
        """The gate's state and its latest decisions."""
        return gate.panel()

    @router.post("/calibrate")
    def calibrate(body: GateSitting) -> None:
        """Calibrate flashing codes or closed eyes in the participant's window."""
        gate.calibrate(body.kind)

    @router.post("/request")
    def request(body: GateRequest) -> None:
        """Propose one of the allow-list's programs as the operator."""
        keeper.allowed.require(body.action)
        keeper.request(body.action)

    @router.post("/choose")
    def choose() -> None:
        """Show the wearer the menu of actions."""
        keeper.choose()

    @router.post("/decline")
    def decline() -> None:
        """Answer the open question with no, or stop the calibration."""
        gate.stop(None, "declined")

    @router.post("/renew")
    def renew() -> None:
        """Restore the budget of unanswered challenges."""
        keeper.renew()

    @router.post("/shown")
    def shown(body: GateShown) -> None:
        """The participant's window shows the whole question."""
        keeper.router.shown(body.nonce)

    @router.post("/frames")
    def frames(body: GateFrames) -> None:
        """The participant's window has shown these frames of the codes."""
        if gate.screen.take_frames(body.nonce, body.first, body.times_s):
            keeper.router.frames(body.nonce, body.times_s)

    @router.post("/stop")
    def stop(body: GateStop) -> None:
        """The participant's window cannot go on."""
        gate.stop(body.nonce, body.reason)

    return Extension(router, operator_script="gate/panel.js", participant_script="gate/screen.js", flashes=True)
