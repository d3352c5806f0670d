"""What a report says, in its order: quality, measurements, interpretation, limits, the recording, methods."""

from collections.abc import Sequence
from itertools import groupby

from inion.analysis.checks import CHECKS
from inion.analysis.results import (
    AlphaResult,
    AnyResult,
    CompareResult,
    Condition,
    Difference,
    LoadResult,
    Posterior,
    PsdResult,
    Quality,
    QualityResult,
    RecordingInfo,
    Rejection,
    WindowedResult,
)
from inion.analysis.verdict import advice
from inion.analysis.workflows import WORKFLOWS
from inion.report.document import Block, Bullets, Heading, Paragraph, Picture, Table
from inion.report.methods import limits, methods

_TITLES = {check.name: check.title for check in CHECKS} | {"bad_channel": "bad channel"}
_MOST_ROWS = 50
_MOST_CHANNELS = 16
_MOST_NAMES = 8


def _figure(value: float | None, spec: str = ".3g", unit: str = "") -> str:
    if value is None:
        return "not measured"
    return f"{value:{',.0f' if spec == '.3g' and abs(value) >= 999.5 else spec}}{unit}"


def _shortened(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[Block]:
    rest = [Paragraph(f"{len(rows) - _MOST_ROWS} more are in results.json.")] if len(rows) > _MOST_ROWS else []
    return [Table(header, rows[:_MOST_ROWS]), *rest]


def _parts(result: AnyResult) -> list[tuple[str, Condition | QualityResult]]:
    return [("Rest", result.rest), ("Task", result.task)] if isinstance(result, CompareResult) else [("", result)]


def retention(result: AnyResult) -> list[str]:
    lines = []
    for name, part in _parts(result):
        quality = part.quality
        line = (
            f"{quality.clean_sample_count:,} of {quality.checked_sample_count:,} received samples were kept "
            f"({quality.retention_rate:.1%})"
        )
        if isinstance(part, Condition | WindowedResult):
            valid, count = part.posterior.valid_window_count, part.posterior.window_count
            line += f", and {valid:,} of {count:,} windows are valid ({valid / count:.1%})"
        if gaps := part.recording.gaps:
            line += f". {sum(gap.sample_count for gap in gaps):,} samples are missing, in {len(gaps)} gap(s)"
        lines.append(f"{name}: {line}." if name else f"{line}.")
    return lines


def _posterior_finding(posterior: Posterior) -> str:
    peak_hz = posterior.median_alpha_peak_hz
    peak = "no alpha peak stands out" if peak_hz is None else f"the median peak is at {peak_hz:.2f} Hz"
    return f"Median posterior alpha power is {_figure(posterior.median_alpha_power)} µV², and {peak}."


def findings(result: AnyResult) -> list[str]:
    """What the measurements mean, in a few sentences."""
    if isinstance(result, CompareResult):
        power = result.contrast.posterior_log_alpha_power
        text = f"Posterior alpha power in Task is {power.task_to_rest_power_ratio:.2f} times that in Rest"
        if power.interval_95 is None:
            return [f"{text}, with too few windows for an interval."]
        low, high = (10**limit for limit in power.interval_95)
        verdict = "lower in Task" if high < 1 else "higher in Task" if low > 1 else "not shown to differ"
        return [f"{text} (95% interval {low:.2f} to {high:.2f}): alpha is {verdict}."]
    if isinstance(result, PsdResult):
        psd = result.psd
        band = max(psd.band_power_uv2, key=lambda name: psd.band_power_uv2[name])
        peak = "No alpha peak stands out." if psd.alpha_peak_hz is None else f"Alpha peaks at {psd.alpha_peak_hz:g} Hz."
        return [f"Of {_figure(psd.total_power_uv2)} µV² from 1 to 45 Hz, the {band} band holds most. {peak}"]
    if isinstance(result, WindowedResult):
        found, spread = [_posterior_finding(result.posterior)], result.posterior.spread
        if spread and not spread.exceeds_noise:
            return [
                *found,
                "The power is steady: nothing here shows that one part of the recording differs from another.",
            ]
        if spread:
            found.append("The power varies between windows by more than estimation noise.")
        if isinstance(result, LoadResult):
            found.append(
                "Windows labelled high mostly have less alpha than the rest, as visual effort or open eyes give."
            )
        return found
    return [f"{result.quality.clean_sample_count / result.recording.rate_hz:,.0f} s of signal can be used."]


def _recording(recording: RecordingInfo) -> list[Block]:
    rate = f"{recording.rate_hz:g} Hz"
    if recording.measured_rate_hz:
        rate += f" (measured: {recording.measured_rate_hz:.3f} Hz)"
    flagged = ", ".join(f"{name.replace('_', '-')} {n:,}" for name, n in recording.flagged_samples.items() if n)
    rows = [
        ("Length", f"{recording.duration_s:,.1f} s, {recording.sample_count:,} samples received"),
        ("Rate", rate),
        ("Channels", ", ".join(recording.channels)),
        ("Hardware", recording.hardware),
        *([("Samples flagged by the headset", flagged)] if flagged else []),
    ]
    return [Table(("Signal", ""), rows), Bullets(recording.notes)]


def _events(recording: RecordingInfo) -> list[Block]:
    gaps = [
        (
            f"{gap.start_sample:,}",
            f"{gap.start_sample / recording.rate_hz:.2f}",
            f"{gap.sample_count:,}{' (estimated)' if gap.estimated else ''}",
        )
        for gap in recording.gaps
    ]
    markers = [(f"{marker.onset_s:.3f}", f"{marker.duration_s:g}", marker.text) for marker in recording.markers]
    return [
        *_shortened(("Gap from sample", "At (s)", "Samples missing"), gaps),
        *_shortened(("Marker at (s)", "Lasting (s)", "Text"), markers),
    ]


def _reasons(rejection: Rejection, channel_count: int) -> str:
    channels: dict[str, list[str]] = {}
    for name, checks in rejection.reasons.items():
        channels.setdefault(checks[0], []).append(name)

    def where(names: list[str]) -> str:
        if len(names) == channel_count > 1:
            return "all channels"
        return f"{len(names)} channels" if len(names) > _MOST_NAMES else ", ".join(names)

    return "; ".join(f"{_TITLES[check]} on {where(names)}" for check, names in channels.items())


def _advised_once(warnings: list[str]) -> list[str]:
    """Several warnings often have one cause."""
    for check in CHECKS:
        again = [at for at, warning in enumerate(warnings) if advice(check) in warning][1:]
        short = f"Cause and remedy are as above for {check.title}."
        warnings = [text.replace(advice(check), short) if at in again else text for at, text in enumerate(warnings)]
    return warnings


def _quality(quality: Quality) -> list[Block]:
    listed, others = quality.channels, []
    if len(listed) > _MOST_CHANNELS:
        listed = sorted(listed, key=lambda channel: -channel.issue_ratio)[:_MOST_CHANNELS]
        others = [Paragraph(f"These {len(listed)} failed most. All {len(quality.channels)} are in results.json.")]
    channels = [
        (
            channel.name,
            "bad" if channel.name in quality.bad_channel_candidates else "used",
            f"{channel.issue_ratio:.1%}",
            _TITLES.get(channel.main_issue or "", "none"),
            _figure(channel.neighbor_corr, ".2f"),
        )
        for channel in listed
    ]
    spans = []
    for (_, trial, reasons), group in groupby(
        enumerate(quality.rejections),
        key=lambda pair: (pair[1].segment_index - pair[0], pair[1].trial, _reasons(pair[1], len(quality.channels))),
    ):
        run = [rejection for _, rejection in group]
        spans.append((f"{f'trial {trial}, ' if trial else ''}{run[0].start_sec:g}", str(len(run)), reasons))
    return [
        Table(("Channel", "Verdict", "Seconds failed", "Main issue", "Correlation with neighbours"), channels),
        *others,
        *_shortened(("Rejected from (s)", "Seconds", "Why"), spans),
    ]


def _difference(name: str, difference: Difference | None) -> list[str]:
    if difference is None:
        return [name, *["not measured"] * 4]
    interval = difference.interval_95
    return [
        name,
        *(f"{value:.3f}" for value in (difference.rest_median, difference.task_median, difference.task_minus_rest)),
        f"{interval[0]:.3f} to {interval[1]:.3f}" if interval else "not estimated",
    ]


def _measurements(result: AnyResult) -> list[Block]:
    if isinstance(result, CompareResult):
        rows = [
            _difference("log10 alpha power (µV²)", result.contrast.posterior_log_alpha_power),
            _difference("Alpha peak (Hz)", result.contrast.alpha_peak_hz),
            _difference("Absolute asymmetry", result.contrast.alpha_asymmetry_magnitude),
        ]
        return [Table(("Median of valid windows", "Rest", "Task", "Task − Rest", "95% interval"), rows)]
    if isinstance(result, PsdResult):
        bands = result.psd.bands_hz
        header = (
            "Power (µV²)",
            *(f"{band} {low:g}-{high:g}\N{NO-BREAK SPACE}Hz" for band, (low, high) in bands.items()),
            "Alpha peak",
        )
        rows = [
            (name, *(_figure(powers[band]) for band in bands), "none" if peak_hz is None else f"{peak_hz:g} Hz")
            for name, powers, peak_hz in (
                ("Mean", result.psd.band_power_uv2, result.psd.alpha_peak_hz),
                *((channel.name, channel.band_power_uv2, channel.alpha_peak_hz) for channel in result.psd.channels),
            )
            if powers
        ]
        return [Paragraph(f"From {result.psd.segment_count:,} segments of 2 s."), Table(header, rows)]
    if not isinstance(result, WindowedResult):
        return _quality(result.quality)
    posterior = result.posterior
    peak = "none stands out"
    if posterior.median_alpha_peak_hz is not None and isinstance(result, LoadResult | AlphaResult):
        count = sum(window.alpha_peak_hz is not None for window in result.windows)
        peak = f"{posterior.median_alpha_peak_hz:.2f} Hz ({count:,} of {posterior.valid_window_count:,} have a peak)"
    rows = [
        ("Median posterior alpha power", _figure(posterior.median_alpha_power, unit=" µV²")),
        ("Median alpha peak", peak),
        ("Mean asymmetry, right − left", _figure(posterior.mean_asymmetry_right_minus_left, "+.3f")),
    ]
    if spread := posterior.spread:
        rows.append(("SD of log10 alpha", f"{spread.observed_sd:.3f} (noise alone: {spread.estimation_noise_sd:.3f})"))
    if isinstance(result, LoadResult):
        rows += [(f"Windows labelled {label}", str(count)) for label, count in result.load.class_counts.items()]
    if isinstance(result, AlphaResult):
        dynamics = result.alpha_dynamics
        rows += [(f"Windows of {state.replace('_', ' ')}", str(n)) for state, n in dynamics.state_counts.items()]
        for name, window in (("Strongest", dynamics.strongest_window), ("Weakest", dynamics.weakest_window)):
            trial = f" of trial {window.trial}" if window.trial else ""
            rows.append(
                (f"{name} window", f"{_figure(window.posterior_alpha_power)} µV² from {window.start_sec:g} s{trial}")
            )
    return [Table(("Over valid windows", ""), rows)]


def notebook(
    result: AnyResult, result_pictures: Sequence[Picture], signal_pictures: Sequence[Sequence[Picture]]
) -> list[Block]:
    blocks: list[Block] = [Heading(WORKFLOWS[result.workflow].title, 1)]
    if result.recording.synthetic:
        blocks.append(Paragraph("This signal was generated, not recorded from a person.", "Synthetic data."))
    blocks += [
        Heading("Quality"),
        Paragraph(" ".join(retention(result)), f"Verdict: {result.quality.status}."),
        Bullets(_advised_once(result.quality.warnings)),
    ]
    if any(part.quality.limits_from == "recording" for _, part in _parts(result)):
        blocks.append(
            Paragraph(
                "The hardware is unknown, so the limits are relative to the recording itself. Noise that lasts "
                "through most of it on most channels is not rejected."
            )
        )
    blocks += [
        Heading("Measurements"),
        *result_pictures,
        *_measurements(result),
        Heading("Interpretation"),
        Paragraph(" ".join(findings(result))),
        Bullets(result.warnings),
        Heading("Limits"),
        Bullets(limits(result)),
    ]
    for at, (name, part) in enumerate(_parts(result)):
        blocks += [
            Heading(f"The {name} recording" if name else "The recording"),
            *_recording(part.recording),
            *(signal_pictures[at] if signal_pictures else ()),
            *(_quality(part.quality) if result.workflow != "quality" else ()),
            *_events(part.recording),
        ]
    return [*blocks, Heading("Methods"), Paragraph(methods(result))]
