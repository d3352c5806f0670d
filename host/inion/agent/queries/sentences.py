"""A value or a difference, in a sentence. Power is stored as its logarithm, and said in µV² or as a ratio."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from inion.agent.queries.figures import COLUMN, CONDITION, RATIO, FactorLevels, Value, band_of, is_count
from inion.plural import listed
from inion.results.contrast import Contrast, direction
from inion.results.description import measure_label, shown
from inion.study.group import GroupContrast
from inion.study.wording import contrast_finding

_TITLES = {
    "iaf_hz": "the individual alpha frequency",
    "alpha_peak_hz": "the alpha peak",
    "aperiodic_exponent": "the 1/f exponent",
    "aperiodic_offset": "the 1/f offset",
    "alpha_asymmetry": "alpha asymmetry (right minus left)",
    "accuracy": "the accuracy",
    "log_total_uv2": "the total power",
    "load_score": "the load score",
    "kept_trial_count": "the number of trials kept",
    "rejected_trial_count": "the number of trials rejected",
    "swing_limit_uv": "the limit on an epoch's swing",
    "failed_share": "the share of seconds that failed a check",
    "neighbour_correlation": "the correlation with the neighbours",
}


class Difference(NamedTuple):
    """`value` has the other levels, and the number: `condition` less `baseline`."""

    value: Value
    condition: str
    baseline: str


def is_power(measure: str) -> bool:
    return measure.startswith("log_")


def title(measure: str) -> str:
    if window := re.fullmatch(r"amplitude_uv_(-?[\d.]+)_(-?[\d.]+)ms", measure):
        return f"the mean amplitude from {window[1]} to {window[2]} ms"
    if snr := re.fullmatch(r"snr_db_at_([\d.]+)_hz_harmonic_(\d)_of_([\d.]+)_hz", measure):
        return f"SNR at {snr[1]} Hz, which is harmonic {snr[2]} of {snr[3]} Hz,"
    if measure.startswith(RATIO):
        return f"the ratio of {band_of(measure)} power"
    if measure.startswith("share_of_"):
        return f"{measure.removeprefix('share_of_')}'s share of the power"
    if measure.startswith(COLUMN):
        return f"the events' mean {measure.removeprefix(COLUMN)}"
    if band := band_of(measure):
        return f"{band} power" if is_power(measure) else f"the change of {band} from before the marker"
    return _TITLES.get(measure, measure_label(measure).replace(" (dB)", ""))


def _is_share(measure: str) -> bool:
    return measure in ("accuracy", "failed_share") or measure.startswith("share_of_")


def as_bounded(measure: str, value: float, is_difference: bool, limit: float, is_percent: bool) -> float:
    """A value in the unit of a bound on it. A bound of 80 on a share is in percent, and one of 0.8 is not."""
    if _is_share(measure):
        return 100 * value if is_percent or limit > 1 else value
    if not is_power(measure.removeprefix(RATIO)):
        return value
    if is_difference:
        return 100 * (10**value - 1) if is_percent else value
    return 10**value


def amount(measure: str, value: float, spec: str = ".3g") -> str:
    if is_power(measure):
        return f"{shown(10**value)} µV²"
    if measure.startswith(RATIO):
        return f"{10**value:.3g}"
    if _is_share(measure):
        return f"{value:.1%}"
    if is_count(measure):
        return f"{value:,g}"
    unit = " dB" if "_db" in measure else " µV" if "_uv" in measure else " Hz" if measure.endswith("_hz") else ""
    return f"{value:{'.2f' if unit == ' Hz' and spec == '.3g' else spec}}{unit}"


def levels_in_words(levels: FactorLevels) -> str:
    names = [level if factor in (CONDITION, "task") else f"{level} ({factor})" for factor, level in levels]
    return f" in {', '.join(names)}" if names else ""


def subject(value: Value, sites: Sequence[str] = ()) -> str:
    """For example "alpha power at O1 in rest". `sites` are named for a value that is of all of them."""
    is_by_site = band_of(value.measure) or "amplitude_uv" in value.measure
    place = value.channel or (listed(list(sites)) if is_by_site and 0 < len(sites) <= 8 else "")
    return title(value.measure) + (f" at {place}" if place else "") + levels_in_words(value.levels)


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def value_sentence(value: Value, sites: Sequence[str]) -> str:
    whose = f"for {value.person}, " if value.person else ""
    return sentence(f"{whose}{subject(value, sites)} is {amount(value.measure, value.value)}")


def change(measure: str, difference: float) -> str:
    return (
        f"{10**difference:.2f} times ({difference:+.3f} in log10)"
        if is_power(measure.removeprefix(RATIO))
        else amount(measure, difference, "+.3g")
    )


def difference_sentence(difference: Difference, sites: Sequence[str]) -> str:
    value, condition, baseline = difference
    whose = f"for {value.person}, " if value.person else ""
    verdict = "higher" if value.value > 0 else "lower" if value.value < 0 else "no other"
    size = change(value.measure, value.value)
    return sentence(f"{whose}{subject(value, sites)} is {verdict} in {condition} than in {baseline}: {size}")


def contrast_sentence(contrast: Contrast, pair: Sequence[str]) -> str:
    """A contrast that the analysis itself made, with its interval. `pair` has the sites that it contrasted, if any."""
    if isinstance(contrast, GroupContrast):
        size = "" if contrast.effect_size is None else f" The effect size is {contrast.effect_size:.2f}."
        return contrast_finding(contrast) + size
    numbers = [contrast.difference, *(contrast.interval_95 or ())]
    is_ratio = is_power(contrast.measure)
    value, *ends = (f"{10**each:.2f}" if is_ratio else amount(contrast.measure, each, "+.3g") for each in numbers)
    relation = f"is {value} times that" if is_ratio else f"differs by {value} from that"
    measure = f"{RATIO}{contrast.measure}" if pair and is_ratio else contrast.measure
    what = subject(Value(measure, 0, getattr(contrast, "channel", "-".join(pair))))
    text = f"{what} in {contrast.condition} {relation} in {contrast.baseline}"
    if contrast.interval_95 is None:
        return sentence(f"{text}, with too little data for an interval")
    return sentence(f"{text} (95% interval {ends[0]} to {ends[1]}): it is {direction(contrast.interval_95)}")
