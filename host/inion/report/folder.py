"""A result as a folder of files, which appears whole or not at all."""

import hashlib
import json
import re
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from inion import __version__
from inion.analysis.analyze import Analysis, analyze
from inion.analysis.plan import Plan, PlannedInput
from inion.analysis.plan_file import PLAN_FILE, plan_text
from inion.analysis.selection import AnalysisInput
from inion.errors import InionError
from inion.formats.registry import side_files
from inion.output import claim_folder, refuse_existing, scratch_in
from inion.report.clean_data import write_clean_data
from inion.report.document import SIGNAL_FILE, html_pieces, signal_script, to_markdown
from inion.report.sections import Illustrations, report_elements
from inion.results.model import ResultModel
from inion.results.tables import Rows, write_rows

TRACE_VERSION = 1
RESULTS, TRACE, CLEAN_DATA = "results.json", "agent_trace.json", "clean_eeg_data.npz"
# results.json goes first and comes last, so a folder that has it is complete.
_ALWAYS = (RESULTS, "llm_interpretation.md", TRACE, CLEAN_DATA, "report.html", "report.md")
# What a result may have besides. Only such names are ever replaced or removed, whatever a damaged trace lists.
_FURTHER = rf"figures/\w+\.(?:png|svg)|\w+\.csv|{re.escape(PLAN_FILE)}|{re.escape(SIGNAL_FILE)}"


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def result_files(out: Path) -> list[Path]:
    """The files of any result in this folder. A stored trace may list no figures, but its report does."""
    names: list[str] = list(_ALWAYS)
    with suppress(OSError, ValueError):
        names += re.findall(rf"(?m)^!\[.*\]\(({_FURTHER})\)$", (out / "report.md").read_text("utf-8"))
    with suppress(OSError, ValueError, KeyError, TypeError):
        names += [name for name in json.loads((out / TRACE).read_bytes())["files"] if re.fullmatch(_FURTHER, name)]
    return [out / name for name in dict.fromkeys(names) if (out / name).is_file()]


def analyze_into(
    out: Path,
    plan: Plan,
    overwrite: bool,
    progress: Callable[[str], None] = lambda stage: None,
    inputs: Sequence[AnalysisInput] | None = None,
    study_page: str | None = None,
) -> Analysis:
    """`study_page` is the address of the front page of a study that this result is a part of."""
    started_at, start_s = datetime.now(UTC), time.monotonic()
    with claim_folder(out):
        for path in result_files(out):
            refuse_existing(path, overwrite)
        progress("Reading and analysing")
        analysis = analyze(plan, inputs)
        trace = {
            "trace_version": TRACE_VERSION,
            "inion_version": __version__,
            "started_at": started_at.isoformat(timespec="seconds"),
            "analysis_s": round(time.monotonic() - start_s, 3),
            "workflow": plan.workflow_name,
            "settings": analysis.result.settings.model_dump(),
            "inputs": [_traced_input(planned, plan) for planned in plan.inputs],
        }
        try:
            with scratch_in(out) as scratch:
                scratch.mkdir()
                # Nothing of an earlier result is touched until all of this one is on the disk.
                names = _write_data(scratch, out, analysis, progress) + _write_report(
                    scratch, analysis, study_page, progress
                )
                listed = [name for name in names if name not in _ALWAYS]
                _write_text(scratch / TRACE, [json.dumps(trace | {"files": listed}, indent=2), "\n"])
                _write_text(scratch / RESULTS, [json_text(analysis.result)])
                _move_in(scratch, out, [*names, TRACE, RESULTS], overwrite)
        except OSError as error:
            raise InionError(f"{out} could not be written: {error.strerror or error}.", "cannot_write") from error
    return analysis


def json_text(model: ResultModel) -> str:
    """Indented, but for lists of numbers, which would otherwise be mostly spaces."""
    return re.sub(r"\n ++(?=[-0-9])", "", model.model_dump_json(indent=1)) + "\n"


def _traced(path: Path) -> dict[str, Any]:
    return {"path": str(path.resolve()), "size_bytes": path.stat().st_size, "sha256": sha256_of(path)}


def _traced_input(planned: PlannedInput, plan: Plan) -> dict[str, Any] | None:
    if not isinstance(planned.source, Path):
        return None
    edits, events = plan.edits_file(planned.source), planned.reading.get("events")
    beside = [*side_files(planned.source), *([Path(events)] if events else [])]
    return _traced(planned.source) | {"side_files": list(map(_traced, beside)), "edits": edits and _traced(edits)}


def _write_data(folder: Path, out: Path, analysis: Analysis, progress: Callable[[str], None]) -> list[str]:
    progress("Writing the data")
    plan, result = analysis.plan, analysis.result
    with_signals = plan.report.clean_signal or not plan.is_cell
    names = _write_tables(folder, result.tables() | (result.wave_tables() if with_signals else {}))
    if with_signals:
        write_clean_data(folder / CLEAN_DATA, analysis)
        names.append(CLEAN_DATA)
    if not plan.is_cell:
        _write_text(folder / PLAN_FILE, [plan_text(plan, out)])
        names.append(PLAN_FILE)
    return names


def _write_report(
    folder: Path, analysis: Analysis, study_page: str | None, progress: Callable[[str], None]
) -> list[str]:
    """Write the report's files side by side, and return the names that they will have."""
    options, illustrations = analysis.plan.report, Illustrations()
    if options.figures:
        from inion.report.illustrations import illustrate

        progress("Drawing figures")
        illustrations = illustrate(analysis)
    progress("Writing the report")
    for name, content in illustrations.files.items():
        (folder / Path(name).name).write_bytes(content)
    elements = report_elements(analysis.result, illustrations, options.embed_signal, study_page)
    texts = {
        "report.md": [to_markdown(elements)],
        "report.html": html_pieces(elements, illustrations.files, options.embed_signal),
    }
    if illustrations.viewers and not options.embed_signal:
        texts[SIGNAL_FILE] = signal_script(illustrations.viewers.values())
    for name, pieces in texts.items():
        _write_text(folder / name, pieces)
    return [*illustrations.files, *texts]


def _move_in(scratch: Path, out: Path, names: Sequence[str], overwrite: bool) -> None:
    for name in names:
        refuse_existing(out / name, overwrite)
    _set_aside(result_files(out), scratch)
    for name in names:
        (out / name).parent.mkdir(exist_ok=True)
        (scratch / Path(name).name).replace(out / name)


def _write_text(path: Path, pieces: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.writelines(pieces)


def _write_tables(folder: Path, by_name: dict[str, Rows]) -> list[str]:
    tables = {f"{name}.csv": rows for name, rows in by_name.items() if rows}
    for name, rows in tables.items():
        write_rows(folder / name, rows)
    return list(tables)


def _set_aside(paths: list[Path], scratch: Path) -> None:
    """All of an earlier result, or none of it: Windows will not move a file that another program has open."""
    with ExitStack() as undo:
        for path in paths:
            undo.callback(path.replace(scratch / f"old-{path.name}").replace, path)
        undo.pop_all()
