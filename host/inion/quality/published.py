"""The `published` profile: the NeuraDock Agent's method (arXiv:2606.26519), with its faults."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from inion.analysis.clean_signal import CleanSignal
from inion.analysis.conditions import MarkerOptions
from inion.analysis.edits import EDITS
from inion.analysis.options import Options
from inion.analysis.selection import Selection
from inion.dsp import butter_bandpass, segment_psd, segment_stats, sosfiltfilt
from inion.errors import InionError
from inion.measures.alpha import AlphaFeatures
from inion.measures.bands import Band, within
from inion.measures.estimators import Estimators, WindowReview
from inion.notice import Notice
from inion.quality import gate
from inion.quality.checks import BIT
from inion.quality.gate import Bits
from inion.quality.grid import SecondGrid, Segment, Span
from inion.quality.profile import BAD_CHANNEL_RULE, Profile, middle, require_a_second
from inion.quality.seconds import MUSCLE_BAND_HZ, GateSetup, Mask, Starts
from inion.quality.spectrum_shape import SpectrumShape
from inion.quality.verdict import Findings, MeasuredValues, Verdict
from inion.recording.model import Floats, Recording
from inion.recording.neuradock_order import with_order
from inion.recording.signal import HEADSET_RATE_HZ
from inion.results.model import LimitSource

_PASS_BAND_HZ = (1.0, 50.0)
_LINE_UV2, _MUSCLE_UV2, _AMPLITUDE_UV = 10.0, 20.0, 100.0
_LIMITS = {"line_noise": _LINE_UV2, "emg_or_high_frequency": _MUSCLE_UV2, "extreme_amplitude": _AMPLITUDE_UV}
_MOST_OUTLIERS = 2

_AnyOptions = TypeVar("_AnyOptions", bound=Options)


class PublishedEstimators(Estimators):
    detrend = "constant"
    least_kept_share = 0.8
    spectrum_source = "the kept seconds joined end to end"
    peak_rule = "The peak is the highest bin in the band."

    def welch_input(self, signal: CleanSignal) -> tuple[Floats, list[Span]]:
        joined_uv = signal.data_uv.compress(signal.kept, axis=1)
        return joined_uv, [(0, joined_uv.shape[1])]

    def envelope_spans(self, signal: CleanSignal) -> list[Span]:
        return [(segment.start, segment.stop) for segment in signal.segments]

    def background_hz(self, pass_band_hz: Band, alpha_hz: Band) -> Band | None:
        return alpha_hz

    def window_peaks_hz(self, freqs_hz: Floats, spectra: Floats, channel_count: int, alpha_hz: Band) -> Floats:
        return freqs_hz[spectra.argmax(axis=-1)]

    def spectrum_peak_hz(
        self, freqs_hz: Floats, psd: Floats, segment_count: float, pass_band_hz: Band, alpha_hz: Band
    ) -> float:
        alpha = within(freqs_hz, *alpha_hz)
        return float(freqs_hz[alpha][psd[alpha].argmax()])

    def outside_band_notices(self, iaf_hz: float | None, alpha_hz: Band) -> list[Notice]:
        return []

    def review_windows(
        self, signal: CleanSignal, starts: Starts, length: int, features: AlphaFeatures, alpha_hz: Band
    ) -> WindowReview:
        return WindowReview(features.peak_hz, spread=None, notices=[])


class PublishedProfile(Profile):
    estimators = PublishedEstimators()
    takes_edits = False
    caveats = (
        "The published profile joins the signal across gaps, so its times do not count lost samples. It ignores "
        "the headset's flags, misses flatlines, and averages bad channels in.",
    )

    def check_options(self, options: Options) -> None:
        if isinstance(options, MarkerOptions):
            raise InionError(
                "The published profile moves times at every gap, so it cannot cut at markers. Leave it out."
            )
        if refused := [name for name in EDITS if name not in ("sites", "crop") and getattr(options, name)]:
            raise InionError(f"The published method has no --{refused[0]}. Use the default profile.")

    def read(self, path: Path, keywords: Mapping[str, Any]) -> Recording:
        """The method knows one sampling rate."""
        try:
            return super().read(path, keywords)
        except InionError as error:
            if error.reason != "needs_rate":
                raise
        recording = super().read(path, {**keywords, "rate_hz": HEADSET_RATE_HZ})
        note = f"The file gives no sampling rate, so the published method's {HEADSET_RATE_HZ:g} Hz was used."
        return replace(recording, notes=(*recording.notes, note))

    def prepare(self, recording: Recording) -> Recording:
        """The method knows one order of NeuraDock's columns."""
        return with_order(recording, "current")

    def with_own_marks(self, options: _AnyOptions, recording: Recording) -> _AnyOptions:
        return options

    def inspect(self, selection: Selection, setup: GateSetup) -> Findings:
        rate_hz, length, mains_hz = selection.recording.rate_hz, setup.segment_samples, setup.mains_hz or 50
        if mains_hz + 1 >= rate_hz / 2:
            raise InionError(f"The published profile needs more than {2 * mains_hz + 2} Hz. Use the default profile.")
        recording, segments = _joined_and_filtered(selection, setup)
        grid = SecondGrid.over(segments, length, with_part_seconds=False)
        low_hz, high_hz = MUSCLE_BAND_HZ
        bins = slice(low_hz, mains_hz + 2)
        psd = segment_psd(recording.data_uv, rate_hz, grid.starts, length, detrend="constant", bins=bins)
        line_uv2, muscle_uv2 = psd[..., -3:].sum(axis=-1), psd[..., : high_hz - low_hz + 1].sum(axis=-1)
        outliers = _outlier_counts(recording.data_uv, grid.starts, length)
        everywhere = np.ones_like(line_uv2)
        over = f"over {_AMPLITUDE_UV:g} µV in"
        readings = [
            MeasuredValues("line_noise", "mains power", "µV²", line_uv2, _LINE_UV2 * everywhere),
            MeasuredValues("emg_or_high_frequency", "muscle power", "µV²", muscle_uv2, _MUSCLE_UV2 * everywhere),
            MeasuredValues("extreme_amplitude", over, "samples", outliers, _MOST_OUTLIERS * everywhere),
        ]
        failed = np.sum([BIT[each.check] * (each.values > each.limits) for each in readings], axis=0).astype(np.uint32)
        return Findings(
            recording=recording,
            segments=segments,
            grid=grid,
            check_names=tuple(_LIMITS),
            failed=failed,
            bad=np.asarray(_bad_in_each_trial(failed, len(segments)).any(axis=1)),
            limits={name: np.full(len(failed), limit) for name, limit in _LIMITS.items()},
            limits_from="published",
            mains_power_uv2={mains_hz: middle(line_uv2.ravel())},
            readings=readings,
            shape=SpectrumShape.unknown(len(failed)),
            steady_mains_uv2={},
            filter_hz=_PASS_BAND_HZ,
        )

    def decide(self, selection: Selection, findings: Findings, also_left_out: Collection[str] = ()) -> Verdict:
        failed, trial_count = findings.failed, len(findings.segments)
        voting = np.repeat(~_bad_in_each_trial(failed, trial_count), failed.shape[1] // trial_count, axis=1)
        votes = failed * voting
        rejected = np.asarray(votes.any(axis=0))
        bad = tuple(name for name, is_bad in zip(findings.recording.channels, findings.bad, strict=True) if is_bad)
        kept = ~findings.grid.samples(rejected)
        return Verdict(selection, findings, bad, (), selection.sites, (), failed, votes, rejected, kept)

    def methods(self, limits: Sequence[Mapping[str, float]], limits_from: LimitSource, mains_hz: int | None) -> str:
        return (
            "Following Xu et al. (arXiv:2606.26519), the signal was band-passed at 1-50 Hz (Butterworth, order 4, "
            f"forward and backward). A channel's second failed for power over {_LINE_UV2:g} µV² at {mains_hz or 50} Hz "
            f"or {_MUSCLE_UV2:g} µV² at 20-40 Hz, or for more than two samples of {_AMPLITUDE_UV:g} µV or more. "
            f"{BAD_CHANNEL_RULE}, and a second was rejected when any other channel failed in it."
        )


def _joined_and_filtered(selection: Selection, setup: GateSetup) -> tuple[Recording, tuple[Segment, ...]]:
    """Gaps and breaks are closed up. Markers would then lie at the wrong times, so none is kept."""
    recording, segments = selection.recording, selection.segments
    present = np.isfinite(recording.data_uv).all(axis=0)
    if present.all():
        data_uv, markers = recording.data_uv.copy(), recording.markers
    elif recording.trial_sample_count:
        raise InionError("The published profile cannot take trials with missing values. Use the default profile.")
    else:
        data_uv, markers = recording.data_uv.compress(present, axis=1), ()
    if not recording.trial_sample_count:
        segments = (Segment(None, 0, data_uv.shape[1]),)
    require_a_second(segments, setup)
    sections = butter_bandpass(4, *_PASS_BAND_HZ, recording.rate_hz)
    for segment in segments:
        samples_uv = data_uv[:, segment.start : segment.stop]
        sosfiltfilt(sections, samples_uv, out=samples_uv)
    return Recording(data_uv, recording.channels, recording.rate_hz, markers=markers), segments


def _outlier_counts(data_uv: Floats, starts: Starts, length: int) -> Floats:
    stats = segment_stats(data_uv, starts, length, np.zeros(len(data_uv)))
    counts = np.zeros(stats.high.shape)
    for channel, reached in enumerate((stats.high >= _AMPLITUDE_UV) | (stats.low <= -_AMPLITUDE_UV)):
        seconds_uv = data_uv[channel, starts[reached, None] + np.arange(length)]
        counts[channel, reached] = (np.abs(seconds_uv) >= _AMPLITUDE_UV).sum(axis=1)
    return counts


def _bad_in_each_trial(failed: Bits, trial_count: int) -> Mask:
    return np.stack([gate.bad_channels(part) for part in np.split(failed, trial_count, axis=1)], axis=1)
