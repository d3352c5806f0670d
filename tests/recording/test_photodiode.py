import numpy as np
import pytest

from inion.recording.model import Marker, Recording
from inion.recording.photodiode import on_triggers

TRIALS = [Marker(float(second), "a", 0.2, {"kind": "trial"}) for second in range(1, 6)]


def recording(*triggers_s):
    markers = (*TRIALS, Marker(0.5, "start"), *(Marker(at_s, "trigger") for at_s in triggers_s))
    return Recording(np.zeros((1, 2000)), ("Oz",), 250.0, markers=markers, marker_delay_s=0.045)


def onsets_s(recording, text="a"):
    return [marker.onset_s for marker in recording.markers if marker.text == text]


def test_a_trial_takes_its_first_trigger_and_one_with_none_takes_the_usual_delay():
    timed = on_triggers(recording(1.032, 1.049, 2.048, 4.04, 5.2))
    assert onsets_s(timed) == pytest.approx([1.032, 2.048, 3.044, 4.04, 5.044])
    assert (timed.marker_delay_s, onsets_s(timed, "start")) == (0, [0.5]) and "3 of 5 trials" in timed.notes[0]
    assert onsets_s(on_triggers(timed))[:2] == pytest.approx([1.032, 2.048])


@pytest.mark.parametrize("triggers_s", [(), (1.4, 2.5, 3.45, 4.6), (1.02, 2.1, 3.18, 4.24, 5.4)])
def test_with_no_triggers_or_those_of_a_button_the_trials_stay(triggers_s):
    timed = on_triggers(recording(*triggers_s))
    assert (onsets_s(timed), timed.marker_delay_s, len(timed.notes)) == ([1, 2, 3, 4, 5], 0.045, bool(triggers_s))
