"""The MCP servers behind the gate, and the tools that each had when it was started."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import TaskStatus
from mcp import Client, StdioServerParameters, types

from inion.errors import InionError
from inion.routing.calls import printable
from inion.routing.tools import SERVER_TOOL_NAME, ListedServer, refuse_unsafe

# A server may have to be downloaded first.
_START_S = 120.0
_LIST_S = 30.0
_MOST_PAGES = 100
# A tool that passes freely is checked against a list that is at most this old, unless the server announces a change.
_FRESH_S = 1.0


class ToolServer:
    """One server's process. `tools` holds the definitions that it first gave, less those that have since changed."""

    def __init__(self, name: str, listed: ListedServer, folder: Path) -> None:
        self.name, self.listed, self._folder = name, listed, folder
        self.tools: dict[str, types.Tool] = {}
        self.failure: str | None = None
        self._client: Client | None = None
        self._listed_s = -_FRESH_S

    async def keep_running(self, task_status: TaskStatus[None]) -> None:
        """Start the server, and keep it until this task is cancelled. If it does not start, `failure` says why."""
        program, *arguments = self.listed.run
        parameters = StdioServerParameters(command=program, args=arguments, env=self.listed.env, cwd=self._folder)
        # "legacy" is MCP's `initialize` handshake. Only after that does a server announce changes to its tools unasked.
        # After the newer one, a changed tool that passes freely would go on passing for up to _FRESH_S.
        client = Client(
            parameters,
            mode="legacy",
            cache=None,
            validate_tool_results=False,
            read_timeout_seconds=_START_S,
            message_handler=self._hear,
        )
        try:
            async with client:
                self._client = client
                self.tools = await self._definitions()
                task_status.started()
                await anyio.sleep_forever()
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            self.failure = printable(str(error) or type(error).__name__)
            if not self.tools:
                task_status.started()

    async def _hear(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._listed_s = -_FRESH_S

    async def _definitions(self) -> dict[str, types.Tool]:
        assert self._client
        tools, cursor = {}, None
        self._listed_s = time.monotonic()
        for _ in range(_MOST_PAGES):
            page = await self._client.list_tools(cursor=cursor)
            tools |= {tool.name: tool for tool in page.tools}
            if not (cursor := page.next_cursor):
                break
        return tools

    async def withdraw_changed(self, *, may_be_recent: bool = False) -> None:
        """Ask for the definitions again. A tool that differs in any way stays withdrawn, even if it changes back."""
        if may_be_recent and time.monotonic() - self._listed_s < _FRESH_S:
            return
        with anyio.fail_after(_LIST_S):
            now = await self._definitions()
        self.tools = {name: tool for name, tool in self.tools.items() if now.get(name) == tool}

    async def call(self, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        """Send the call once. The client's own `call_tool` would send it again on some replies."""
        assert self._client
        return await self._client.session.call_tool(name, arguments, read_timeout_seconds=self.listed.timeout_s)


@dataclass(frozen=True)
class OfferedTool:
    server: ToolServer
    name: str

    @property
    def action(self) -> str:
        """What the gate, the wearer and the log call it."""
        return f"{self.server.name}.{self.name}"

    @property
    def is_denied(self) -> bool:
        return self.name in self.server.listed.deny

    @property
    def passes(self) -> bool:
        return self.name in self.server.listed.passed

    @property
    def definition(self) -> types.Tool | None:
        """None once it has been withdrawn."""
        return self.server.tools.get(self.name)


def offered_tools(servers: Sequence[ToolServer]) -> dict[str, OfferedTool]:
    """Every tool under its own name, or as SERVER_TOOL if two servers have that name. Raises if a list is wrong."""
    counts = Counter(name for server in servers for name in server.tools)
    offered: dict[str, OfferedTool] = {}
    for server in servers:
        if server.failure:
            raise InionError(f"The server {server.name} did not start: {server.failure}.", "server_failed")
        for name in (*server.listed.passed, *server.listed.deny):
            if name not in server.tools:
                has = printable(", ".join(server.tools))
                raise InionError(f"The allow-list names {name!r}, which {server.name} does not have. It has: {has}.")
        for name in server.tools:
            tool, shown = OfferedTool(server, name), name if counts[name] == 1 else f"{server.name}_{name}"
            if not tool.is_denied:
                _check_name(tool, is_taken=shown in offered)
            offered.setdefault(shown, tool)
    return offered


def _check_name(tool: OfferedTool, *, is_taken: bool) -> None:
    remedy = f"List it under `deny` for {tool.server.name}."
    if is_taken or not SERVER_TOOL_NAME.fullmatch(tool.name):
        raise InionError(f"The tool {tool.name!a} has a name that could be mistaken for another. {remedy}")
    try:
        refuse_unsafe(tool.name)
    except InionError as error:
        raise InionError(f"{error} {remedy}", error.reason) from error
