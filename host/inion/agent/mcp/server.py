"""The workflows and `ask` as MCP tools, for one folder. Only allow-listed summaries go out, under masked names."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from inspect import Parameter, Signature
from itertools import count
from pathlib import Path
from threading import Lock
from typing import Annotated, Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from inion import __version__
from inion.agent.answer import as_answer, plain_draft
from inion.agent.conversation import Conversation
from inion.agent.mcp.folder import ServedFolder
from inion.agent.mcp.replies import group_reply, result_reply, without_readers_words
from inion.agent.pack import load_pack
from inion.agent.queries.study import readout_of
from inion.agent.requests.holdings import Holdings
from inion.agent.running import run_in_memory
from inion.agent.summary import MAX_LIST_ITEMS
from inion.analysis.options import Design
from inion.analysis.plan import Plan
from inion.errors import InionError
from inion.run import run
from inion.study.group import GroupResult
from inion.workflows.workflow import Workflow, all_workflows

_INSTRUCTIONS = (
    "Inion analyses EEG on this machine. Call `describe_study` for the folder's design, a workflow's tool to analyse "
    "it, and `query` for any figure of a result. Call `ask` before promising any analysis or reading anything into a "
    "result, and keep to its decision. Repeat each result's `must_say`. People, files and most conditions have masked "
    "names, which stay the same and which every tool takes."
)
# The options that name a file. Those of the reader, such as `events` and `edits`, are not offered at all.
_FILE_OPTIONS = ("codes",)
_MOST_RESULTS_KEPT = 16


class _StrictServer(MCPServer):
    """The library drops an argument that a tool does not declare, so a misspelt option would change nothing."""

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        for tool in await self.list_tools():
            known = tool.input_schema.get("properties", {})
            if tool.name == name and (unknown := sorted(arguments.keys() - known.keys())):
                raise ToolError(f"{name} has no argument {unknown[0]!r}. It takes: {', '.join(known)}.")
        return await super().call_tool(name, arguments, context)


class _Tools:
    """`out` is the one folder that reports are written to. Without it nothing is written."""

    def __init__(self, root: Path, out: Path | None) -> None:
        self._root, self._out, self._lock = root, out, Lock()
        self._folder: ServedFolder | None = None
        self._results: dict[str, Conversation] = {}
        self._numbers = count(1)

    @contextmanager
    def _serving(self) -> Iterator[ServedFolder]:
        """One call at a time, with the folder as it is now. An error goes out masked."""
        with self._lock:
            folder = None
            try:
                folder = self._folder = ServedFolder(self._root, self._folder)
                yield folder
            except (InionError, OSError) as error:
                logging.getLogger(__name__).warning("%s", error)
                if folder is None or isinstance(error, OSError):
                    raise ToolError(
                        "The folder cannot be read or written. `inion analyze` tells the user why."
                    ) from None
                raise ToolError(folder.masks.hide(str(error))) from None

    def analyse(self, workflow: str, names: list[str], options: dict[str, Any]) -> dict[str, Any]:
        with self._serving() as folder:
            for name, value in options.items():
                if name in _FILE_OPTIONS:
                    options[name] = folder.table(str(value))
                elif isinstance(value, str | list):
                    options[name] = (
                        folder.masks.reveal(value) if isinstance(value, str) else list(map(folder.masks.reveal, value))
                    )
            plan = Plan.of(folder.sources(names), workflow, options)
            result_id = next(
                f"{workflow}-{n}" for n in self._numbers if not (self._out and (self._out / f"{workflow}-{n}").exists())
            )
            out = self._out and self._out / result_id
            result = run(plan, out, jobs=1 if plan.is_study else None)
            result = without_readers_words(result) if isinstance(result, GroupResult) else result
            self._results = dict(list(self._results.items())[-_MOST_RESULTS_KEPT:])
            self._results[result_id] = Conversation(folder.holdings, readout_of(result), plan, opens_files=False)
            reply = (
                group_reply(result, folder.masks)
                if isinstance(result, GroupResult)
                else result_reply(result, folder.masks)
            )
            written = {"report": f"{result_id}/{'index' if plan.is_study else 'report'}.html"} if out else {}
            return {"result_id": result_id, **reply, **written, "context_hash": load_pack().hash}

    def describe_study(self) -> dict[str, Any]:
        """The folder's design: its people, tasks, sessions, columns, channels and markers, under masked names."""
        with self._serving() as folder:
            return folder.design()

    def list_recordings(self, start: int = 0) -> dict[str, Any]:
        """The folder's recordings in order of name, twenty at a time. The names themselves are withheld."""
        with self._serving() as folder:
            recordings, rows = folder.holdings.recordings, []
            for each in recordings[max(start, 0) :][:MAX_LIST_ITEMS]:
                about = {
                    "person": each.identity.participant,
                    "task": each.identity.task,
                    "session": each.identity.session,
                }
                row = {
                    "id": folder.id_of(each),
                    "format": each.path.suffix.lower()[1:],
                    "size_bytes": each.path.stat().st_size,
                }
                rows.append(row | {part: folder.masks.hide(name) for part, name in about.items() if name})
            return {"total": len(recordings), "recordings": rows}

    def query(self, result_id: str, question: str) -> dict[str, Any]:
        """A figure of a result, asked in words: by person, condition, channel, band or time, or who has the most."""
        with self._serving() as folder:
            if result_id not in self._results:
                raise InionError("There is no such result. Call a workflow's tool first.")
            return _masked_answer(self._results[result_id], question, folder)

    def ask(self, question: str, recordings: list[str] | None = None) -> dict[str, Any]:
        """Whether and how Inion can do something, why not, and what works instead.

        With one person's recordings, a feasible request is run.
        """
        with self._serving() as folder:
            if not recordings:
                return _masked_answer(Conversation(opens_files=False), question, folder)
            if len(recordings) > MAX_LIST_ITEMS:
                raise InionError(f"Give at most {MAX_LIST_ITEMS} recordings.")

            holdings = Holdings.of_sources(folder.sources(recordings))
            return _masked_answer(
                Conversation(holdings, opens_files=False, run=run_in_memory, runs_at_once=True), question, folder
            )


def _masked_answer(conversation: Conversation, question: str, folder: ServedFolder) -> dict[str, Any]:
    """The pack's words and the manual's are Inion's own, and stay as they are."""
    hide = folder.masks.hide
    draft = plain_draft(conversation, folder.masks.reveal(question))
    if not (draft.readout or draft.opening or draft.command):
        return asdict(as_answer(draft, draft.text()))
    masked = replace(
        draft, command=hide(draft.command), alternative=hide(draft.alternative), unused=list(map(hide, draft.unused))
    )
    return asdict(as_answer(masked, hide(draft.text())))


def _workflow_tool(workflow: Workflow[Any, Any], tools: _Tools) -> Callable[..., dict[str, Any]]:
    """Its arguments are the workflow's recordings, and then its options as they are typed on the command line."""
    is_a_pair = len(workflow.roles) > 1
    inputs = [name.lower() or "recording" for name in workflow.roles]

    def analyse(**arguments: Any) -> dict[str, Any]:
        given = [each for name in inputs if (each := arguments.pop(name)) is not None]
        names = [name for each in given for name in (each if isinstance(each, list) else [each])]
        return tools.analyse(
            workflow.name, names, {name: value for name, value in arguments.items() if value not in (None, "")}
        )

    # The server reads a tool's arguments from its signature.
    keyword = Parameter.KEYWORD_ONLY
    any_number = Annotated[str | list[str] | None, Field(description="Recordings or people. Default: the whole study.")]
    parameters = [
        Parameter(name, keyword, annotation=str)
        if is_a_pair
        else Parameter(name, keyword, default=None, annotation=any_number)
        for name in inputs
    ]
    for name, spec in (workflow.options.specs() | ({} if is_a_pair else Design.specs())).items():
        kind = str | list[str] | None if spec.repeatable else str | int | float | None
        about = Field(description=f"{spec.help} As in: {spec.metavar}" if spec.metavar else spec.help)
        parameters.append(Parameter(name, keyword, default=None, annotation=Annotated[kind, about]))
    analyse.__dict__["__signature__"] = Signature(parameters, return_annotation=dict[str, Any])
    return analyse


def build_server(root: Path, out: Path | None = None) -> MCPServer:
    """A server with a tool for each registered workflow, which reads the recordings under `root` and no others."""
    pack, tools = load_pack(), _Tools(root, out)
    server = _StrictServer("inion", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING")
    reads_only = ToolAnnotations(read_only_hint=True, open_world_hint=False)
    adds_a_report = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
    for workflow in all_workflows():
        entry = pack.entries[workflow.name]
        description = " ".join([entry.say, *(pack.facts[name] for name in entry.facts)])
        register = server.tool(workflow.name, description=description, annotations=adds_a_report if out else reads_only)
        register(_workflow_tool(workflow, tools))
    for tool in (tools.describe_study, tools.list_recordings, tools.query, tools.ask):
        server.tool(annotations=reads_only)(tool)
    return server
