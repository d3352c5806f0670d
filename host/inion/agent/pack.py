"""The context pack: what Inion can and cannot do, read from its data files and identified by their hash."""

import hashlib
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, get_args

from inion.workflows import PACKAGES

Decision = Literal["supported", "conditional", "not_implemented", "unsupported"]
Boundary = Literal["physical", "implementation", "result", "scientific"]
# From the most permissive to the strictest.
DECISIONS: tuple[Decision, ...] = get_args(Decision)
FEASIBLE = DECISIONS[:2]
# The entry whose cases are the questions of all the manual's sections.
MANUAL = "manual"
FOLDER = Path(str(files("inion") / "context_pack"))


@dataclass(frozen=True, eq=False)
class PackEntry:
    """One thing that people ask of EEG. The pack's README describes each field."""

    id: str
    decision: Decision
    # Its own answer or, where the manual has the answer, what to look for there.
    say: str = ""
    topic: str = ""
    manual: Sequence[str] = ()
    examples: Sequence[str] = ()
    boundary: Boundary | None = None
    facts: Sequence[str] = ()
    figures: Sequence[str] = ()
    workflow: str | None = None
    command: str = ""
    offer: str = ""
    instead: str = "demo"
    lacks_site: bool = False
    called: str = ""
    hints: str = ""

    @property
    def is_a_misuse(self) -> bool:
        """Whether it is refused for its purpose, and not for want of a sensor or of code."""
        return self.decision == "unsupported" and (self.boundary == "scientific" or self in load_pack().floor)

    @property
    def summary(self) -> str:
        """The entry in one line."""
        return self.topic or self.say.partition(". ")[0].removesuffix(".")


@dataclass(frozen=True, eq=False)
class ContextPack:
    """The pack's files, as data. `results` has each workflow's [result] table."""

    hash: str
    about: dict[str, Any]
    entries: dict[str, PackEntry]
    facts: dict[str, str]
    hazards: dict[str, Any]
    shared_fields: dict[str, str]
    results: dict[str, dict[str, Any]]
    # Questions that a section of the manual answers, by its page's name and its anchor.
    section_questions: dict[str, list[str]]

    @property
    def floor(self) -> list[PackEntry]:
        """The entries that a language model cannot overrule."""
        return [self.entries[name] for names in self.about["floor"].values() for name in names]

    @cached_property
    def fillers(self) -> frozenset[str]:
        """The words that change no plan and no query."""
        return frozenset(self.about["words"]["fillers"].split())

    def nearest_working(self, entry: PackEntry) -> PackEntry:
        """The entry whose command is offered for this one."""
        return entry if entry.command else self.nearest_working(self.entries[entry.instead])


def word_list(terms: str) -> str:
    """A pattern for a list of the pack's: whole words between commas, in which `*` stands for any ending."""
    choices = "|".join(re.split(r",\s+", terms.strip())).replace("*", r"\w*")
    return rf"\b(?:{choices})(?!\w)"


def load_pack() -> ContextPack:
    """The installed pack, with the entry of each workflow that is registered now."""
    return _load_pack(FOLDER, tuple(PACKAGES.values()))


@cache
def _load_pack(folder: Path, _packages: tuple[str, ...]) -> ContextPack:
    return read_pack(folder)


def read_cases(text: str) -> dict[str, list[str]]:
    """A file of cases has an entry's id in brackets, and then one question a line."""
    cases: dict[str, list[str]] = {}
    for block in filter(None, text.split("\n\n")):
        heading, *questions = block.strip().splitlines()
        cases.setdefault(heading.strip("[]"), []).extend(questions)
    return cases


def _entry(name: str, table: dict[str, Any], cases: dict[str, list[str]]) -> PackEntry:
    fields = {key: value for key, value in table.items() if key in PackEntry.__dataclass_fields__}
    fields["examples"] = [*filter(None, table.get("examples", "").splitlines()), *cases.get(name, ())]
    return PackEntry(name, **fields)


def read_pack(folder: Path) -> ContextPack:
    """The pack in `folder`. Its hash covers every text file but the README, and the workflows' entries."""
    paths = sorted(path for kind in ("toml", "txt") for path in folder.rglob(f"*.{kind}"))
    # Read as text, so that a checkout with Windows line ends has the same hash.
    texts = {path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8") for path in paths}
    for workflow, package in PACKAGES.items():
        texts[f"workflows/{workflow}.toml"] = (files(package) / "entry.toml").read_text(encoding="utf-8")
    tables = {name: tomllib.loads(text) for name, text in texts.items() if name.endswith(".toml")}
    cases = read_cases("\n".join(text for name, text in texts.items() if name.startswith("cases/")))

    section_questions = {name: questions for name, questions in cases.items() if "#" in name}
    cases[MANUAL] = [question for questions in section_questions.values() for question in questions]

    entries, results = {}, {}
    for name, table in tables.items():
        if name.startswith("capabilities/"):
            defaults = table.pop("defaults", {})
            entries |= {key: _entry(key, defaults | fields, cases) for key, fields in table.items()}
    for workflow in PACKAGES:
        table, command = tables[f"workflows/{workflow}.toml"], f"inion analyze FILE --workflow {workflow} --out DIR"
        defaults = {"decision": "supported", "workflow": workflow, "command": command}
        entries[workflow] = _entry(workflow, defaults | table["entry"], cases)
        results[workflow] = {"figures": [], "facts": [], "shared": {}} | table.get("result", {})
    return ContextPack(
        hash=hashlib.sha256("".join(f"{name}\0{text}\0" for name, text in texts.items()).encode()).hexdigest(),
        about=tables["pack.toml"],
        entries=entries,
        facts=tables["facts.toml"],
        hazards=tables["hazards.toml"],
        shared_fields=tables["result_fields.toml"]["shared"],
        results=results,
        section_questions=section_questions,
    )
