from inion.plural import listed
from inion.results.contrast import Contrast, direction, interval_in_words
from inion.results.description import Description, Table, measure_label
from inion.results.trials import counts_table, reasons_in_words, rejected_epochs, rejection_rule
from inion.workflows.tfr.compute import STEP_S, WAVELET_REACH_S
from inion.workflows.tfr.result import BandChange, TfrResult, TimeFrequency

_LIMITS = (
    "A wavelet smooths power over about 0.2 s and 5 Hz, so a change seems to start a little early and to spread into "
    "the next band.",
    "A change is relative to the baseline, so whatever is left there of the trial before counts too. Power above 20 Hz "
    "at the scalp is often muscle.",
)


def describe(result: TfrResult) -> Description:
    tfr = result.tfr
    of_all_sites = [change for change in tfr.changes if not change.channel]
    leading = next((measure for measure in tfr.bands_hz if measure.startswith("alpha")), next(iter(tfr.bands_hz)))
    changes = [_change(change, tfr) for change in of_all_sites if change.measure == leading]
    contrasts = [_contrast(contrast) for contrast in result.contrasts if contrast.measure == leading]
    kept_count = sum(trial.valid for trial in result.trials)
    counts = "; ".join(f"{each.trial_count:,} of {name}" for name, each in tfr.conditions.items())
    rejected = f" Trials rejected: {why}." if (why := reasons_in_words(result.trials)) else ""
    start_s, end_s = getattr(result.settings, "span", None) or (-2, 4)
    bands = listed(list(dict.fromkeys("{:g}-{:g} Hz".format(*band_hz) for band_hz in tfr.bands_hz.values())))
    windows = listed(list(dict.fromkeys("{:g} to {:g} s".format(*window_s) for window_s in tfr.windows_s.values())))
    return Description(
        findings=[*changes, *contrasts],
        measurements=[counts_table(result.trials, tfr.conditions), _changes_table(result, of_all_sites)],
        limits=[*_LIMITS, "This describes one person's trials. Each interval holds for its own band and window."],
        methods=[
            f"Epochs run from {start_s:g} to {end_s:g} s, and {WAVELET_REACH_S:g} s more at each end.",
            *rejection_rule(tfr.most_peak_to_peak_uv, result.settings),
            f"Power was taken every {1000 * STEP_S:g} ms with Morlet wavelets of f/2 cycles, at each hertz from "
            f"{tfr.freqs_hz[0]:g} to {tfr.freqs_hz[-1]:g} Hz. It was averaged over a condition's trials, and given "
            "in dB from its mean over {:g} to {:g} s.".format(*tfr.baseline_span_s),
            f"That was averaged over {bands}, from {windows}.",
        ],
        tests=["Intervals are the jackknife's over trials."],
        sites=tfr.sites,
        conditions=list(tfr.conditions),
        rejected_epochs=rejected_epochs(result.trials, (start_s - WAVELET_REACH_S, end_s + WAVELET_REACH_S)),
        yields={"": f"{kept_count:,} of {len(result.trials):,} trials were averaged"},
        answers={
            "change": " ".join(changes),
            "contrast": " ".join(contrasts),
            "trials": f"Trials averaged: {counts}.{rejected}",
        },
    )


def describe_group(tfr: TimeFrequency) -> Description:
    return Description(findings=[], limits=_LIMITS)


def _change(change: BandChange, tfr: TimeFrequency) -> str:
    band = change.measure.partition("_change_db")[0]
    window = "{:g} to {:g} s".format(*tfr.windows_s[change.measure])
    return (
        f"From {window} after {change.condition}, {band} power changes by {change.change_db:+.2f} dB (95% interval "
        f"{interval_in_words(change.interval_95, '+.2f')})."
    )


def _contrast(contrast: Contrast) -> str:
    return (
        f"The change in {contrast.condition} less that in {contrast.baseline} is {contrast.difference:+.2f} dB (95% "
        f"interval {interval_in_words(contrast.interval_95, '+.2f')}): it is {direction(contrast.interval_95)}."
    )


def _changes_table(result: TfrResult, changes: list[BandChange]) -> Table:
    contrasts = {(contrast.measure, contrast.condition): contrast for contrast in result.contrasts}
    rows = []
    for change in changes:
        contrast = contrasts.get((change.measure, change.condition))
        against = f"{contrast.difference:+.2f} ({interval_in_words(contrast.interval_95, '+.2f')})" if contrast else ""
        own = f"{change.change_db:+.2f} ({interval_in_words(change.interval_95, '+.2f')})"
        rows.append((change.condition, measure_label(change.measure), own, against))
    return Table(("Condition", "Measure", "Mean over the sites (95% interval)", "Difference from the first"), rows)
