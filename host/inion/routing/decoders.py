"""What a decoder is, how one is called within a time limit, and the two that are built in."""

import inspect
import math
import queue
import runpy
import sys
import threading
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from inion.errors import InionError
from inion.measures.flicker import flicker_scores
from inion.recording.model import Floats
from inion.recording.signal import Signal
from inion.routing.calibration import EyesCalibration
from inion.routing.calls import printable
from inion.routing.closure import closure_score
from inion.routing.machine import TIMED_OUT
from inion.routing.record import WindowReading

# It gets channels × samples in µV, and returns an action, an action with its margin, or None. If it has parameters
# called `channels` or `rate_hz`, it gets those too.
Decoder = Callable[..., str | tuple[str, float] | None]
MOST_NAME_CHARACTERS = 100
_MOST_ERROR_CHARACTERS = 500
DECODER_TIMEOUT_S = 5.0
EPILEPSY_WARNING = (
    "Flickering light can cause seizures in people with photosensitive epilepsy, who may not know that they have it. "
    "Do not use it with anyone who has had a seizure or has epilepsy in the family, and stop at any discomfort."
)


def _name(decoder: Decoder) -> str:
    return getattr(decoder, "__name__", type(decoder).__name__)


def _wanted_facts(decoder: Decoder, signal: Signal) -> dict[str, object]:
    facts = {"channels": signal.channels, "rate_hz": signal.rate_hz}
    try:
        parameters = inspect.signature(decoder).parameters
    except ValueError:  # Some compiled functions do not say what they take.
        return {}
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return {name: value for name, value in facts.items() if takes_any or name in parameters}


def consult(decoder: Decoder, data_uv: Floats, signal: Signal) -> WindowReading | None:
    """None if the decoder has nothing to say. Whatever else it does comes back as a WindowReading."""
    name = _name(decoder)
    try:
        if (said := decoder(data_uv.copy(), **_wanted_facts(decoder, signal))) is None:
            return None
        action, margin = (said[0], float(said[1])) if isinstance(said, tuple | list) else (said, None)
        if not isinstance(action, str) or not math.isfinite(margin or 0):
            raise TypeError(f"it returned {said!r}, and not an action's name, (name, margin) or None")
        return WindowReading(name=name, output=printable(action)[:MOST_NAME_CHARACTERS], margin=margin)
    except (Exception, SystemExit) as error:
        told = printable(f"{type(error).__name__}: {error}"[:_MOST_ERROR_CHARACTERS])
        return WindowReading(name=name, output=None, error=told)


class TimedDecoder:
    """Consults the operator's decoder on a thread of its own, and waits for it no longer than `timeout_s`.

    Python cannot stop a thread. A decoder that is late gets no new window until it returns, and its answer is dropped.
    """

    def __init__(self, decoder: Decoder, timeout_s: float) -> None:
        self._decoder, self._timeout_s, self._is_late = decoder, timeout_s, False
        self._windows: queue.SimpleQueue[tuple[Floats, Signal] | None] = queue.SimpleQueue()
        self._readings: queue.SimpleQueue[WindowReading | None] = queue.SimpleQueue()
        threading.Thread(target=self._serve, name="inion-decoder", daemon=True).start()

    def consult(self, data_uv: Floats, signal: Signal) -> WindowReading | None:
        if self._is_late:
            if self._readings.empty():
                return None
            self._readings.get()
            self._is_late = False
        self._windows.put((data_uv, signal))
        try:
            return self._readings.get(timeout=self._timeout_s)
        except queue.Empty:
            self._is_late = True
            return WindowReading(name=_name(self._decoder), output=None, error=TIMED_OUT)

    def close(self) -> None:
        self._windows.put(None)

    def _serve(self) -> None:
        while (window := self._windows.get()) is not None:
            self._readings.put(consult(self._decoder, *window))


def load_decoder(place: str) -> Decoder:
    """From FILE.py:FUNCTION. It is the operator's own code, and runs with their rights."""
    file, _, name = place.rpartition(":")
    if not Path(file).is_file():
        raise InionError(f"A decoder is given as FILE.py:FUNCTION, and {place!r} names no file.")
    # As for any script, the modules beside it can be imported. They come last, so none stands in for one of ours.
    sys.path.append(str(Path(file).absolute().parent))
    try:
        found = runpy.run_path(file).get(name)
    except (Exception, SystemExit) as error:
        raise InionError(f"{file} could not be loaded: {type(error).__name__}: {error}") from error
    if not callable(found):
        raise InionError(f"{file} has no function called {name!r}.")
    return found  # pyright: ignore[reportReturnType]


class EyeSwitch:
    """Proposes one action when the eyes open again after some seconds closed.

    It reads the same rhythm as the confirmation, so it is a switch and not an independent witness.
    """

    # Windows of 2 s come once a second, so three span 4 s.
    _LEAST_WINDOWS = 3

    window_s = 2.0
    stimulus_hz = ()

    def __init__(self, calibration: EyesCalibration, action: str) -> None:
        self._threshold, self._action = calibration.switch_threshold, action
        self._band_hz = calibration.band_hz
        self._margins: list[float] = []

    def __call__(self, data_uv: Floats) -> tuple[str, float] | None:
        margin = closure_score(data_uv, data_uv.shape[1] / self.window_s, self._band_hz) - self._threshold
        if margin > 0:
            self._margins = [*self._margins, margin][-self._LEAST_WINDOWS :]
            return None
        margins, self._margins = self._margins, []
        return (self._action, max(margins)) if len(margins) == self._LEAST_WINDOWS else None


class FlickerDecoder:
    """Proposes the action whose light the wearer looks at (SSVEP), and nothing while no light stands out.

    `actions_hz` gives each action's frequency. One look gives one command: the same action is not proposed again until
    its response has gone. The defaults come from benchmarks/gate_flicker.py.
    """

    def __init__(self, actions_hz: Mapping[str, float], window_s: float = 3.0, least_z: float = 3.0) -> None:
        self.window_s, self._least_z = window_s, least_z
        self._actions, self.stimulus_hz = tuple(actions_hz), tuple(map(float, actions_hz.values()))
        self._given: str | None = None
        if not self._actions or not all(5 <= hz <= 45 for hz in self.stimulus_hz):
            raise InionError("Give each flicker an action and a frequency from 5 to 45 Hz, as in lamp=17.")
        if (np.diff(sorted(self.stimulus_hz)) < 0.5).any():
            raise InionError("Two flickers must be at least 0.5 Hz apart to be told from each other.")

    def __call__(self, data_uv: Floats) -> tuple[str, float] | None:
        return self.follow(self.scores(data_uv))

    def scores(self, data_uv: Floats) -> Floats:
        length = data_uv.shape[1]
        return flicker_scores(data_uv, np.ones(length, bool), length / self.window_s, self.stimulus_hz)

    def choose(self, scores: Floats) -> tuple[str, float] | None:
        """One window's action, whatever came before, and by how much its z score clears the least."""
        best = int(scores.argmax())
        return (self._actions[best], float(scores[best] - self._least_z)) if scores[best] > self._least_z else None

    def retry(self) -> None:
        """The last command's window failed quality, so the same look may propose it again."""
        self._given = None

    def follow(self, scores: Floats) -> tuple[str, float] | None:
        """The next window's action, if it is a new one."""
        said = self.choose(scores)
        earlier, self._given = self._given, said and said[0]
        return None if self._given == earlier else said


# These read only the calibration's sites, and name their own window.
BuiltInDecoder = EyeSwitch | FlickerDecoder
