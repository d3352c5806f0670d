"""One recording of a study: the work that a worker does, and the receipt that spares a second run from repeating it."""

import json
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inion import __version__
from inion.analysis.results import Headline
from inion.errors import InionError
from inion.output import replacing
from inion.report.run import analyze

RECEIPT = "receipt.json"


@dataclass(frozen=True)
class Entry:
    name: str
    source: Path
    out: Path
    options: dict[str, Any]


@dataclass(frozen=True)
class Row:
    name: str
    headline: Headline = field(default_factory=dict)
    error: str | None = None
    reused: bool = False


def _request(entry: Entry) -> dict[str, Any]:
    """All that the results depend on."""
    source = entry.source.stat()
    # The newest samples of an .inion file that is still being recorded are in SQLite's log.
    log = entry.source.with_name(entry.source.name + "-wal")
    return {
        "inion_version": __version__,
        "size_bytes": source.st_size + (log.stat().st_size if os.path.exists(log) else 0),
        "modified_ns": source.st_mtime_ns,
        "options": entry.options,
    }


def finished_row(entry: Entry) -> Row | None:
    """The row from an earlier run, if it did the same work and all its files are still there."""
    try:
        receipt = json.loads((entry.out / RECEIPT).read_bytes())
        if receipt["request"] == _request(entry) and all((entry.out / name).is_file() for name in receipt["files"]):
            return Row(entry.name, dict(receipt["headline"]), reused=True)
    except (OSError, ValueError, KeyError, TypeError):
        pass
    return None


def analyze_entry(entry: Entry) -> Row:
    """Safe to repeat after a worker died part-way: the receipt goes first, and comes back last."""
    try:
        if entry.source.is_dir():
            raise InionError("This folder could not be listed.")
        request = _request(entry)
        (entry.out / RECEIPT).unlink(missing_ok=True)
        for abandoned_scratch in entry.out.glob(".*/clean_eeg_data.npz"):
            shutil.rmtree(abandoned_scratch.parent, ignore_errors=True)
        headline = analyze(entry.source, out=entry.out, overwrite=True, **entry.options).headline()
        files = [path.relative_to(entry.out).as_posix() for path in entry.out.rglob("[!.]*") if path.is_file()]
        with replacing(entry.out / RECEIPT) as scratch:
            scratch.write_text(json.dumps({"request": request, "files": sorted(files), "headline": headline}), "utf-8")
        return Row(entry.name, headline)
    except InionError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}."
    except Exception as error:  # Even a fault of ours on one file must not cost the rest of the study.
        message = f"{type(error).__name__}: {error}"
    return Row(entry.name, error=message.replace(str(entry.source), entry.name))
