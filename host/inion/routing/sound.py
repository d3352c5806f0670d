"""A short tone through the system's own player. It returns when the tone has ended, and raises if there was none."""

import shutil
import subprocess
import sys
import tempfile
import wave
from pathlib import Path

import numpy as np

from inion.errors import InionError

HIGH_HZ = 880.0
LOW_HZ = 440.0
DONE_HZ = (523.3, 659.3, 784.0)
_LENGTH_S = 0.2
_RATE_HZ = 44_100
# macOS, then PipeWire, PulseAudio and ALSA.
_PLAYERS = ("afplay", "pw-play", "paplay", "aplay")
_TIMEOUT_S = 3.0


def play(pitch_hz: float = HIGH_HZ) -> None:
    time_s = np.arange(round(_LENGTH_S * _RATE_HZ)) / _RATE_HZ
    fade = np.minimum(1, np.minimum(time_s, _LENGTH_S - time_s) / 0.01)
    samples = (16_000 * fade * np.sin(2 * np.pi * pitch_hz * time_s)).astype(np.int16)
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "cue.wav")
        with wave.open(path, "wb") as file:
            file.setparams((1, 2, _RATE_HZ, 0, "NONE", ""))
            file.writeframes(samples.tobytes())
        if failure := _play_file(path):
            raise InionError(f"The cue cannot be sounded: {failure}. Nothing is confirmed without it.", "no_cue")


def play_low() -> None:
    play(LOW_HZ)


def play_done() -> None:
    """Three rising notes, which mean that the challenge is over."""
    for pitch_hz in DONE_HZ:
        play(pitch_hz)


def _play_file(path: str) -> str | None:
    if sys.platform == "win32":
        import winsound

        try:
            return winsound.PlaySound(path, winsound.SND_FILENAME | winsound.SND_NODEFAULT)
        except RuntimeError:
            return "Windows found no sound device"
    players = [player for player in map(shutil.which, _PLAYERS) if player]
    for player in players:
        try:
            subprocess.run(
                [player, path], stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_S, check=True
            )
            return None
        except (OSError, subprocess.SubprocessError):
            continue
    if players:
        return f"{', '.join(Path(player).name for player in players)} found no working sound device"
    return f"none of {', '.join(_PLAYERS)} is installed"
