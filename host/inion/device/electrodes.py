"""Judges each electrode, from a few seconds of its signal and from its impedance."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from inion.device.check_result import CheckOutcome, CheckResult
from inion.dsp import welch
from inion.recording.model import Flag, Floats, Impedance
from inion.recording.signal import Signal

# The ADS1299's inputs are over 500 MΩ, so the classic 5 kΩ is not needed. Above these, hum and drift grow.
_GOOD_KOHM, _USABLE_KOHM = 50.0, 500.0
# Hum is what a poor contact picks up first. On a good one it is a few microvolts.
_MOST_HUM_UV = 10.0
# A shorted input shows only the amplifier's noise, which is 0.14 µV at gain 24.
_LEAST_EEG_UV = 1.0

_RESEAT = "Part the hair, add gel and press it on; then check its wire."
# Flag: the share of samples that fails an electrode, the verdict, the finding and the remedy. The first wins.
_FLAG_CHECKS: dict[Flag, tuple[float, CheckOutcome, str, str]] = {
    Flag.LEAD_OFF: (0.01, "failed", "It is off the skin", _RESEAT),
    Flag.CLIPPED: (0.01, "failed", "It is at the amplifier's rail", "Reseat it and let it settle, or lower GAIN."),
    Flag.FLAT: (0.05, "failed", "It is flat", "Look for a gel bridge or a short to the reference."),
    Flag.EXTREME: (0.02, "warning", "It swings too far for EEG", "Keep still, and tape its wire down."),
    Flag.STEP: (0.002, "warning", "It jumps", _RESEAT),
}


def electrode_findings(
    signal: Signal, data_uv: Floats, flags: NDArray[np.uint8], mains_hz: int, *, worn: bool = True
) -> list[CheckResult]:
    """One result for each channel, and one for the reference or the bias electrode if every channel points to it.

    A headset that is not `worn` has resistors for electrodes, so there a quiet channel is a good one.
    """
    channels, second = signal.channels, round(signal.rate_hz)
    whole = data_uv[:, : data_uv.shape[1] // second * second].reshape(len(channels), -1, second)
    seconds = whole[:, ~np.isnan(whole).any(axis=(0, 2))]
    if seconds.shape[1] < 2:
        return [CheckResult("electrodes", "not measured", "Under two whole seconds of signal arrived.")]
    _, psd = welch(seconds, signal.rate_hz, nperseg=second)
    hum_uv = np.sqrt(psd[:, :, mains_hz - 1 : mains_hz + 2].sum(axis=2).mean(axis=1))
    eeg_uv = np.sqrt(psd[:, :, 1:41].sum(axis=2).mean(axis=1))
    received = flags[:, ~np.isnan(data_uv[0])]
    findings = [_electrode(name, received[i], hum_uv[i], eeg_uv[i], mains_hz, worn) for i, name in enumerate(channels)]
    if all(finding.verdict != "good" for finding in findings):
        findings.append(_shared_cause(received))
    return findings


def impedance_findings(channels: Sequence[str], readings: Sequence[Impedance]) -> list[CheckResult]:
    """The latest reading of each channel."""
    if not readings:
        return [CheckResult("impedance", "not measured", "No two whole seconds arrived with the test current on.")]
    return [_impedance(f"{name} kΩ", kohm) for name, kohm in zip(channels, readings[-1].kohm, strict=True)]


def _impedance(check: str, kohm: float | None) -> CheckResult:
    if kohm is None:
        return CheckResult(check, "failed", f"Open, or at the amplifier's rail. {_RESEAT}")
    if kohm > _USABLE_KOHM:
        return CheckResult(check, "failed", f"{kohm:,.0f} kΩ. {_RESEAT}")
    if kohm > _GOOD_KOHM:
        return CheckResult(check, "warning", f"{kohm:.0f} kΩ, which is usual for a dry electrode. Gel will lower it.")
    return CheckResult(check, "good", f"{kohm:.1f} kΩ.")


def _shared_cause(flags: NDArray[np.uint8]) -> CheckResult:
    """Neither electrode is sensed. But the lead-off current returns through the bias one, and not the reference."""
    if (flags & Flag.LEAD_OFF.value).any(axis=1).all():
        return CheckResult("bias", "warning", "Every channel is off. If the headset is worn, check the bias electrode.")
    return CheckResult("reference", "warning", "No channel is good. Check the reference and bias electrodes first.")


def _electrode(
    name: str, flags: NDArray[np.uint8], hum_uv: float, eeg_uv: float, mains_hz: int, worn: bool
) -> CheckResult:
    for flag, (limit, verdict, finding, remedy) in _FLAG_CHECKS.items():
        if (share := np.count_nonzero(flags & flag.value) / len(flags)) > limit:
            return CheckResult(name, verdict, f"{finding} in {share:.1%} of samples. {remedy}")
    if hum_uv > _MOST_HUM_UV:
        remedy = "Add gel, unplug the laptop's charger, and move away from cables."
        return CheckResult(name, "warning", f"It picks up {hum_uv:.0f} µV of {mains_hz} Hz hum. {remedy}")
    if worn and eeg_uv < _LEAST_EEG_UV:
        return CheckResult(name, "failed", f"{eeg_uv:.2f} µV is too quiet for EEG. {_FLAG_CHECKS[Flag.FLAT][3]}")
    return CheckResult(name, "good", f"{eeg_uv:.1f} µV from 1 to 40 Hz, and {hum_uv:.1f} µV of hum.")
