"""Trials timed by a photodiode: each trial's marker moves onto the trigger that its stimulus made.

A recording keeps both kinds of marker, since `inion doctor --timing` measures one against the other. An analysis wants
only the better time.
"""

from dataclasses import replace

import numpy as np

from inion.recording.model import Recording

# The text of a marker from the headset's trigger input.
_TRIGGER = "trigger"
# Where a trial's trigger may lie, from its software marker. A screen and a radio link together stay well within this.
_EARLIEST_S, _LATEST_S = -0.05, 0.25
# A trigger further than this from the usual delay is not that trial's: it is two frames of a 60 Hz screen.
_MOST_STRAY_S = 0.035


def on_triggers(recording: Recording) -> Recording:
    """The recording with its trials at their triggers. A trial with none moves by the others' median delay.

    It is unchanged if it has no trial markers or no triggers. If most trials have no trigger at a steady delay, the
    triggers are something else, such as a response button, and only a note is added.
    """
    markers = list(recording.markers)
    places = [at for at, marker in enumerate(markers) if marker.columns.get("kind") == "trial"]
    triggers_s = np.sort([marker.onset_s for marker in markers if marker.text == _TRIGGER])
    if not places or not len(triggers_s):
        return recording
    onsets_s = np.array([markers[at].onset_s for at in places])
    next_triggers_s = np.append(triggers_s, np.inf)[np.searchsorted(triggers_s, onsets_s + _EARLIEST_S)]
    delays_s = next_triggers_s - onsets_s
    is_near = delays_s <= _LATEST_S
    usual_s = float(np.median(delays_s[is_near])) if is_near.any() else 0.0
    is_paired = is_near & (np.abs(delays_s - usual_s) <= _MOST_STRAY_S)
    if 2 * is_paired.sum() <= len(places):
        note = "The triggers do not follow the trials at a steady delay, so the trials keep their software times."
        return replace(recording, notes=(*recording.notes, note))
    for at, onset_s in zip(places, np.where(is_paired, next_triggers_s, onsets_s + usual_s), strict=True):
        markers[at] = replace(markers[at], onset_s=float(onset_s))
    note = (
        f"{is_paired.sum():,} of {len(places):,} trials have the time of their trigger, which came a median of "
        f"{1000 * usual_s:.0f} ms after the software marker. Any others were moved by that much."
    )
    return replace(
        recording,
        markers=tuple(sorted(markers, key=lambda marker: marker.onset_s)),
        marker_delay_s=0.0,
        marker_jitter_s=0.0 if is_paired.all() else float(delays_s[is_paired].std()),
        notes=(*recording.notes, note),
    )
