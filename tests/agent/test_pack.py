"""The pack against the code."""

import re
import typing

import click
import pytest
from benchmarks.agent import command_fault, commands_in
from pydantic import BaseModel

from inion.agent.pack import DECISIONS, load_pack
from inion.agent.summary import shared_fields
from inion.cli import COMMANDS, main
from inion.recording.signal import HEADSET_CHANNELS
from inion.workflows.workflow import all_workflows

PACK = load_pack()
PARTS = list(PACK.entries.values())


def flags_of(command):
    own = {flag for parameter in command.get_params(click.Context(command)) for flag in parameter.opts}
    names = command.list_commands(click.Context(command)) if isinstance(command, click.Group) else ()
    return own.union(*(flags_of(command.get_command(click.Context(command), name)) for name in names))


def test_every_entry_is_whole():
    for entry in PACK.entries.values():
        assert bool(entry.say) != bool(entry.topic), entry.id
        assert entry.decision in DECISIONS and len(entry.examples) >= 12, entry.id
        assert set(entry.facts) <= set(PACK.facts) and PACK.nearest_working(entry).decision in DECISIONS[:2], entry.id
        assert bool(entry.boundary) == (entry.decision != "supported"), entry.id


def test_the_floor_is_unsupported():
    assert {entry.decision for entry in PACK.floor} == {"unsupported"}


def test_the_pack_has_the_headsets_channels():
    assert tuple(PACK.about["hardware"]["channels"]) == HEADSET_CHANNELS


def test_every_command_parses_and_every_subcommand_is_known():
    lines = [part.command for part in PARTS if part.command]
    lines += [line for part in PARTS for line in commands_in(part.say)]
    assert {line: fault for line in lines if (fault := command_fault(line))} == {}
    assert {line.split()[1] for line in lines} >= set(COMMANDS) - {"units"}


@pytest.mark.parametrize(
    "line", ["inion ica", "inion analyze F --ica", "inion analyze F --workflow ica", "inion scan x"]
)
def test_a_wrong_command_does_not_parse(line):
    assert command_fault(line)


def test_every_flag_that_the_pack_names_exists():
    named = {flag for part in PARTS for flag in re.findall(r"--[a-z][a-z-]+", part.say + part.topic)}
    assert named - flags_of(main) == set()


def has_field(model, path):
    name, _, rest = path.partition(".")
    if name not in model.model_fields:
        return False
    annotation = model.model_fields[name].annotation
    inner = [kind for kind in typing.get_args(annotation) or [annotation] if isinstance(kind, type)]
    return not rest or any(issubclass(kind, BaseModel) and has_field(kind, rest) for kind in inner)


def test_each_shared_field_exists_and_none_says_who_was_recorded():
    for workflow in all_workflows():
        assert [name for name in PACK.results[workflow.name]["shared"] if not has_field(workflow.result, name)] == []
        private = {f"recording.{name}" for name in ("file", "participant", "task", "started_at", "markers", "notes")}
        assert not (private | {"recording", "recordings", "settings"}) & set(shared_fields(workflow.name))
    assert all(any(has_field(each.result, name) for each in all_workflows()) for name in PACK.shared_fields)
