"""The operator's allow-list: programs with fixed arguments, Python functions, and the tools of MCP servers."""

import inspect
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from inion.errors import InionError
from inion.formats.text.decoding import parse_toml, read_text
from inion.home import home
from inion.routing import sound
from inion.routing.calls import ProtectedPaths

VERSION = 2
MOST_CHOICES = 20
# What the protocol allows in the name of a server's tool.
SERVER_TOOL_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")
MOST_OUTPUT_BYTES = 2000
_SHELLS = {"sh", "bash", "dash", "zsh", "fish", "ksh", "csh", "tcsh", "cmd", "powershell", "pwsh"}
# Windows hands these to cmd.exe, whatever the caller asks.
_BATCH_SUFFIXES = {".bat", ".cmd"}
_BACKSLASH_HINT = " A path with backslashes goes in single quotes."
# It catches an honest mistake. What a program really does cannot be known from here.
_NEVER = re.compile(
    r"(?<![a-z])(wheelchair|prosthe|exoskeleton|insulin|infusion|ventilator|pacemaker|defibrillat|stimulator|surgical"
    r"|medication|medical|nurse(?!ry)|ambulance|brake|throttle|drone|weapon)",
    re.IGNORECASE,
)


class ToolError(InionError):
    """`exit_code` is None if the program did not exit by itself."""

    def __init__(self, message: str, *, exit_code: int | None = None, timed_out: bool = False) -> None:
        super().__init__(message, "tool_failed")
        self.exit_code, self.timed_out = exit_code, timed_out


@dataclass(frozen=True)
class Tool:
    """`description` completes "Shall I ...?". A server's tool has no `run`, because whoever called it runs it."""

    description: str
    run: Callable[..., object] | None = None
    command_line: tuple[str, ...] = ()
    # A harmless tool runs even when no real wearer has confirmed it.
    is_harmless: bool = False

    def takes(self, arguments: Mapping[str, Any]) -> bool:
        try:
            if self.run:
                inspect.signature(self.run).bind(**arguments)
        except TypeError:
            return False
        except ValueError:  # Some compiled functions do not say what they take.
            pass
        return True

    @property
    def needs_call(self) -> bool:
        """Whether it can run only with arguments that an assistant gives."""
        return self.run is None or not self.takes({})


def _chime() -> str:
    for pitch_hz in (523.3, 659.3):
        sound.play(pitch_hz)
    return "Chimed."


BUILT_IN = {
    "note": Tool("print a note with the time", lambda: f"Noted at {time.strftime('%H:%M:%S')}.", is_harmless=True),
    "chime": Tool("play two tones", _chime, is_harmless=True),
}
_Name = Annotated[str, Field(pattern=r"^[\w-]{1,40}$")]
_CommandLine = Annotated[list[Annotated[str, Field(pattern=r"^[^\x00]*$")]], Field(min_length=1)]


class _ListedProgram(BaseModel):
    model_config = ConfigDict(extra="forbid")

    description: Annotated[str, Field(min_length=1, max_length=120, pattern=r"^\P{C}*$")]
    run: _CommandLine
    timeout_s: Annotated[float, Field(gt=0, le=60)] = 5.0


class ListedServer(BaseModel):
    """One [servers.NAME] of the file. A tool that is in neither list needs the wearer's yes."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    run: _CommandLine
    passed: Annotated[list[str], Field(alias="pass")] = []
    deny: list[str] = []
    env: dict[str, str] = {}
    timeout_s: Annotated[float, Field(gt=0, le=3600)] = 300.0


class _ToolsFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: int = VERSION
    tools: dict[_Name, _ListedProgram] = {}
    servers: dict[_Name, ListedServer] = {}
    choices: Annotated[list[str], Field(max_length=MOST_CHOICES)] = []


@dataclass(frozen=True)
class AllowList:
    """A server's tool is the action SERVER.TOOL. `choices` are the actions on the wearer's menu."""

    tools: Mapping[str, Tool]
    servers: Mapping[str, ListedServer] = field(default_factory=dict)
    choices: tuple[str, ...] = ()
    path: Path | None = None

    def find(self, action: str | None) -> Tool | None:
        server, _, name = (action or "").partition(".")
        if server in self.servers and SERVER_TOOL_NAME.fullmatch(name):
            return None if name in self.servers[server].deny else Tool("run this tool")
        return self.tools.get(action or "")

    def require(self, action: str) -> None:
        if self.find(action) is None:
            listed = ", ".join([*self.tools, *(f"{server}.TOOL" for server in self.servers)])
            raise InionError(f"{action!r} is not on the allow-list, which has: {listed}.")

    def protected(self, logs: Sequence[Path]) -> ProtectedPaths:
        """What no call may name. A relative path may start where a tool runs, or in a folder that a server is given."""
        start = self.path.parent if self.path else Path.cwd()
        given = [start / argument for server in self.servers.values() for argument in server.run[1:]]
        files = [*logs, self.path] if self.path else logs
        return ProtectedPaths(files, home(), [start, *filter(os.path.isdir, given)])


ToolSource = AllowList | Mapping[str, Callable[..., object]] | str | os.PathLike[str] | None


def load_tools(source: ToolSource) -> AllowList:
    """The tools of a file, or functions by name, and no others. With neither, the built-in ones."""
    if isinstance(source, AllowList):
        return source
    if source is None:
        return AllowList(BUILT_IN, choices=tuple(BUILT_IN))
    if isinstance(source, Mapping):
        tools = {name: _function(name, function) for name, function in source.items()}
        return AllowList(tools, choices=tuple(tools) if len(tools) <= MOST_CHOICES else ())
    path = Path(source).absolute()
    listed = _read_file(path)
    tools = {name: _program(name, program, path) for name, program in listed.tools.items()}
    servers = {name: _server(name, server, path) for name, server in listed.servers.items()}
    choices = listed.choices or (tools if len(tools) <= MOST_CHOICES else ())
    allowed = AllowList(tools, servers, tuple(dict.fromkeys(choices)), path)
    for action in allowed.choices:
        allowed.require(action)
    return allowed


def _read_file(path: Path) -> _ToolsFile:
    text = read_text(path)
    try:
        table = parse_toml(text)
        if isinstance(version := table.get("version"), int) and version > VERSION:
            raise InionError(f"{path} is an allow-list of version {version}. Update Inion.", "newer_version")
        listed = _ToolsFile.model_validate(table)
    except ValidationError as error:
        first = error.errors()[0]
        fault = "it has a character that is not allowed there" if "pattern" in first["type"] else first["msg"]
        raise InionError(
            f"{path}: {'.'.join(map(str, first['loc']))}: {fault}. Each [tools.NAME] and [servers.NAME] needs "
            '`run` as a list such as ["program", "argument"]. A tool also needs a `description`, and a server may have '
            "`pass` and `deny`."
        ) from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = _BACKSLASH_HINT if "\\" in text else ""
        raise InionError(f"{path} cannot be read as an allow-list in TOML: {error}.{hint}") from error
    if not (listed.tools or listed.servers):
        raise InionError(f"{path} lists nothing. Give it a [tools.NAME] or a [servers.NAME].")
    return listed


def refuse_unsafe(name: str, words: str = "") -> None:
    """Raise an error if a tool's name, or these other words about it, sound medical or safety-critical."""
    if found := _NEVER.search(f"{name} {words}"):
        raise InionError(
            f"{name} looks like medical or safety-critical control ({found[0]!r}), which the gate refuses.",
            "unsafe_tool",
        )


def _function(name: str, function: Callable[..., object]) -> Tool:
    if not (isinstance(name, str) and re.fullmatch(r"[\w-]{1,40}", name) and callable(function)):
        raise InionError(f"`tools` needs a function under a name of letters, digits, _ or -, and {name!r} is not one.")
    if inspect.iscoroutinefunction(function):
        raise InionError(f"{name} is an async function, which the gate cannot await. Wrap it in a plain one.")
    refuse_unsafe(name)
    return Tool(f"run {name}", function)


def _found_program(name: str, command_line: list[str], path: Path) -> tuple[str, ...]:
    """The command line with its program's whole path. It is found once, so that what is logged is what runs."""
    given = command_line[0]
    program = shutil.which(given if Path(given).name == given else path.parent / given)
    if program is None:
        hint = ""
        if not given.isprintable():
            hint = _BACKSLASH_HINT
        elif " " in given:
            hint = " Each argument is an item of its own."
        raise InionError(f"{path}: {name} runs {given!r}, which was not found or cannot be run.{hint}")
    return (str(Path(program).absolute()), *command_line[1:])


def _program(name: str, listed: _ListedProgram, path: Path) -> Tool:
    refuse_unsafe(name, f"{listed.description} {Path(listed.run[0]).name}")
    arguments = _found_program(name, listed.run, path)
    program = Path(arguments[0])
    if program.stem.lower() in _SHELLS or program.suffix.lower() in _BATCH_SUFFIXES:
        raise InionError(f"{path}: {name} runs a shell. Name the program itself, and list its arguments.")
    return Tool(listed.description, lambda: _execute(arguments, path.parent, listed.timeout_s), arguments)


def _server(name: str, listed: ListedServer, path: Path) -> ListedServer:
    refuse_unsafe(name)
    if both := [tool for tool in listed.passed if tool in listed.deny]:
        raise InionError(f"{path}: {name} has {both[0]!r} in both `pass` and `deny`. Keep it in one.")
    return listed.model_copy(update={"run": list(_found_program(name, listed.run, path))})


def _execute(arguments: tuple[str, ...], folder: Path, timeout_s: float) -> str:
    try:
        # A pipe would keep us waiting for any child that the tool leaves behind.
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(
                arguments, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
            try:
                exit_code = process.wait(timeout_s)
            except BaseException:
                _end_with_children(process)
                raise
            output.seek(0)
            said = output.read(MOST_OUTPUT_BYTES).decode(errors="replace").strip()
    except subprocess.TimeoutExpired as error:
        raise ToolError(f"The tool was stopped after {timeout_s:g} s.", timed_out=True) from error
    except OSError as error:
        raise ToolError(f"The tool could not be started: {error.strerror}.") from error
    if exit_code:
        raise ToolError(f"The tool exited with {exit_code}. {said}".strip(), exit_code=exit_code)
    return said


def _end_with_children(process: subprocess.Popen[bytes]) -> None:
    """The tool leads a process group of its own. A child that has left the group, as a daemon does, is out of reach."""
    with suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True, check=False)
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
