"""The limits of a result, and a methods paragraph that a paper can use."""

from inion import __version__
from inion.analysis.checks import BAD_CHANNEL_SHARE, FLAT_S, MIN_RMS_UV, TONE_BAND_HZ
from inion.analysis.compare import by_condition
from inion.analysis.load import WEIGHTS
from inion.analysis.results import AnyResult, CompareResult, Quality, RecordingInfo, WindowedResult

_STATED = {
    "line_noise": "mains power over {} µV²",
    "mains_burst": "half a second of it over {} µV²",
    "sudden_step": "a step over {} µV",
    "extreme_amplitude": "three samples over {} µV",
    "emg_or_high_frequency": "muscle power over {} µV²",
    "own_mains": "mains power over {} µV²",
    "own_tone": f"a {TONE_BAND_HZ[0]}-{TONE_BAND_HZ[1]} Hz tone over {{}} µV²",
    "own_step": "a step over {} µV",
    "own_amplitude": "three samples over {} µV",
}

_LIMITS = {
    "quality": ["Passing these checks does not prove that the signal comes from the brain."],
    "psd": [
        "Absolute power depends on the electrodes, the reference and the person: compare it across sessions with care.",
        "Power above 20 Hz at the scalp is often muscle.",
    ],
    "alpha": ["The states are thirds of this recording alone. Alpha is not a measure of attention, fatigue or mood."],
    "load": [
        "Load is relative within this recording, and is not a validated measure of mental state.",
        "The labels are thirds, so every recording has all three. They cannot be compared across recordings or people.",
    ],
    "compare": [
        "This describes one pair of recordings. It shows no cause, and says nothing of other people or days.",
        "The interval covers variation within these recordings, not between sessions or electrode fittings.",
    ],
}


def limits(result: AnyResult) -> list[str]:
    found = [
        *_LIMITS[result.workflow],
        "For research only: this is not a medical device, and nothing here is a diagnosis.",
    ]
    if result.settings.profile == "published":
        found.append(
            "The published profile joins the signal across gaps, so its times do not count lost samples. It ignores "
            "the headset's flags, misses flatlines, and averages bad channels in."
        )
    return found


def _gate(result: AnyResult, quality: Quality) -> str:
    vote = (
        f"A channel failing in more than {BAD_CHANNEL_SHARE:.0%} of its seconds was marked bad, and a second was "
        "rejected when any other channel failed in it."
    )
    mains = f"{result.settings.mains_hz or (50 if quality.limits_from == 'published' else '50 or 60')} Hz"
    if quality.limits_from == "published":
        return (
            "Following Xu et al. (arXiv:2606.26519), the signal was band-passed at 1-50 Hz (Butterworth, order 4, "
            f"forward and backward). A channel's second failed for power over 10 µV² at {mains} or 20 µV² at 20-40 Hz, "
            f"or for more than two samples of 100 µV or more. {vote}"
        )
    stated, own = [], []
    for name in filter(quality.channels[0].limits.__contains__, _STATED):
        values = [round(channel.limits[name]) for channel in quality.channels]
        span = f"{min(values)}" if min(values) == max(values) else f"{min(values)}-{max(values)}"
        (own if name.startswith("own_") else stated).append(_STATED[name].format(span))
    source = "the headset's profile" if quality.limits_from == "hardware" else "each channel's median in the recording"
    residual = f"Its residual on the other channels was checked for {', '.join(own)}. " if own else ""
    return (
        "Each second of each channel was checked, unfiltered and less its linear trend, for lost or missing samples, "
        f"the headset's flags, clipping, flatlines of {FLAT_S:g} s, an RMS under {MIN_RMS_UV:g} µV, "
        f"{', '.join(stated)} (mains at {mains}, muscle at 20-40 Hz; limits from {source}). {residual}"
        f"The limits on steps, amplitude and muscle rose with the second's alpha rhythm. {vote} "
        "Bad channels and rejected samples entered no estimate, and no estimate crosses a gap."
    )


def _signal(recording: RecordingInfo) -> str:
    channels = "one channel" if len(recording.channels) == 1 else f"{len(recording.channels)} channels"
    return f"{'Synthetic EEG' if recording.synthetic else 'EEG'} of {channels} at {recording.rate_hz:g} Hz"


def methods(result: AnyResult) -> str:
    recording, settings = result.recording, result.settings
    published = settings.profile == "published"
    parts = (result.rest, result.task) if isinstance(result, CompareResult) else (result,)
    screening = [
        f"{_signal(part.recording)} was analysed with Inion {__version__} ({settings.profile} profile). "
        + _gate(result, part.quality)
        for part in parts
    ]
    sentences = screening[:1] if len(set(screening)) == 1 else by_condition(screening[:1], screening[1:])
    if recording.trial_count:
        excluded = ", ".join(map(str, settings.exclude_trials)) or "none"
        sentences.append(f"Each of {recording.trial_count} trials was processed alone (excluded: {excluded}).")
    if result.workflow == "psd":
        source = "the kept seconds joined end to end" if published else "segments lying wholly in clean signal"
        sentences.append(f"Spectra are Welch averages (2 s, Hann, half overlap) of {source}.")
        sentences.append("Band powers are trapezoid integrals that share their edges.")
    if isinstance(result, WindowedResult | CompareResult):
        posterior = result.rest.posterior if isinstance(result, CompareResult) else result.posterior
        sentences.append(
            f"Windows of {settings.window_s:g} s, {settings.step_s:g} s apart, were valid when "
            f"{'at least 80% of' if published else 'all'} their samples were kept. Alpha power is the 8-13 Hz integral "
            f"of one Hann periodogram, averaged over {', '.join(posterior.channels)}; asymmetry is (R − L) / (R + L). "
            + (
                "The peak is the highest 8-13 Hz bin."
                if published
                else "A peak is given where the spectrum, smoothed by a Gaussian of 0.6 Hz, stands above a 1/f fit "
                "(3-30 Hz) by more than chance, in a recording whose mean spectrum has one."
            )
        )
    if result.workflow == "load":
        weights = ", ".join(f"{weight:+g}" for weight in WEIGHTS.values())
        sentences.append(
            f"Log alpha power, peak frequency and absolute asymmetry were scaled by median and MAD, clipped to ±3, "
            f"weighted ({weights}) and split at the tertiles."
        )
        if not published:
            sentences.append("A window with no peak or asymmetry was scored as having the median one.")
    if result.workflow == "alpha":
        sentences.append("States are the tertiles of log alpha power, and suppression is the median less the window.")
    if result.workflow == "compare":
        sentences.append(
            "Medians of valid windows were compared, with 95% intervals from a circular block bootstrap "
            "(1,000 seeded resamples, blocks of at least two window lengths) and Student's t."
        )
    return " ".join(sentences)
