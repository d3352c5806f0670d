"""Inion: an open stack for a seven-channel EEG headset. The names in `__all__` are the public interface."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from inion.agent.answer import ask
    from inion.dsp import band_powers, welch
    from inion.errors import InionError
    from inion.formats.registry import read
    from inion.recording.events import Gap, Marker
    from inion.recording.model import Recording
    from inion.results.model import Result
    from inion.routing.gate import Gate
    from inion.run import analyze
    from inion.streaming.stream import stream

__version__ = "0.3.0"
__all__ = [
    "Gap",
    "Gate",
    "InionError",
    "Marker",
    "Recording",
    "Result",
    "analyze",
    "ask",
    "band_powers",
    "read",
    "stream",
    "welch",
]

# Loaded on first use, so that a command imports only what it needs.
_HOMES = {
    "Gap": "recording.events",
    "Gate": "routing.gate",
    "InionError": "errors",
    "Marker": "recording.events",
    "Recording": "recording.model",
    "Result": "results.model",
    "analyze": "run",
    "ask": "agent.answer",
    "band_powers": "dsp",
    "read": "formats.registry",
    "stream": "streaming.stream",
    "welch": "dsp",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'inion' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"inion.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
