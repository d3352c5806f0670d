"""`inion gate mcp`: an MCP server that offers the tools of others, and holds each call until the wearer says yes."""

import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import cache
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal

import anyio
import anyio.lowlevel
import anyio.to_thread
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from pydantic import ValidationError

from inion import __version__
from inion.errors import InionError
from inion.routing.assistant.line import (
    LINE_ERRORS,
    MOST_MESSAGE_BYTES,
    LineAddress,
    LineCall,
    LineVerdict,
    ProxyRefusal,
    dial,
)
from inion.routing.assistant.servers import OfferedTool, ToolServer, offered_tools
from inion.routing.calls import MOST_CHARACTERS, MOST_LINES, FrozenArguments, printable
from inion.routing.keeper import NOT_RUN
from inion.routing.log import DEFAULT_LOG, Log
from inion.routing.policy import REASONS
from inion.routing.record import LogEntry, ToolOutcome
from inion.routing.tools import MOST_OUTPUT_BYTES, AllowList

_INSTRUCTIONS = (
    "Some of these tools run only after the person who wears an EEG headset has read the call and said yes, which "
    f"takes some seconds. Keep such a call's arguments under {MOST_CHARACTERS:,} characters. Do not repeat a call that "
    "they have declined."
)
_PROGRESS_EVERY_S = 2.0
_ADVICE = {
    "declined": "Do not ask again.",
    "already_declined": "Do not ask again.",
    "protected": "If you meant something else in that folder, give its own whole path.",
    "too_long": f"The limit is {MOST_CHARACTERS:,} characters in {MOST_LINES} arguments.",
    "no_cue": "The participant's window of `inion live` must be open and in view.",
}
# What a server that has died, hung or answered nonsense gives.
_SERVER_ERRORS = (MCPError, TimeoutError, RuntimeError, ValidationError, anyio.ClosedResourceError)
Progress = Callable[[float], Awaitable[None]]


def _told(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=True)


def _refused(reason: str) -> types.CallToolResult:
    return _told(f"Not run: {REASONS[reason]}. {_ADVICE.get(reason, '')}".strip())


def _has_unknown_argument(definition: types.Tool, arguments: dict[str, Any]) -> bool:
    """One that the server would ignore could mislead the wearer, as `dry_run: true` would."""
    schema = definition.input_schema
    known = schema.get("properties")
    return isinstance(known, dict) and not schema.get("additionalProperties") and not arguments.keys() <= known.keys()


class AssistantProxy:
    """`find_line` gives the address of the gate, if one is running. `log` gets a copy of this assistant's records."""

    def __init__(
        self,
        allowed: AllowList,
        offered: dict[str, OfferedTool],
        find_line: Callable[[], LineAddress | None],
        run_tools: bool,
        log: Log | None,
    ) -> None:
        self._allowed, self._offered, self._find_line = allowed, offered, find_line
        self._run_tools, self._log = run_tools, log
        own_logs = [DEFAULT_LOG, log.path] if log else [DEFAULT_LOG]
        self._protected = cache(lambda *gate_logs: allowed.protected([*own_logs, *gate_logs]))

    async def list_tools(self, *_: object) -> types.ListToolsResult:
        for server in {tool.server for tool in self._offered.values()}:
            with suppress(*_SERVER_ERRORS):
                await server.withdraw_changed(may_be_recent=True)
        tools = [
            definition.model_copy(update={"name": name})
            for name, tool in self._offered.items()
            if (definition := tool.definition) and not tool.is_denied
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        self, context: ServerRequestContext[Any], parameters: types.CallToolRequestParams
    ) -> types.CallToolResult:
        async def progress(waited_s: float) -> None:
            await context.session.report_progress(waited_s, message="Waiting for the wearer.")

        try:
            return await self.call(parameters.name, FrozenArguments.of(parameters.arguments or {}), progress)
        except InionError as error:
            return _told(f"Not run. {error}")

    async def call(self, name: str, arguments: FrozenArguments, progress: Progress) -> types.CallToolResult:
        """The tool's own result, or a sentence on why it was not run."""
        tool, address = self._offered.get(name), self._find_line()
        refusal = await self._refusal(tool, arguments.thawed(), address)
        if tool and tool.passes and not refusal:
            return (await _run(tool, arguments))[0]
        asked = LineCall(
            action=tool.action if tool else printable(name[:200]),
            arguments=arguments.thawed() if arguments.is_readable else None,
            refusal=refusal,
            run_tools=self._run_tools,
        )
        try:
            if address is None:
                raise ConnectionRefusedError
            connection = await anyio.to_thread.run_sync(dial, address, abandon_on_cancel=True)
        except LINE_ERRORS:
            absent = f"Not run: there is no gate to ask the wearer. Start `inion live --gate {self._gate_file}`."
            return _refused(refusal) if refusal else _told(absent)
        with connection:
            try:
                verdict = await _await_verdict(connection, asked, progress)
            except LINE_ERRORS:
                return _told("Not run: the gate stopped before the wearer had answered.")
            return await self._act_on(verdict, tool, arguments, connection)

    @property
    def _gate_file(self) -> str:
        return self._allowed.path.name if self._allowed.path else "tools.toml"

    async def _refusal(
        self, tool: OfferedTool | None, arguments: dict[str, Any], address: LineAddress | None
    ) -> ProxyRefusal | None:
        if tool is None or tool.is_denied:
            return "not_allowed"
        protected = self._protected(address.log) if address else self._protected()
        if protected.are_named(arguments) or (not tool.passes and protected.are_enclosed(tool.name, arguments)):
            return "protected"
        try:
            await tool.server.withdraw_changed(may_be_recent=tool.passes)
        except _SERVER_ERRORS as error:
            raise InionError(f"The server {tool.server.name} has stopped or does not answer.") from error
        if tool.definition is None:
            return "withdrawn"
        return "bad_arguments" if not tool.passes and _has_unknown_argument(tool.definition, arguments) else None

    async def _act_on(
        self, verdict: LineVerdict, tool: OfferedTool | None, arguments: FrozenArguments, connection: Connection
    ) -> types.CallToolResult:
        """The one place where a held call runs: once, after the gate has logged its yes."""
        outcome = ToolOutcome(of=verdict.record, status="not_run", output="The call was cancelled.")
        own_record = self._log.append(verdict.entry) if self._log else 0
        if verdict.entry.decision != "routed" or tool is None:
            return _refused(str(verdict.entry.reason))
        try:
            if not verdict.may_run:
                raise InionError(f"The wearer said yes. {NOT_RUN}")
            # The definition may have changed while the wearer was reading.
            if refusal := await self._refusal(tool, arguments.thawed(), self._find_line()):
                raise InionError(f"The wearer said yes, but {REASONS[refusal]}.")
            await anyio.lowlevel.checkpoint()
            outcome = ToolOutcome(of=verdict.record, status="interrupted", output="It may have run.")
            result, status = await _run(tool, arguments)
            said = " ".join(part.text for part in result.content if isinstance(part, types.TextContent))
            outcome = ToolOutcome(of=verdict.record, status=status, output=said[:MOST_OUTPUT_BYTES])
            return result
        except InionError as error:
            outcome = ToolOutcome(of=verdict.record, status="not_run", output=str(error))
            raise
        finally:
            # The assistant must get the result of a call that ran, even if the gate or the disk has failed since.
            with suppress(OSError):
                connection.send_bytes(outcome.model_dump_json().encode())
            if self._log:
                with suppress(InionError):
                    self._log.append(LogEntry(outcome=outcome.model_copy(update={"of": own_record})))


async def _await_verdict(connection: Connection, asked: LineCall, progress: Progress) -> LineVerdict:
    connection.send_bytes(asked.model_dump_json().encode())
    for waits in count(1):
        with anyio.move_on_after(_PROGRESS_EVERY_S):
            await anyio.wait_readable(connection.fileno())
            break
        await progress(waits * _PROGRESS_EVERY_S)
    return LineVerdict.model_validate_json(connection.recv_bytes(MOST_MESSAGE_BYTES))


async def _run(
    tool: OfferedTool, arguments: FrozenArguments
) -> tuple[types.CallToolResult, Literal["succeeded", "failed", "interrupted"]]:
    try:
        result = await tool.server.call(tool.name, arguments.thawed())
    except _SERVER_ERRORS as error:
        told = f"The server {tool.server.name} gave no result ({error}). The call may have run, and is not sent again."
        return _told(told), "interrupted"
    return result, "failed" if result.is_error else "succeeded"


@asynccontextmanager
async def running_servers(allowed: AllowList) -> AsyncIterator[list[ToolServer]]:
    """The allow-list's servers, all started at once. Each has its tools by then, or its `failure`."""
    folder = allowed.path.parent if allowed.path else Path.cwd()
    servers = [ToolServer(name, listed, folder) for name, listed in allowed.servers.items()]
    async with anyio.create_task_group() as running:
        async with anyio.create_task_group() as starting:
            for server in servers:
                starting.start_soon(running.start, server.keep_running)
        try:
            yield servers
        finally:
            running.cancel_scope.cancel()


class _ClientInput(anyio.AsyncFile[str]):
    """Standard input, read so that a signal can end the program while the client still holds the pipe open."""

    def __init__(self) -> None:
        # Python would wait at its exit for a thread that is reading sys.stdin itself.
        super().__init__(open(os.dup(sys.stdin.fileno()), encoding="utf-8", errors="replace"))  # noqa: SIM115

    async def readline(self) -> str:
        return await anyio.to_thread.run_sync(self.wrapped.readline, abandon_on_cancel=True)


def serve_assistant(
    allowed: AllowList, find_line: Callable[[], LineAddress | None], run_tools: bool, log: Log | None
) -> None:
    """Serve one client on standard input and output, until it hangs up."""

    async def serve() -> InionError | None:
        async with running_servers(allowed) as servers:
            try:
                proxy = AssistantProxy(allowed, offered_tools(servers), find_line, run_tools, log)
            except InionError as error:  # Raised from here, it would be wrapped in a group.
                return error
            server = Server(
                "inion-gate",
                version=__version__,
                instructions=_INSTRUCTIONS,
                on_list_tools=proxy.list_tools,
                on_call_tool=proxy.call_tool,
            )
            async with stdio_server(_ClientInput()) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())

    if error := anyio.run(serve):
        raise error
