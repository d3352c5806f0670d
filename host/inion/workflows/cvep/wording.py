from inion.results.description import Description, Table, p_in_words
from inion.workflows.cvep.compute import LEAST_CLEAN_S, TRAINING_S
from inion.workflows.cvep.result import CvepResult


def describe(result: CvepResult) -> Description:
    cvep = result.cvep
    accuracy = (
        f"The right one of {cvep.code_count} codes was picked in {cvep.correct_count:,} of {cvep.trial_count:,} trials "
        f"of {cvep.trial_s:g} s ({cvep.accuracy:.0%}, where chance is {cvep.chance:.0%}; {p_in_words(cvep.p_value)})."
    )
    rows = [(f"{at_s:.1f} s", f"{share:.0%}") for at_s, share in zip(cvep.after_s, cvep.accuracy_after, strict=True)]
    return Description(
        findings=[accuracy, f"The first {cvep.training_count} trials trained the decoder, and are not counted."],
        measurements=[Table(("After", "Picked rightly"), rows)],
        limits=[
            "A detection says which code the signal follows, not what the person intended.",
            "Every valid trial is given its likeliest code, even if the person looked at none.",
            "A screen's cables can put the code into the electrodes. Check with the screen covered.",
            "Flashing light can cause seizures in people with photosensitive epilepsy.",
        ],
        methods=[
            f"A trial was judged on its kept samples at {', '.join(cvep.sites)}, if there were {LEAST_CLEAN_S:g} s of "
            "them, from 2 to 48 Hz. The responses to a short and a long flash, and a multichannel autoregression that "
            f"whitens the noise, were fitted to {cvep.valid_training_count} trials, each used for the span or for "
            f"{TRAINING_S:g} s if that is longer and the code flashed for so long. The evidence for a code, at "
            f"{cvep.frames_per_s:g} frames a second, is its log-likelihood ratio over onset errors of up to 25 ms. An "
            "invalid trial counts as wrong."
        ],
        conditions=list(dict.fromkeys(trial.condition for trial in result.trials)),
        yields={"": f"{cvep.valid_trial_count:,} of {cvep.trial_count:,} tested trials are valid"},
        answers={"accuracy": accuracy},
    )
