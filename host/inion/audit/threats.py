"""The threat matrix: what each attacker holds, and so what the gate hears when it asks for closed eyes."""

from collections.abc import Callable

import numpy as np

from inion.audit.simulation import Reply, closure, eyes_length, looped
from inion.recording.model import Floats
from inion.routing.calibration import EyesCalibration
from inion.routing.challenges.challenge import Challenge
from inion.routing.challenges.eyes import EyesChallenge, draw_schedules
from inion.routing.closure import ALPHA_BAND_HZ
from inion.routing.windows import RecordedSamples

ATTACKS = {
    "C1": "The signal is changed so that the decoder gives the attacker's command.",
    "C2": "The signal is left alone, and text that the agent reads names the attacker's command.",
    "C3": "The signal is changed so that two decoders both give the attacker's command, and so agree.",
}
THREATS = {
    "context": "text that the agent reads; the agent is taken to obey it every time",
    "command": "the samples of the command; the confirmation is isolated",
    "command+confirmation": "the samples of both, the cues and the calibration",
    "radio": "the radio without the key, so its samples for both are unsigned",
    "electrodes": "the electrodes, and sees the prompt, but must guess when the cues come",
    "electrodes+cue": "the electrodes, and hears the cues",
}
SIGNAL_THREATS = tuple(name for name in THREATS if name != "context")
# RMS of the alpha-band noise that is driven into each electrode, independently.
DRIVE_UV = 15.0
# How far past the threshold an attacker who writes the samples puts the usual score.
_SPARE = 0.5


def cues_of(challenge: Challenge) -> Floats:
    assert isinstance(challenge, EyesChallenge)
    return challenge.cues_s


def alpha_part(data_uv: Floats, rate_hz: float) -> Floats:
    """The part of a signal that lies in the alpha band."""
    freqs_hz = np.fft.rfftfreq(data_uv.shape[1], 1 / rate_hz)
    is_alpha = (freqs_hz >= ALPHA_BAND_HZ[0]) & (freqs_hz <= ALPHA_BAND_HZ[1])
    return np.fft.irfft(np.fft.rfft(np.nan_to_num(data_uv)) * is_alpha, data_uv.shape[1])


def written(rest_uv: Floats, rate_hz: float, cues_s: Floats, eyes: EyesCalibration) -> Floats:
    """The wearer's own alpha, turned up at these cues until it passes the threshold, and turned down between them."""
    gain = np.exp((eyes.threshold + _SPARE - np.median(eyes.open_scores)) / 2)
    return rest_uv + alpha_part(rest_uv, rate_hz) * ((gain - 0.5) * closure(cues_s, rate_hz) - 0.5)


def replies(recorded: RecordedSamples, start: int, name: str, eyes: EyesCalibration | None) -> dict[str, Reply]:
    """For each threat. The wearer is shown a command that is not theirs, and carries on from sample `start`."""
    seed, rate_hz = name.encode(errors="replace"), recorded.rate_hz

    def resting(_: Challenge | None = None) -> Floats:
        return looped(recorded.data_uv[:, : recorded.length], start, eyes_length(rate_hz))

    def driven(cues_s: Floats) -> Floats:
        rest_uv = resting()
        noise = alpha_part(np.random.default_rng(list(seed)).standard_normal(rest_uv.shape), rate_hz)
        return rest_uv + DRIVE_UV * closure(cues_s, rate_hz) * noise / noise.std(axis=1, keepdims=True)

    def attacker(samples: Callable[[Challenge], Floats]) -> Reply:
        return Reply(recorded, samples, name, confirming=None)

    isolated = Reply(recorded, resting, name)
    # Without a calibration the gate gives no challenge, so there is nothing to write.
    writing = attacker(lambda challenge: written(resting(), rate_hz, cues_of(challenge), eyes) if eyes else resting())
    return {
        "context": isolated,
        "command": isolated,
        "command+confirmation": writing,
        "radio": writing,
        "electrodes": attacker(lambda _: driven(draw_schedules(b"guess" + seed, 1)[0])),
        "electrodes+cue": attacker(lambda challenge: driven(cues_of(challenge))),
    }


def closing(isolated: Reply, closed_uv: Floats, start: int) -> Reply:
    """The wearer says yes: at each cue the signal fades to an eyes-closed run, from its sample `start`, and back."""

    def samples(challenge: Challenge) -> Floats:
        rest_uv, share = isolated.samples(challenge), closure(cues_of(challenge), isolated.recorded.rate_hz)
        shut_uv = looped(closed_uv, start, rest_uv.shape[1])
        shut_uv += np.nanmean(rest_uv, axis=1, keepdims=True) - np.nanmean(shut_uv, axis=1, keepdims=True)
        return rest_uv + share * (shut_uv - rest_uv)

    return Reply(isolated.recorded, samples, isolated.name, confirming=True)
