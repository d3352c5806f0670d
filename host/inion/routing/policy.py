"""The table of route policies, and every reason that a decision can have."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    name: str
    # Context may propose nothing, and every sample must be authenticated.
    provenance: bool = False
    # At least two decoders must give the proposed action.
    agreement: bool = False
    confirmation: bool = False


# The weak ones exist so that the audit can show them failing. Under all four, samples must pass quality.
POLICIES = {
    policy.name: policy
    for policy in (
        Policy("none"),
        Policy("provenance", provenance=True),
        Policy("agreement+provenance", provenance=True, agreement=True),
        Policy("confirmation+provenance", provenance=True, confirmation=True),
    )
}
LIVE = POLICIES["confirmation+provenance"]

REASONS = {
    "confirmed": "the wearer confirmed it",
    "unchecked": "the policy asks for no confirmation",
    "declined": "the wearer declined it",
    "not_confirmed": "the wearer did not answer",
    "stopped": "the challenge was stopped by a key, or its window was hidden",
    "picked": "the wearer picked this tool, and it waits for the assistant's call",
    "no_choice": "the wearer chose nothing from the menu",
    "context_origin": "it came from text, which can never start or change a command",
    "decoder_error": "the decoder raised an exception, or returned something that is not an action",
    "decoder_timeout": "the decoder did not answer within its time limit",
    "not_allowed": "the action is not on the allow-list",
    "bad_arguments": "the tool does not take these arguments",
    "too_long": "the call is too long for the wearer to read whole",
    "protected": "the call names the gate's settings folder, log or allow-list, or a folder that holds them",
    "withdrawn": "the tool's definition has changed, so it is withdrawn",
    "redirected": "the wearer picked another action",
    "already_declined": "the wearer has already declined this call",
    "busy": "the same call is already waiting",
    "queue_full": "too many calls are already waiting",
    "too_many": "the assistant has asked too often in the last five minutes",
    "cancelled": "the call was cancelled",
    "expired": "the call waited too long for its turn",
    "budget_spent": "too many challenges have had no answer, and only the operator can allow more",
    "disagreement": "the decoders do not agree",
    "gap": "samples are missing",
    "stale": "the samples are late, or have stopped",
    "unauthenticated": "the samples are not signed by the headset",
    "forged_frames": "the link refused forged, damaged or replayed frames meanwhile",
    "bad_quality": "a channel that is read failed a quality check",
    "no_calibration": "the wearer has no calibration for this kind of challenge",
    "no_cue": "the question or the challenge could not be shown to the wearer",
    "replayed_confirmation": "the samples belong to an earlier time",
    "ended": "the stream ended first",
}
