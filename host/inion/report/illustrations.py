"""A report's charts, drawn as files, and its viewers."""

from collections.abc import Iterable

from inion.analysis.analyze import Analysis
from inion.figures.signal import signal_charts
from inion.figures.style import draw, figure_bytes
from inion.report.document import Picture, file_prefix
from inion.report.sections import Illustrations, result_charts
from inion.report.viewer import signal_viewers
from inion.results.description import Chart

# Of more recordings than this, a report draws only the quality of each.
_MOST_SHOWN_IN_FULL = 2


def illustrate(analysis: Analysis) -> Illustrations:
    options, files = analysis.plan.report, {}
    of_result = draw_pictures(result_charts(analysis), files, options.figure_format)
    of_signal = {}
    for verdict, signal in zip(analysis.verdicts, analysis.signals, strict=True):
        charts = [chart for chart in signal_charts(verdict, signal) if options.signal or not chart.shows_signal]
        # A study has many reports, and each is opened for its result and its rejections.
        is_brief = len(analysis.signals) > _MOST_SHOWN_IN_FULL or analysis.plan.is_cell
        of_signal[signal.name] = draw_pictures(
            charts[:1] if is_brief else charts, files, options.figure_format, signal.name
        )
    return Illustrations(files, of_result, of_signal, signal_viewers(analysis) if options.signal else {})


def draw_pictures(
    charts: Iterable[Chart], files: dict[str, bytes], file_format: str, recording: str = ""
) -> list[Picture]:
    """Put each chart that `files` lacks into it. `recording` is the name of the one of several that they show."""
    pictures = []
    for chart in charts:
        path = f"figures/{file_prefix(recording)}{chart.name}.{file_format}"
        if path not in files and (figure := draw(chart)) is not None:
            files[path] = figure_bytes(figure, file_format)
            pictures.append(
                Picture(path, f"{recording}. {chart.caption}" if recording else chart.caption, chart.shows_signal)
            )
    return pictures
