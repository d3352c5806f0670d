"""Which figures a result gets, drawn to the same bytes whatever the user's matplotlib settings."""

import io
import threading
import warnings
from collections.abc import Sequence

from matplotlib import style
from matplotlib.figure import Figure

from inion.analysis.results import AlphaResult, AnyResult, CompareResult, LoadResult
from inion.analysis.screening import Screened
from inion.analysis.workflows import CONDITIONS
from inion.report import result_figures, signal_figures
from inion.report.document import Picture

_STYLE = {
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.use_mathtext": False,
}
# Name, caption, and the function that draws it or finds nothing to draw.
_SIGNAL_FIGURES = (
    (
        "traces",
        "The signal, cut off to fit its rows. Rejected spans are shaded; any triangles are markers.",
        signal_figures.traces,
    ),
    ("quality_map", "Quality by channel and time.", signal_figures.quality_map),
    ("spectra", "Power spectra of the clean signal.", signal_figures.spectra),
    ("spectrogram", "Power over time.", signal_figures.spectrogram),
    ("head", "The sensors from above, nose up. A dashed ring is a bad channel.", signal_figures.head),
)
# matplotlib's settings are global.
_drawing = threading.Lock()


def draw(
    result: AnyResult, screened: Sequence[Screened]
) -> tuple[list[Picture], list[list[Picture]], dict[str, bytes]]:
    """The pictures of the result, those of each recording's signal, and the PNG of each by its path."""
    files: dict[str, bytes] = {}

    def keep(name: str, caption: str, figure: Figure | None) -> list[Picture]:
        if figure is None:
            return []
        buffer, path = io.BytesIO(), f"figures/{name}.png"
        figure.savefig(buffer, format="png", dpi=110, metadata={"Software": None})
        files[path] = buffer.getvalue()
        return [Picture(path, caption)]

    with _drawing, style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # A channel named in another script.
        main = []
        if isinstance(result, LoadResult):
            main = keep(
                "load",
                "Load and alpha by window. Excluded windows are blank; any green lines are markers.",
                result_figures.load(result),
            )
        elif isinstance(result, AlphaResult):
            main = keep(
                "alpha",
                "Alpha by window. Excluded windows are blank; any green lines are markers.",
                result_figures.alpha(result),
            )
        elif isinstance(result, CompareResult):
            main = keep("compare", "Rest against Task.", result_figures.rest_against_task(result, screened))
        signal: list[list[Picture]] = []
        for condition, each in zip(CONDITIONS if len(screened) > 1 else ("",), screened, strict=True):
            prefix, lead = (f"{condition.lower()}_", f"{condition}. ") if condition else ("", "")
            signal.append([])
            for name, caption, function in _SIGNAL_FIGURES:
                pictures = keep(prefix + name, lead + caption, function(each))
                (main if (name, result.workflow) == ("spectra", "psd") else signal[-1]).extend(pictures)
    return main, signal, files
