from collections import Counter

from inion.measures.flicker import HARMONICS, MEMORY_S
from inion.results.description import Description, Table, p_in_words, shown
from inion.workflows.ssvep.compute import BESIDE_BINS, LEAST_CLEAN_S
from inion.workflows.ssvep.result import FlickerSummary, SsvepResult

_RESPONSES = {
    "clear": "This person responds clearly to the flicker",
    "weak": "This person responds only weakly to the flicker",
    "none": "No response to the flicker can be shown for this person",
}


def describe(result: SsvepResult) -> Description:
    ssvep = result.ssvep
    response = f"{_RESPONSES[ssvep.response]}: it stands out by itself in {ssvep.clear_share:.0%} of the valid trials."
    accuracy = (
        f"{ssvep.correct_count:,} of {ssvep.trial_count:,} flicker trials were detected rightly ({ssvep.accuracy:.0%}, "
        f"where chance is {ssvep.chance:.0%}; {p_in_words(ssvep.p_value)})."
    )
    snr = " ".join(
        f"For {each.name}, the signal-to-noise ratio at {each.frequency_hz:g} Hz is {each.harmonics[0].snr_db:.1f} dB."
        for each in ssvep.stimuli
        if each.harmonics[0].snr_db is not None
    )
    return Description(
        findings=[response, accuracy],
        measurements=[_snr_table(ssvep), _detections_table(result)],
        limits=[
            "A detection says which frequency the signal follows, not where the person looked or what they intended.",
            "Every valid trial is given its likeliest stimulus, even one with no flicker. Only a clear one is "
            "evidence.",
            "A screen shows only frequencies that fit its refresh rate, and its cables can put the same frequency into "
            "the electrodes. Check with the light covered.",
            "Flickering light can cause seizures in people with photosensitive epilepsy.",
        ],
        methods=[
            "Sinusoids at the stimuli's frequencies and harmonics were taken out of each second before it was checked.",
            f"A trial was judged on its kept samples, if there were {LEAST_CLEAN_S:g} s of "
            f"them. They were whitened by a multichannel autoregression over {1000 * MEMORY_S:g} ms. The evidence for "
            f"a stimulus is the sum of the squared canonical correlations with each of {HARMONICS} harmonics, as a z "
            "score; a harmonic at the mains or at another stimulus is not used. Nothing was trained, and an invalid "
            "trial counts as wrong.",
            f"Signal-to-noise is the trials' mean power over its mean {BESIDE_BINS[0]} to {BESIDE_BINS[1]} bins away "
            "on both sides.",
        ],
        conditions=list(dict.fromkeys(trial.condition for trial in result.trials)),
        sites=ssvep.sites,
        yields={"": f"{ssvep.valid_trial_count:,} of {ssvep.trial_count:,} flicker trials are valid"},
        answers={"response": response, "accuracy": accuracy, "snr": snr},
    )


def _snr_table(ssvep: FlickerSummary) -> Table:
    rows = [
        (
            stimulus.name,
            f"{each.frequency_hz:g} Hz" + (f" (harmonic {each.harmonic})" if each.harmonic > 1 else ""),
            shown(each.snr_db, ".1f", " dB"),
            shown(each.snr_elsewhere_db, ".1f", " dB"),
        )
        for stimulus in ssvep.stimuli
        for each in stimulus.harmonics
    ]
    return Table(("Stimulus", "Frequency", "Signal-to-noise in its trials", "In the other trials"), rows)


def _detections_table(result: SsvepResult) -> Table:
    names = [stimulus.name for stimulus in result.ssvep.stimuli]
    rows = []
    for condition in dict.fromkeys([*names, *(trial.condition for trial in result.trials)]):
        trials = [trial for trial in result.trials if trial.condition == condition]
        detected = Counter(trial.detected for trial in trials)
        counts = [len(trials), *(detected[name] for name in names)]
        counts += [sum(bool(trial.clear) for trial in trials), sum(not trial.valid for trial in trials)]
        rows.append((condition, *map(str, counts)))
    return Table(("Condition", "Trials", *(f"Detected as {name}" for name in names), "Clear", "Invalid"), rows)
