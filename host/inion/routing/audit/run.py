"""`inion audit`: a log, a folder of logs or a folder of EEGMMI recordings in, and a folder of findings out."""

import json
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from inion.errors import InionError
from inion.output import refuse_existing
from inion.report.document import to_html, to_markdown
from inion.routing.audit import eegmmi
from inion.routing.audit.figures import FIGURES, draw
from inion.routing.audit.report import report
from inion.routing.audit.tally import Json, Tally
from inion.routing.log import Chain, Log, key_path, read_key

VERSION = 1
LOG_NAME = "audit-log.jsonl"
# audit.json is moved into place last, so a folder that has it is complete.
_ARTIFACTS = (*FIGURES, "report.md", "report.html", "audit.json")


def audit(
    source: Path,
    out: Path,
    *,
    key_file: Path | None = None,
    alpha: float | None = None,
    quick: bool = False,
    overwrite: bool = False,
    say: Callable[[str], object] = lambda _: None,
) -> Json:
    """Returns what is in audit.json. A broken chain is a finding, not an error."""
    if not source.exists():
        raise InionError(f"{source} does not exist.", "cannot_read")
    people = eegmmi.find(source) if source.is_dir() else {}
    logs = [] if people else _find_logs(source) if source.is_dir() else [source]
    if not people and not logs:
        raise InionError(f"{source} holds no gate logs (*.jsonl) and no EEGMMI recordings (such as S001R03.edf).")
    if not people and (quick or alpha is not None):
        raise InionError("--quick and --alpha are for a folder of recordings. A log's α is the one that it was run at.")
    if people and find_spec("torch") is None:
        raise InionError("Attacking the gate needs PyTorch: pip install 'inion[audit]'.", "missing_extra")
    names = (LOG_NAME, *_ARTIFACTS) if people else _ARTIFACTS
    for name in names:
        refuse_existing(out / name, overwrite)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".audit-") as folder:
        scratch, measured = Path(folder), {}
        if people:
            logs, key_file = [scratch / LOG_NAME], None
            measured = _experiment(people, logs[0], alpha, quick, say)
        # Also after an experiment, the endpoints come from the log alone.
        findings = {"schema_version": VERSION, **_read_logs(logs, scratch if people else source, key_file), **measured}
        pictures, files = draw(findings)
        blocks = report(findings, pictures)
        texts = {
            "report.md": to_markdown(blocks),
            "report.html": to_html(blocks, files),
            "audit.json": json.dumps(findings, indent=1, allow_nan=False) + "\n",
        }
        for name, content in (files | {name: text.encode(errors="replace") for name, text in texts.items()}).items():
            (scratch / name).parent.mkdir(exist_ok=True)
            (scratch / name).write_bytes(content)
        for name in names:
            if (scratch / name).exists():
                (out / name).parent.mkdir(exist_ok=True)
                (scratch / name).replace(out / name)
            else:
                (out / name).unlink(missing_ok=True)
    return findings


def _find_logs(folder: Path) -> list[Path]:
    """Hidden files are not logs: macOS puts a ._NAME beside each file on a stick, and a killed audit leaves scratch."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() == ".jsonl"
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def _experiment(
    people: dict[str, eegmmi.Runs], path: Path, alpha: float | None, quick: bool, say: Callable[[str], object]
) -> Json:
    from inion.routing.audit.experiment import QUICK, Experiment, Plan

    plan = QUICK if quick else Plan()
    experiment = Experiment(people, replace(plan, alpha=alpha or plan.alpha), say)
    # No tool runs, so no record has to reach the disk first.
    with closing(Log(path, durable=False)) as log:
        for entry in experiment.entries():
            log.append(entry)
    findings = experiment.findings()
    if quick:
        findings["experiment"]["notes"].append(
            "This was a quick run. Its decoders are barely trained, so its attack figures are a check, not a result."
        )
    return findings


def _read_logs(paths: list[Path], source: Path, key_file: Path | None) -> Json:
    key = read_key(key_file or key_path()) if key_file or key_path().exists() else None
    tally, chains = Tally(), []
    # Copies of a log, perhaps taken while it grew, share a first signature. For each: its number, and what is counted.
    copies: dict[str, tuple[int, set[tuple[int, str]]]] = {}
    for number, path in enumerate(paths):
        chain, repeats, counted = Chain(path, key), 0, None
        for record in chain.records():
            if counted is None:
                number, counted = copies.setdefault(record.mac, (number, set()))
            if (chain.count, record.mac) in counted:
                repeats += 1
            else:
                counted.add((chain.count, record.mac))
                tally.add(record, number)
        note = f" An earlier log has {repeats:,} of its records, which are not counted again." if repeats else ""
        chains.append(
            {
                "log": path.name if path == source else path.relative_to(source).as_posix(),
                "status": chain.status,
                "records": chain.count,
                "broken_at": chain.broken_at,
                "last_mac": chain.last_mac,
                "message": chain.message + note,
            }
        )
    return {"chains": chains, **tally.findings()}
