"""The workflows and `ask` as MCP tools, for one folder. Nothing is written, and only allow-listed summaries go out."""

import hashlib
import logging
import os
import re
from collections.abc import Callable
from dataclasses import asdict
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any, TypeVar

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from inion import __version__
from inion.agent.answer import respond
from inion.agent.pack import load_pack
from inion.agent.summary import MAX_LIST_ITEMS, Masks, summarise
from inion.errors import InionError
from inion.formats.registry import SUFFIXES, read
from inion.recording.model import Recording
from inion.run import analyze
from inion.workflows.workflow import Workflow, all_workflows

_INSTRUCTIONS = (
    "Inion analyses EEG on this machine. Call `ask` before promising any analysis or reading "
    "anything into a result, and keep to its decision. Repeat each result's `must_say`. Name a recording by its id, "
    "or by the path inside the folder that the user gave you. Conditions come back as condition1, condition2 and so "
    "on, the baseline first."
)
_Value = TypeVar("_Value")


class _Folder:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()

    def _holds(self, path: Path) -> bool:
        """Links are followed first, so none leads out. `isfile` is false where `resolve` would raise, as on a loop."""
        return path.suffix.lower() in SUFFIXES and os.path.isfile(path) and path.resolve().is_relative_to(self._root)

    def recordings(self) -> dict[str, Path]:
        """By an id that says nothing of the file's name, which often names the participant."""
        paths = sorted(filter(self._holds, self._root.rglob("*")))
        return {"rec-" + hashlib.sha256(bytes(path)).hexdigest()[:8]: path for path in paths}

    def read(self, name: str) -> Recording:
        # The name is only looked up among the folder's own files, and never opened as a path.
        for key, path in self.recordings().items():
            if name == key or Path(name) == path.relative_to(self._root):
                try:
                    return read(path)
                except (InionError, OSError) as error:
                    # A reader's message holds the path, and may quote the file.
                    logging.getLogger(__name__).warning("%s", error)
                    raise ToolError(
                        "That file cannot be read as a recording. `inion analyze` tells the user why."
                    ) from None
        raise ToolError("There is no such recording in the folder. Call list_recordings.")

    def using(self, names: list[str], job: Callable[[list[Recording]], _Value]) -> _Value:
        recordings = [self.read(name) for name in names]
        try:
            return job(recordings)
        except InionError as error:
            masks = Masks(
                [name for each in recordings for name in each.channels],
                marker=[marker.text for each in recordings for marker in each.markers],
                name=[text for path in self.recordings().values() for text in (str(path), path.name, *_names(path))],
            )
            raise ToolError(masks.hide(str(error))) from None


def _names(path: Path) -> list[str]:
    """What a file's name says, as in sub-NAME_task-NAME."""
    return [path.stem, *re.findall(r"(?:sub|task)-([^_.]+)", path.name)]


def _tool(workflow: Workflow[Any, Any], folder: _Folder) -> Callable[..., dict[str, Any]]:
    """Its arguments are the workflow's recordings, and then its options as they are typed on the command line."""
    inputs = [name.lower() or "recording" for name in workflow.roles]

    def run(**arguments: Any) -> dict[str, Any]:
        given = [arguments.pop(name) for name in inputs]
        names = [name for each in given for name in (each if isinstance(each, list) else [each])]
        options = {name: value for name, value in arguments.items() if value not in (None, "")}
        result = folder.using(names, lambda recordings: analyze(recordings, workflow.name, **options))
        pack, masks = load_pack(), Masks.of(result)
        facts = [pack.facts[name] for name in pack.results[workflow.name]["facts"]]
        warnings = [masks.hide(notice.finding) for notice in result.notices]
        rows = [
            row._asdict() | {"channel": masks.hide(row.channel), "condition": masks.hide(row.condition)}
            for row in result.measures()
        ]
        return {
            "result": summarise(result),
            # By measure, so that no list is longer than a summary's.
            "measures": {
                name: [row for row in rows if row["measure"] == name][:MAX_LIST_ITEMS]
                for name in list(dict.fromkeys(row["measure"] for row in rows))[:MAX_LIST_ITEMS]
            },
            "must_say": [*facts, *warnings][:MAX_LIST_ITEMS],
            "context_hash": pack.hash,
        }

    # The server reads a tool's arguments from its signature.
    keyword = Parameter.KEYWORD_ONLY
    parameters = [Parameter(name, keyword, annotation=str | list[str] if workflow.pools else str) for name in inputs]
    for name, spec in workflow.options.specs().items():
        kind = str | list[str] | None if spec.repeatable else str | int | float | None
        about = Field(description=f"{spec.help} As in: {spec.metavar}" if spec.metavar else spec.help)
        parameters.append(Parameter(name, keyword, default=None, annotation=Annotated[kind, about]))
    run.__dict__["__signature__"] = Signature(parameters, return_annotation=dict[str, Any])
    return run


def build_server(root: Path) -> MCPServer:
    """A server with a tool for each registered workflow, which reads the recordings under `root` and no others."""
    pack, folder = load_pack(), _Folder(root)
    server = MCPServer("inion", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING")
    reads_only = ToolAnnotations(read_only_hint=True, open_world_hint=False)

    for workflow in all_workflows():
        entry = pack.entries[workflow.name]
        description = " ".join([entry.say, *(pack.facts[name] for name in entry.facts)])
        server.tool(workflow.name, description=description, annotations=reads_only)(_tool(workflow, folder))

    @server.tool(annotations=reads_only)
    def list_recordings(start: int = 0) -> dict[str, Any]:
        """The folder's recordings in order of name, twenty at a time. The names themselves are withheld."""
        found = list(folder.recordings().items())
        page = found[max(start, 0) :][:MAX_LIST_ITEMS]
        rows = [{"id": key, "format": path.suffix.lower()[1:], "size_bytes": path.stat().st_size} for key, path in page]
        return {"total": len(found), "recordings": rows}

    @server.tool(annotations=reads_only)
    def ask(question: str, recordings: list[str] | None = None) -> dict[str, Any]:
        """Whether Inion can do something or a result can show it, why not, and what works instead.

        With one person's recordings (Rest first, for a pair), a feasible request is run.
        """
        if len(recordings or []) > MAX_LIST_ITEMS:
            raise ToolError(f"Give at most {MAX_LIST_ITEMS} recordings.")
        return asdict(
            folder.using(recordings or [], lambda each: respond(question, recording=each or None, masked=True)[0])
        )

    return server
