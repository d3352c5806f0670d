"""A report's charts, drawn as files."""

from collections.abc import Iterable

from inion.figures.files import plot_bytes
from inion.report.document import Picture, file_prefix
from inion.results.description import Chart


def draw(charts: Iterable[Chart], files: dict[str, bytes], file_format: str, recording: str = "") -> list[Picture]:
    """Put each chart that `files` lacks into it. `recording` is the name of the one of several that they show."""
    pictures = []
    for chart in charts:
        path = f"figures/{file_prefix(recording)}{chart.name}.{file_format}"
        if path not in files and (plot := chart.draw()) is not None:
            files[path] = plot_bytes(plot, file_format)
            pictures.append(Picture(path, f"{recording}. {chart.caption}" if recording else chart.caption))
    return pictures
