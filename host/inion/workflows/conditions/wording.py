from inion.measures.aperiodic import FIT_METHODS
from inion.plural import counted, listed
from inion.results.contrast import Contrast, direction, interval_in_words
from inion.results.description import Description, Table, shown
from inion.workflows.conditions.result import ConditionsResult


def describe(result: ConditionsResult) -> Description:
    alpha = [_finding(contrast, result) for contrast in result.contrasts if contrast.measure == "log_alpha_power"]
    powers = [
        f"In {each.name}, alpha power is {shown(each.band_power_uv2['alpha'])} µV²."
        for each in result.conditions
        if each.band_power_uv2
    ]
    valid, count = sum(row.valid for row in result.windows), len(result.windows)
    counts = "; ".join(
        f"{each.name} has {counted(each.block_count, 'block')} and {counted(each.valid_window_count, 'valid window')}"
        for each in result.conditions
    )
    settings = result.settings
    sites = "at the first site less the second" if settings.site_contrast else "averaged over the sites"
    return Description(
        findings=alpha or powers,
        measurements=[_counts_table(result), _powers_table(result), _contrasts_table(result)],
        limits=[
            "This describes one person's recordings. It shows no cause, and says nothing of other people or days.",
            "Each interval holds for its own band. Among five bands, one excludes zero by chance about one time in "
            "five.",
            "Power above 20 Hz at the scalp is often muscle.",
        ],
        methods=[
            f"Each block was cut into windows of {settings.window_s:g} s, {settings.step_s:g} s apart, that lie wholly "
            "inside it. A window was valid when all its samples were kept.",
            "Band powers are integrals of one Hann periodogram. A block's value is the median of log10 power over its "
            f"valid windows, {sites}, and a condition's is the mean of its blocks.",
            FIT_METHODS,
        ],
        tests=[
            "Intervals treat the block as the unit. They average over models of the blocks as noise, a wandering level "
            "and a trend, each weighed by its restricted likelihood."
        ],
        sites=result.sites,
        conditions=[each.name for each in result.conditions],
        yields={"": f"{valid:,} of {count:,} windows are valid ({valid / count:.1%})"},
        answers={"contrast": " ".join(alpha), "alpha": " ".join(powers), "blocks": f"{counts}."},
    )


def _finding(contrast: Contrast, result: ConditionsResult) -> str:
    what = (
        "The ratio of alpha power at {} to {}".format(*result.sites) if result.settings.site_contrast else "Alpha power"
    )
    text = f"{what} in {contrast.condition} is {10**contrast.difference:.2f} times that in {contrast.baseline}"
    if contrast.interval_95 is None:
        return f"{text}, with too few blocks for an interval."
    low, high = (10**end for end in contrast.interval_95)
    return f"{text} (95% interval {low:.2f} to {high:.2f}): it is {direction(contrast.interval_95)}."


def _counts_table(result: ConditionsResult) -> Table:
    rows = [
        (
            each.name,
            f"{each.valid_block_count:,} of {each.block_count:,}",
            f"{each.valid_window_count:,} of {each.window_count:,}",
            "no peak" if each.iaf_hz is None else f"{each.iaf_hz:.2f} Hz",
            shown(each.aperiodic_exponent, ".2f"),
        )
        for each in result.conditions
    ]
    return Table(("Condition", "Valid blocks", "Valid windows", "Alpha frequency", "1/f exponent"), rows)


def _powers_table(result: ConditionsResult) -> Table:
    bands = [f"{band} {low:g}-{high:g}\N{NO-BREAK SPACE}Hz" for band, (low, high) in result.bands_hz.items()]
    rows = [(each.name, *map(shown, each.band_power_uv2.values())) for each in result.conditions if each.band_power_uv2]
    return Table((f"Power (µV²) at {listed(result.sites)}", *bands), rows)


def _contrasts_table(result: ConditionsResult) -> Table:
    rows = [
        (
            f"{each.condition} against {each.baseline}",
            each.measure.removeprefix("log_").removesuffix("_power"),
            f"{10**each.difference:.2f}",
            interval_in_words(each.interval_95 and (10 ** each.interval_95[0], 10 ** each.interval_95[1]), ".2f"),
            f"{each.difference:+.3f}",
        )
        for each in result.contrasts
    ]
    return Table(("Contrast", "Band", "Ratio of powers", "95% interval", "Difference in log10"), rows)
