"""A result as a folder of files, which appears whole or not at all."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inion.errors import InionError
from inion.output import refuse_existing, scratch_in
from inion.quality.screening import Screened
from inion.report.clean_data import write_clean_data
from inion.report.document import html_pieces, to_markdown
from inion.report.sections import Illustrations, notebook
from inion.results.model import Result
from inion.results.tables import write_rows
from inion.workflows.workflow import find_workflow

FIGURE_FORMATS = ("png", "svg")
RESULTS, TRACE, CLEAN_DATA = "results.json", "agent_trace.json", "clean_eeg_data.npz"
# results.json goes first and comes last, so a folder that has it is complete.
_ALWAYS = (RESULTS, "llm_interpretation.md", TRACE, CLEAN_DATA, "report.html", "report.md")
# What a result may have besides. Only such names are ever replaced or removed, whatever a damaged trace lists.
_FURTHER = r"figures/\w+\.(?:png|svg)|\w+\.csv"
# Of more recordings than this, a report draws only the quality of each.
_MOST_SHOWN_IN_FULL = 2


@dataclass(frozen=True)
class ReportOptions:
    figures: bool = True
    # Whether the report holds the EEG itself: the viewer, and the figure of the traces.
    signal: bool = True
    figure_format: str = "png"

    def __post_init__(self) -> None:
        if self.figure_format not in FIGURE_FORMATS:
            raise InionError(f"Figures are {' or '.join(FIGURE_FORMATS)}, not {self.figure_format!r}.")


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def result_files(out: Path) -> list[Path]:
    """The files of any result in this folder. The first release's trace lists no figures, but its report does."""
    names: list[str] = list(_ALWAYS)
    with suppress(OSError, ValueError):
        names += re.findall(rf"(?m)^!\[.*\]\(({_FURTHER})\)$", (out / "report.md").read_text("utf-8"))
    with suppress(OSError, ValueError, KeyError, TypeError):
        names += [name for name in json.loads((out / TRACE).read_bytes())["files"] if re.fullmatch(_FURTHER, name)]
    return [out / name for name in dict.fromkeys(names) if (out / name).is_file()]


def _illustrate(
    result: Result, screened: Mapping[str, Screened], options: ReportOptions, files: dict[str, bytes]
) -> Illustrations:
    from inion.figures.signal import signal_charts
    from inion.report.drawing import draw
    from inion.report.viewer import signal_viewers

    of_result = draw(find_workflow(result.workflow).figures(result, screened), files, options.figure_format)
    of_signal = {}
    for name, each in screened.items():
        charts = [chart for chart in signal_charts(each) if options.signal or chart.name != "traces"]
        if len(screened) > _MOST_SHOWN_IN_FULL:
            charts = [chart for chart in charts if chart.name == "quality_map"]
        of_signal[name] = draw(charts, files, options.figure_format, name)
    return Illustrations(
        of_result,
        of_signal,
        signal_viewers(screened, result.parts(), sum(map(len, files.values()))) if options.signal else {},
    )


def write_result(
    out: Path,
    result: Result,
    screened: Mapping[str, Screened],
    trace: dict[str, Any],
    options: ReportOptions,
    overwrite: bool,
    progress: Callable[[str], None],
) -> None:
    try:
        with scratch_in(out) as scratch:
            scratch.mkdir()
            # Nothing of an earlier result is touched until all of this one is on the disk.
            names = _write_files(scratch, result, screened, trace, options, progress)
            for name in names:
                refuse_existing(out / name, overwrite)
            _set_aside(result_files(out), scratch)
            for name in names:
                (out / name).parent.mkdir(exist_ok=True)
                (scratch / Path(name).name).replace(out / name)
    except OSError as error:
        raise InionError(f"{out} could not be written: {error.strerror or error}.", "cannot_write") from error


def _write_files(
    folder: Path,
    result: Result,
    screened: Mapping[str, Screened],
    trace: dict[str, Any],
    options: ReportOptions,
    progress: Callable[[str], None],
) -> list[str]:
    """Write a result's files side by side, and return the names that they will have.

    They are made one after another, and the largest first, as a long recording leaves little memory beside it.
    """
    progress("Writing the data")
    write_clean_data(folder / CLEAN_DATA, screened)
    _write_text(folder / RESULTS, [result.model_dump_json(indent=1), "\n"])
    tables = _write_tables(folder, result)

    pictures: dict[str, bytes] = {}
    illustrations = Illustrations()
    if options.figures:
        progress("Drawing figures")
        illustrations = _illustrate(result, screened, options, pictures)
    for name, content in pictures.items():
        (folder / Path(name).name).write_bytes(content)

    progress("Writing the report")
    elements = notebook(result, illustrations)
    texts = {
        "report.md": [to_markdown(elements)],
        "report.html": html_pieces(elements, pictures),
        TRACE: [json.dumps(trace | {"files": [*tables, *pictures]}, indent=2), "\n"],
    }
    for name, pieces in texts.items():
        _write_text(folder / name, pieces)
    return [CLEAN_DATA, *tables, *pictures, *texts, RESULTS]


def _write_text(path: Path, pieces: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(pieces)


def _write_tables(folder: Path, result: Result) -> list[str]:
    tables = {f"{name}.csv": rows for name, rows in result.tables().items() if rows}
    for name, rows in tables.items():
        write_rows(folder / name, rows)
    return list(tables)


def _set_aside(paths: list[Path], scratch: Path) -> None:
    """All of an earlier result, or none of it: Windows will not move a file that another program has open."""
    with ExitStack() as undo:
        for path in paths:
            undo.callback(path.replace(scratch / f"old-{path.name}").replace, path)
        undo.pop_all()
