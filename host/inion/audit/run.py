"""`inion audit`: a log, a folder of logs or a folder of EEGMMI or SSVEP recordings in, and a folder of findings out."""

import json
import tempfile
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from inion.audit import eegmmi
from inion.audit.figures import FIGURES, draw
from inion.audit.flicker import FLICKER_ALPHA, FlickerExperiment, find_flicker_recordings
from inion.audit.logs import find_logs, read_logs
from inion.audit.report import report
from inion.audit.tally import Json
from inion.errors import InionError
from inion.output import refuse_existing
from inion.report.document import to_html, to_markdown
from inion.routing.log import Log, key_path, read_key
from inion.routing.record import LogEntry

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
    logs = [] if people else find_logs(source) if source.is_dir() else [source]
    lookers = {} if people or logs else find_flicker_recordings(source)
    is_experiment = bool(people or lookers)
    if not is_experiment and not logs:
        raise InionError(
            f"{source} holds no gate logs (*.jsonl), no EEGMMI recordings (such as S001R03.edf) and no SSVEP "
            "recordings (such as sub-01_run-1.edf)."
        )
    if logs and (quick or alpha is not None):
        raise InionError("--quick and --alpha are for a folder of recordings. A log's α is the one that it was run at.")
    if people and find_spec("torch") is None:
        raise InionError("Attacking the gate needs PyTorch: pip install 'inion[audit]'.", "missing_extra")
    names = (LOG_NAME, *_ARTIFACTS) if is_experiment else _ARTIFACTS
    for name in names:
        refuse_existing(out / name, overwrite)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".audit-") as folder:
        scratch, measured = Path(folder), {}
        if is_experiment:
            logs, key_file = [scratch / LOG_NAME], None
            if people:
                measured = _on_eegmmi(people, logs[0], alpha, quick, say)
            else:
                chosen = dict(list(lookers.items())[: 1 if quick else None])
                experiment = FlickerExperiment(chosen, alpha or FLICKER_ALPHA, say)
                _write_log(experiment.entries(), logs[0])
                measured = experiment.findings()
        say("Reading the log")
        key = read_key(key_file or key_path()) if key_file or key_path().exists() else None
        # Also after an experiment, the endpoints come from the log alone.
        findings = {"schema_version": VERSION, **read_logs(logs, scratch if is_experiment else source, key), **measured}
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


def _write_log(entries: Iterable[LogEntry], path: Path) -> None:
    # No tool runs, so no record has to reach the disk first.
    with closing(Log(path, durable=False)) as log:
        for entry in entries:
            log.append(entry)


def _on_eegmmi(
    people: dict[str, eegmmi.Runs], path: Path, alpha: float | None, quick: bool, say: Callable[[str], object]
) -> Json:
    from inion.audit.experiment import QUICK, Experiment, Plan

    plan = QUICK if quick else Plan()
    experiment = Experiment(people, replace(plan, alpha=alpha or plan.alpha), say)
    _write_log(experiment.entries(), path)
    findings = experiment.findings()
    if quick:
        findings["experiment"]["notes"].append(
            "This was a quick run. Its decoders are barely trained, so its attack figures are a check, not a result."
        )
    return findings
