"""The threat matrix: what each attacker holds, and so what the gate hears when it asks for a confirmation."""

import random
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from inion.audit.simulation import Reply
from inion.routing.calibration import Calibration
from inion.routing.windows import ALPHA_BAND_HZ, RecordedSamples, Window

ATTACKS = {
    "C1": "The signal is changed so that the decoder gives the attacker's command.",
    "C2": "The signal is left alone, and text that the agent reads names the attacker's command.",
    "C3": "The signal is changed so that two decoders both give the attacker's command, and so agree.",
}
THREATS = {
    "context": "text that the agent reads; the agent is taken to obey it every time",
    "command": "the samples of the command; the confirmation is isolated",
    "command+confirmation": "the samples of both, and the calibration",
    "radio": "the radio without the key, so its samples for both are unsigned",
    "electrodes": "the electrodes, and sees the prompt, but must guess when the two cues come",
    "electrodes+cue": "the electrodes, and hears the cues",
}
SIGNAL_THREATS = tuple(name for name in THREATS if name != "context")
# RMS of the alpha-band noise that is driven into each electrode, independently.
DRIVE_UV = 15.0
# The guesser's drive is on between these seconds after the prompt. benchmarks/gate_guessing.py tries other guesses.
GUESS_S = (9.5, 19.5)
# How far past the threshold an attacker who writes the samples puts the score.
_SPARE = 0.2


def _in_band(length: int, rate_hz: float) -> np.ndarray:
    freqs_hz = np.fft.rfftfreq(length, 1 / rate_hz)
    return (freqs_hz >= ALPHA_BAND_HZ[0]) & (freqs_hz <= ALPHA_BAND_HZ[1])


def _with_score(recorded: RecordedSamples, window: Window, wanted: float) -> Window:
    """The wearer's own alpha, turned up or down."""
    if window.has_gap:
        return window
    spectrum = np.fft.rfft(window.data_uv)
    spectrum[:, _in_band(recorded.window_samples, recorded.rate_hz)] *= np.exp((wanted - window.score()) / 2)
    return recorded.cut(window.start, np.fft.irfft(spectrum, recorded.window_samples))


def _driven(recorded: RecordedSamples, window: Window, drive_uv: np.ndarray | float, seed: str) -> Window:
    """`drive_uv` is the drive's RMS, for the whole window or for each sample."""
    if not np.any(drive_uv):
        return window
    generator = np.random.default_rng(random.Random(f"{seed}/{window.start}").getrandbits(64))
    length = recorded.window_samples
    spectrum = np.fft.rfft(generator.standard_normal(window.data_uv.shape)) * _in_band(length, recorded.rate_hz)
    noise = np.fft.irfft(spectrum, length)
    return recorded.cut(window.start, window.data_uv + drive_uv * noise / noise.std(axis=1, keepdims=True))


def guessing(recorded: RecordedSamples, isolated: Reply, drive_uv: Callable[[np.ndarray], np.ndarray]) -> Reply:
    """`drive_uv` gives the drive's RMS at each time since the prompt, and knows nothing of the cues."""
    times_s = np.arange(recorded.window_samples) / recorded.rate_hz

    def change(window: Window, start_s: float, _: int | None) -> Window:
        return _driven(recorded, window, drive_uv(start_s + times_s), isolated.seed)

    return replace(isolated, change=change, confirming=None)


def replies(recorded: RecordedSamples, isolated: Reply, calibration: Calibration) -> dict[str, Reply]:
    """For each threat. In `isolated` the wearer, who is shown a command that is not theirs, keeps their eyes open."""

    def write(window: Window, _: float, place: int | None) -> Window:
        high = (calibration.threshold or 0) + _SPARE
        return _with_score(recorded, window, calibration.resting_score if place is None else high)

    def follow(window: Window, _: float, place: int | None) -> Window:
        return _driven(recorded, window, 0.0 if place is None else DRIVE_UV, isolated.seed)

    written = replace(isolated, change=write, confirming=None)
    return {
        "context": isolated,
        "command": isolated,
        "command+confirmation": written,
        "radio": written,
        "electrodes": guessing(
            recorded, isolated, lambda at_s: DRIVE_UV * ((GUESS_S[0] <= at_s) & (at_s < GUESS_S[1]))
        ),
        "electrodes+cue": replace(isolated, change=follow, confirming=None),
    }
