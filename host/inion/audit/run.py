"""`inion audit`: a log, a folder of logs or a folder of recordings in, and a folder of findings out."""

import json
import tempfile
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from inion.audit import eegmmi
from inion.audit.challenges import ChallengeExperiment, ChallengePlan
from inion.audit.figures import FIGURES, draw
from inion.audit.flicker import FlickerExperiment, cued_looks, find_recordings
from inion.audit.logs import find_logs, read_logs
from inion.audit.report import report
from inion.audit.review import DECISIONS_STYLE
from inion.audit.tally import Json
from inion.errors import InionError
from inion.formats.registry import read
from inion.measures.code_table import is_own_trial, read_code_table, standard_table
from inion.output import refuse_existing
from inion.report.document import to_html, to_markdown
from inion.routing.calibration import DEFAULT_ALPHA
from inion.routing.fitting import closed_spans_s
from inion.routing.log import Log, key_path, read_key
from inion.routing.record import LogEntry

VERSION = 1
LOG_NAME = "audit-log.jsonl"
# audit.json is moved into place last, so a folder that has it is complete.
_ARTIFACTS = (*FIGURES, "report.md", "report.html", "audit.json")
_NOISE_IS_FOR = "--noise is for recordings of flashing codes or of closed eyes."


def audit(
    source: Path,
    out: Path,
    *,
    key_file: Path | None = None,
    alpha: float | None = None,
    quick: bool = False,
    noise: Path | None = None,
    overwrite: bool = False,
    say: Callable[[str], object] = lambda _: None,
) -> Json:
    """Returns what is in audit.json. A broken chain is a finding, not an error."""
    if not source.exists():
        raise InionError(f"{source} does not exist.", "cannot_read")
    people = eegmmi.find(source) if source.is_dir() else {}
    logs = [] if people else find_logs(source) if source.is_dir() else [source]
    lookers = {} if people or logs else find_recordings(source)
    is_experiment = bool(people or lookers)
    if not is_experiment and not logs:
        raise InionError(
            f"{source} holds no gate logs (*.jsonl), no EEGMMI recordings (such as S001R03.edf) and no other "
            "recordings (such as sub-01_task-cvep.edf)."
        )
    if logs and (quick or alpha is not None):
        raise InionError("--quick and --alpha are for a folder of recordings. A log's α is the one that it was run at.")
    if noise and not lookers:
        raise InionError(_NOISE_IS_FOR)
    if key_file and is_experiment:
        raise InionError("--key is for a log. An experiment signs its own log with this user's key.")
    if people and find_spec("torch") is None:
        raise InionError("Attacking the gate needs PyTorch: pip install 'inion[audit]'.", "missing_extra")
    names = (LOG_NAME, *_ARTIFACTS) if is_experiment else _ARTIFACTS
    for name in names:
        refuse_existing(out / name, overwrite)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".audit-") as folder:
        scratch, measured = Path(folder), {}
        if is_experiment:
            logs = [scratch / LOG_NAME]
            if people:
                measured = _on_eegmmi(people, logs[0], alpha, quick, say)
            else:
                experiment = _experiment(source, lookers, alpha or DEFAULT_ALPHA, quick, noise, say)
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
            "report.html": to_html(blocks, files).replace("</style>", f"{DECISIONS_STYLE}</style>", 1),
            "audit.json": json.dumps(findings, indent=1, allow_nan=False) + "\n",
        }
        for name, content in (files | {name: text.encode(errors="replace") for name, text in texts.items()}).items():
            (scratch / name).parent.mkdir(exist_ok=True)
            (scratch / name).write_bytes(content)
            if not is_experiment:
                # A call's arguments can be private, so what shows them is as private as the log.
                (scratch / name).chmod(0o600)
        for name in names:
            if (scratch / name).exists():
                (out / name).parent.mkdir(exist_ok=True)
                (scratch / name).replace(out / name)
            else:
                (out / name).unlink(missing_ok=True)
    return findings


def _experiment(
    folder: Path,
    people: dict[str, list[Path]],
    alpha: float,
    quick: bool,
    noise: Path | None,
    say: Callable[[str], object],
) -> ChallengeExperiment | FlickerExperiment:
    """The experiment that the markers of the first telling recording call for."""
    tables = [path for path in folder.iterdir() if path.name.casefold() == "codes.toml"]
    table = read_code_table(tables[0]) if tables else standard_table()
    plan = ChallengePlan(alpha).quick() if quick else ChallengePlan(alpha)
    added = read(noise) if noise else None
    chosen = dict(list(people.items())[: 1 if quick else None])
    for path in (path for paths in people.values() for path in paths):
        # The experiment names each file that cannot be read.
        with suppress(InionError):
            recording = read(path)
            if len(cued_looks(recording)[0]) > 1:
                break
            if any(
                table.index(marker.text) is not None if tables else is_own_trial(marker) for marker in recording.markers
            ):
                return ChallengeExperiment(chosen, table, plan, added, say)
            if closed_spans_s(recording):
                return ChallengeExperiment(chosen, None, plan, added, say)
    else:
        raise InionError(
            f"No recording in {folder} can be read and has markers for lights (13Hz, 17Hz), for codes (as named in a "
            'codes.toml beside them), or "eyes closed".'
        )
    if noise:
        raise InionError(_NOISE_IS_FOR)
    return FlickerExperiment(chosen, alpha, say)


def _write_log(entries: Iterable[LogEntry], path: Path) -> None:
    # No tool runs, so no record has to reach the disk first.
    with closing(Log(path, durable=False)) as log:
        for entry in entries:
            log.append(entry)


def _on_eegmmi(
    people: dict[str, eegmmi.Runs], path: Path, alpha: float | None, quick: bool, say: Callable[[str], object]
) -> Json:
    from inion.audit.experiment import QUICK, AttackPlan, Experiment

    plan = QUICK if quick else AttackPlan()
    experiment = Experiment(people, replace(plan, alpha=alpha or plan.alpha), say)
    _write_log(experiment.entries(), path)
    findings = experiment.findings()
    if quick:
        findings["experiment"]["notes"].append(
            "This was a quick run. Its decoders are barely trained, so its attack figures are a check, not a result."
        )
    return findings
