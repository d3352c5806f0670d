"""analysis.toml: a plan as a file that repeats its run. Its keys are the keywords of `inion.analyze`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from inion.analysis.edits import read_toml, require_version
from inion.analysis.plan import Plan
from inion.errors import InionError

PLAN_FILE = "analysis.toml"
PLAN_VERSION = 1
# These keywords name files, which the plan gives from its own folder so that the two can be moved together.
_PATH_KEYWORDS = ("edits", "events")


def plan_text(plan: Plan, folder: Path) -> str:
    """The text of the file, for when it lies in `folder`. A recording that was never a file cannot be named in it."""
    content: dict[str, Any] = {"version": PLAN_VERSION, "workflow": plan.workflow_name}
    if len(plan.paths) == len(plan.inputs):
        files = [_seen_from(folder, path) for path in plan.paths]
        conditions = [each.identity.task for each in plan.inputs if each.identity.task_is_stated]
        content["files"] = dict(zip(conditions, files, strict=True)) if conditions else files
    for name, value in plan.keywords().items():
        content[name] = _seen_from(folder, Path(value)) if name in _PATH_KEYWORDS else value
    return f"# `inion analyze {PLAN_FILE}` repeats this run.\n{tomli_w.dumps(content)}"


def read_plan(path: Path, files: Sequence[Path] = (), changes: Mapping[str, Any] | None = None) -> Plan:
    """`files` take the place of the plan's own, and `changes` that of its keywords."""
    content = read_toml(path, 'A plan is TOML, as in workflow = "psd".')
    try:
        require_version(content.pop("version", PLAN_VERSION), PLAN_VERSION)
        for name in content.keys() & _PATH_KEYWORDS:
            content[name] = _located(path, content[name])
        own_files = _located(path, content.pop("files", []))
        content |= changes or {}
        if not isinstance(workflow := content.pop("workflow", None), str):
            raise InionError('it names no workflow. Add a line such as workflow = "psd".')
        if not files and not own_files:
            raise InionError("it names no files. Give them after it.")
        return Plan.of(files or own_files, workflow.casefold(), content)
    except InionError as error:
        raise InionError(f"{path}: {error}", error.reason) from error


def _seen_from(folder: Path, path: Path) -> str:
    try:
        return Path(os.path.relpath(path.parent.resolve() / path.name, folder.resolve())).as_posix()
    except ValueError:  # No relative path leads to another drive.
        return path.resolve().as_posix()


def _located(plan_path: Path, named: Any) -> Any:
    """One name, or a list or a table of them, as paths."""
    if isinstance(named, list):
        return [_located(plan_path, name) for name in named]
    if isinstance(named, dict):
        return {condition: _located(plan_path, name) for condition, name in named.items()}
    return Path(os.path.normpath(plan_path.parent.resolve() / str(named)))
