from collections.abc import Iterable, Sequence

from inion.analysis.clean_signal import CleanSignal
from inion.analysis.conditions import Labeller, no_markers_error
from inion.errors import InionError
from inion.measures.alpha import LEAST_WINDOWS
from inion.measures.aperiodic import outside_band_notices
from inion.measures.spectra import filtered_away_notices
from inion.measures.windows import require_alpha
from inion.notice import Notice
from inion.plural import listed
from inion.quality.grade import NothingToMeasure, by_count
from inion.results.description import Chart, Description
from inion.results.measured import Measured
from inion.workflows.conditions.blocks import ConditionsOptions, find_blocks
from inion.workflows.conditions.compute import BandMeasures, MeasuredBlock
from inion.workflows.conditions.result import ConditionsResult, ConditionSummary
from inion.workflows.conditions.wording import describe
from inion.workflows.workflow import PosteriorWorkflow

# A condition with fewer valid windows than the first is unusable, and with the second it is good.
_WINDOWS_NEEDED = (LEAST_WINDOWS, 7)


class ConditionsWorkflow(PosteriorWorkflow[ConditionsOptions, ConditionsResult]):
    name = "conditions"
    title = "Conditions"
    summary = "Band powers by condition, from markers or whole files, and their contrasts."
    options = ConditionsOptions
    result = ConditionsResult
    pools = True

    def measure(self, signals: Sequence[CleanSignal], options: ConditionsOptions) -> Measured:
        for signal in signals:
            require_alpha(signal, options)
        labeller, bands = Labeller(options), BandMeasures(signals, options)
        spans = {signal.name: find_blocks(signal, labeller, options) for signal in signals}
        blocks = [bands.block(signal, span) for signal in signals for span in spans[signal.name]]
        if not blocks:
            raise no_markers_error(marker for signal in signals for marker in signal.markers)
        _require_windows(blocks, signals, options)

        baseline, *others = labeller.conditions()
        summaries = [
            bands.summary(name, [block for block in blocks if block.condition == name]) for name in (baseline, *others)
        ]
        contrasts = [contrast for name in others for contrast in bands.contrasts(blocks, name, baseline)]
        notices = _notices(summaries, options) + filtered_away_notices(signals, options.bands_hz)
        if any(contrast.interval_95 is None for contrast in contrasts):
            finding = "With one block of each condition there is no interval, so the difference may be chance or drift."
            remedy = "repeat the blocks, or analyse several people"
            notices.append(Notice("no_interval", finding, remedy=remedy, in_doubt=False))
        fields = {
            "sites": list(signals[0].channels),
            "bands_hz": options.bands_hz,
            "conditions": summaries,
            "factors": labeller.factors(),
            "contrasts": contrasts,
            "freqs_hz": bands.freqs_hz.tolist(),
            "blocks": list(map(bands.block_row, blocks)),
            "windows": [row for number, block in enumerate(blocks) for row in bands.window_rows(number, block)],
        }
        met = [summary for summary in summaries if summary.block_count]
        return Measured(
            fields,
            notices,
            [
                by_count(each.valid_window_count, each.window_count, f"windows of {each.name}", _WINDOWS_NEEDED)
                for each in met
            ],
            needed={name: [(span.start, span.stop) for span in own] for name, own in spans.items()},
            used_markers=[span.event.marker for own in spans.values() for span in own],
        )

    def describe(self, result: ConditionsResult) -> Description:
        return describe(result)

    def figures(self, result: ConditionsResult, signals: Sequence[CleanSignal]) -> Iterable[Chart]:
        from inion.workflows.conditions.figure import blocks_figure, spectra_figure

        caption = "The mean spectrum of each condition, with alpha shaded."
        yield Chart("conditions", caption, lambda: spectra_figure(result))
        yield Chart("blocks", "Alpha in each valid window, and each block's median.", lambda: blocks_figure(result))


def _require_windows(
    blocks: Sequence[MeasuredBlock], signals: Sequence[CleanSignal], options: ConditionsOptions
) -> None:
    longest_s = max(block.end_s - block.start_s for block in blocks)
    if longest_s < options.window_s <= max(signal.duration_s for signal in signals):
        raise InionError(
            f"The longest block lasts {longest_s:.3g} s, which is shorter than one {options.window_s:g} s window. "
            "Choose a shorter --window-s, or a longer --span.",
            "too_short",
        )
    if not any(block.valid.any() for block in blocks):
        raise NothingToMeasure(f"No block has a valid window of {options.window_s:g} s.")


def _notices(summaries: Sequence[ConditionSummary], options: ConditionsOptions) -> list[Notice]:
    notices = []
    met = [summary for summary in summaries if summary.block_count]
    # One file of a design that has a file for each condition lacks the others as a matter of course.
    if len(met) > 1 and (absent := [summary.name for summary in summaries if not summary.block_count]):
        finding = f"There is no block of {listed(absent)}."
        notices.append(Notice("empty_condition", finding, remedy="check the markers named by --condition"))
    if empty := [summary.name for summary in met if not summary.valid_window_count]:
        notices.append(Notice("empty_condition", f"No window of {listed(empty)} is valid, so it enters no contrast."))
    count = sum(summary.window_count for summary in summaries)
    if excluded := count - sum(summary.valid_window_count for summary in summaries):
        finding = f"{excluded} of {count} windows were excluded by the quality checks or by marked spans."
        notices.append(Notice("windows_excluded", finding, in_doubt=False))
    outside = [notice for summary in met for notice in outside_band_notices(summary.iaf_hz, options.bands_hz["alpha"])]
    return notices + outside[:1]


WORKFLOW = ConditionsWorkflow()
