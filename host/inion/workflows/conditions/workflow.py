from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from inion.analysis.conditions import (
    MarkerOptions,
    marker_key,
    no_markers_error,
    ordered_conditions,
    require_default_profile,
)
from inion.analysis.options import WindowOptions
from inion.errors import InionError
from inion.measures.alpha import LEAST_WINDOWS
from inion.measures.aperiodic import outside_band_notices
from inion.notice import Notice
from inion.plural import listed
from inion.quality.grade import by_count
from inion.quality.notices import describe_part, why_nothing_is_valid
from inion.quality.screening import Screened
from inion.results.description import Chart, Description
from inion.workflows.conditions import compute
from inion.workflows.conditions.blocks import find_blocks, unused_marker_notices
from inion.workflows.conditions.compute import MeasuredBlock
from inion.workflows.conditions.result import BlockRow, BlockWindowRow, ConditionsResult, ConditionSummary
from inion.workflows.conditions.wording import describe
from inion.workflows.workflow import PosteriorWorkflow

# A condition with fewer valid windows than the first is unusable, and with the second it is good.
_WINDOWS_NEEDED = (LEAST_WINDOWS, 7)


@dataclass(frozen=True)
class ConditionsOptions(MarkerOptions, WindowOptions):
    pass


class ConditionsWorkflow(PosteriorWorkflow[ConditionsOptions, ConditionsResult]):
    name = "conditions"
    title = "Conditions"
    summary = "Band powers by condition, from markers or whole files, and their contrasts."
    options = ConditionsOptions
    result = ConditionsResult
    pools = True

    def compute(self, recordings: Mapping[str, Screened], options: ConditionsOptions) -> ConditionsResult:
        require_default_profile(options)
        spans = {name: find_blocks(screened, options, name) for name, screened in recordings.items()}
        if not any(spans.values()):
            raise no_markers_error(recordings.values())
        spellings: dict[str, str] = {}
        blocks = []
        for name, screened in recordings.items():
            for span in spans[name]:
                condition = spellings.setdefault(marker_key(span.condition), span.condition)
                blocks.append(compute.measure_block(name, screened, span._replace(condition=condition), options))
        first = next(iter(recordings.values()))
        _require_windows(blocks, first, options)

        names, measures = ordered_conditions(spellings.values(), options), compute.measure_names(options)
        summaries = [
            compute.summarise(name, [block for block in blocks if block.condition == name], first.used_sites, options)
            for name in names
        ]
        contrasts = [each for name in names[1:] for each in compute.contrasts(blocks, name, names[0], measures)]
        met = [each for each in summaries if each.block_count]
        notices = _notices(summaries, options)
        if len(names) == 1:
            notices += unused_marker_notices(first, options, next(iter(spans.values())))
        if any(each.interval_95 is None for each in contrasts):
            finding = "With one block of each condition there is no interval, so the difference may be chance or drift."
            notices.append(Notice("no_interval", finding, remedy="repeat the blocks, or analyse several people"))
        return self.finish(
            {name: describe_part(its, [span[2:] for span in spans[name]] or None) for name, its in recordings.items()},
            options,
            notices,
            [
                by_count(its.valid_window_count, its.window_count, f"windows of {its.name}", _WINDOWS_NEEDED)
                for its in met
            ],
            sites=first.used_sites,
            bands_hz=options.bands_hz,
            conditions=summaries,
            contrasts=contrasts,
            freqs_hz=compute.common_freqs_hz(options).tolist(),
            blocks=[_block_row(block, measures) for block in blocks],
            windows=[row for at, block in enumerate(blocks) for row in _window_rows(at, block, measures)],
        )

    def describe(self, result: ConditionsResult) -> Description:
        return describe(result)

    def figures(self, result: ConditionsResult, recordings: Mapping[str, Screened]) -> Iterable[Chart]:
        from inion.workflows.conditions.figure import blocks_figure, spectra_figure

        yield Chart(
            "conditions", "The mean spectrum of each condition, with alpha shaded.", lambda: spectra_figure(result)
        )
        yield Chart("blocks", "Alpha in each valid window, and each block's median.", lambda: blocks_figure(result))


def _require_windows(blocks: Sequence[MeasuredBlock], first: Screened, options: ConditionsOptions) -> None:
    if not any(len(block.valid) for block in blocks):
        longest_s = max(block.end_s - block.start_s for block in blocks)
        raise InionError(
            f"The longest block lasts {longest_s:.3g} s, which is shorter than one {options.window_s:g} s window. "
            "Choose a shorter --window-s, or a longer --span.",
            "too_short",
        )
    if not any(block.valid.any() for block in blocks):
        raise InionError(f"No block has a valid window. {why_nothing_is_valid(first)}", "no_signal")


def _notices(summaries: Sequence[ConditionSummary], options: ConditionsOptions) -> list[Notice]:
    notices = []
    met = [each for each in summaries if each.block_count]
    # One file of a design that has a file for each condition lacks the others as a matter of course.
    if len(met) > 1 and (absent := [each.name for each in summaries if not each.block_count]):
        finding = f"There is no block of {listed(absent)}."
        notices.append(Notice("empty_condition", finding, remedy="check the markers named by --condition"))
    if empty := [each.name for each in met if not each.valid_window_count]:
        notices.append(Notice("empty_condition", f"No window of {listed(empty)} is valid, so it enters no contrast."))
    count, valid = (sum(getattr(each, name) for each in summaries) for name in ("window_count", "valid_window_count"))
    if valid < count:
        notices.append(
            Notice("windows_excluded", f"{count - valid} of {count} windows were excluded by the quality checks.")
        )
    outside = [notice for each in met for notice in outside_band_notices(each.iaf_hz, options.bands_hz["alpha"])]
    return notices + outside[:1]


def _block_row(block: MeasuredBlock, names: list[str]) -> BlockRow:
    values = block.median_log_power.mean(axis=0).tolist() if block.valid.any() else None
    return BlockRow(
        recording=block.recording,
        condition=block.condition,
        start_sec=block.start_s,
        end_sec=block.end_s,
        window_count=len(block.valid),
        valid_window_count=int(block.valid.sum()),
        measures=values and dict(zip(names, values, strict=True)),
    )


def _window_rows(at: int, block: MeasuredBlock, names: list[str]) -> list[BlockWindowRow]:
    values = (dict(zip(names, row, strict=True)) for row in block.log_power.mean(axis=1).tolist())
    return [
        BlockWindowRow(block=at, start_sec=start_s, valid=valid, measures=next(values) if valid else None)
        for start_s, valid in zip(block.window_starts_s.tolist(), block.valid.tolist(), strict=True)
    ]


WORKFLOW = ConditionsWorkflow()
