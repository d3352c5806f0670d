"""A study's own files: its tables, figures, front page and group.json."""

from contextlib import ExitStack
from pathlib import Path

from inion.analysis.options import ReportOptions
from inion.output import replacing
from inion.report.document import Picture, to_html
from inion.report.folder import json_text
from inion.results.tables import write_rows
from inion.study.earlier import FIGURES, GROUP, GROUP_FIGURES, MEASURES, SUMMARY, TRIALS
from inion.study.group import GroupResult
from inion.study.job import INDEX
from inion.study.page.front_page import front_page

_MEASURE_COLUMNS = ("person", "file", "grade", "in_group", "condition", "channel", "measure", "value", "weight")


def write_study(out: Path, group: GroupResult, options: ReportOptions) -> None:
    """No earlier file is replaced until all the new ones are on the disk."""
    files: dict[str, bytes] = {}
    pictures: list[Picture] = []
    if options.figures and group.means:
        from inion.report.illustrations import draw_pictures
        from inion.study.page.figure import group_charts

        pictures = draw_pictures(group_charts(group), files, options.figure_format)
    files[INDEX] = to_html(front_page(group, pictures), files).encode(errors="backslashreplace")
    files[GROUP] = json_text(group).encode(errors="backslashreplace")
    for name in GROUP_FIGURES:
        if f"{FIGURES}/{name}" in files:
            files[name] = files.pop(f"{FIGURES}/{name}")
    tables = group.all_tables()
    rows = {SUMMARY: tables["summary"], MEASURES: tables["measures"]} | (
        {TRIALS: tables["trials"]} if tables["trials"] else {}
    )
    with ExitStack() as written:
        for name, content in files.items():
            written.enter_context(replacing(out / name)).write_bytes(content)
        for name, own in rows.items():
            write_rows(written.enter_context(replacing(out / name)), own, _MEASURE_COLUMNS if name == MEASURES else ())
    for path in [out / TRIALS, *(out / name for name in GROUP_FIGURES), *(out / FIGURES).glob("*.[ps][nv]g")]:
        if path.relative_to(out).as_posix() not in (*files, *rows):
            path.unlink(missing_ok=True)
