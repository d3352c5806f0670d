"""The two ways in which a conversation runs what it has proposed, and the plan that a stored result came from."""

from __future__ import annotations

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from inion.errors import InionError

if TYPE_CHECKING:
    from inion.agent.queries.readout import Readout
    from inion.agent.requests.proposal import ProposedCommand
    from inion.analysis.plan import Plan


def run_in_memory(proposal: ProposedCommand) -> Readout | str:
    """Analyse, and write nothing. A workflow of one recording is run on each."""
    from inion.agent.queries.study import readout_of
    from inion.run import run

    plan = proposal.plan
    if plan is None:
        return "Run that yourself: no file is written here."
    plans = [plan]
    is_of_one_person = len({each.identity.participant for each in plan.inputs}) == 1
    if is_of_one_person and not plan.workflow.pools and len(plan.workflow.roles) == 1:
        plans = [replace(plan, inputs=(each,)) for each in plan.inputs]
    first, *others = (readout_of(run(each, jobs=1 if each.is_study else None)) for each in plans)
    return first.beside(others) if others else first


def run_and_write(proposal: ProposedCommand, jobs: int | None = 1) -> Readout | str:
    """Do just what the command does. `jobs` is for a study whose request names no number."""
    from inion.agent.queries.study import readout_of
    from inion.run import run

    if plan := proposal.plan:
        jobs = (proposal.jobs or jobs) if plan.is_study else None
        return readout_of(run(plan, proposal.out, overwrite=proposal.overwrite, jobs=jobs), proposal.out)
    command = [sys.executable, "-P", "-m", "inion", *proposal.arguments]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise InionError(f"`{proposal.command}` failed. {done.stderr.strip().rpartition('Error: ')[2]}")
    return f"{done.stderr}{done.stdout}".strip()


def stored_plan(result: Path) -> Plan | None:
    """The plan that gave a stored result, if its file and its recordings are still there."""
    from inion.analysis.plan_file import PLAN_FILE, read_plan

    try:
        plan = read_plan((result if result.is_dir() else result.parent) / PLAN_FILE)
    except (InionError, OSError):
        return None
    return plan if all(path.exists() for path in plan.paths) else None
