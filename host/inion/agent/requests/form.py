"""The form that a request fills in. Each reader of this folder takes some words, and enters what they mean."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from inion.agent.requests.holdings import HeldContents, Holdings
from inion.agent.words import Words
from inion.study.people import StudyRecording


class Choice(NamedTuple):
    """A keyword of `inion.analyze`, its value or one of several, and the words that asked for it."""

    name: str
    value: Any
    words: str


@dataclass
class Form:
    words: Words
    holdings: Holdings
    # The recordings that the request picked. None leaves them as they were.
    picked: list[StudyRecording] | None = None
    # Files that it named, where there is no folder to find them in.
    typed_files: list[str] = field(default_factory=list)
    # Each file that was named, with where its name starts and ends among the words.
    mentions: list[tuple[str, int, int]] = field(default_factory=list)
    # Whether it named recordings that are not there. No others are then taken in their place.
    lacks_files: bool = False
    names_files: bool = False
    contents: HeldContents = field(default_factory=HeldContents)
    # The keywords of the plan that this request changes, if it changes one.
    earlier: dict[str, Any] = field(default_factory=dict)
    # The words that took one of those back.
    retractions: list[str] = field(default_factory=list)
    workflow: str = ""
    # The workflow whose subject the request speaks of, without naming it.
    hinted: str = ""
    choices: list[Choice] = field(default_factory=list)
    # Words that were understood and cannot be followed, each with the reason.
    refused: dict[str, str] = field(default_factory=dict)

    # Quantities that were asked for, and that no workflow gives.
    unanswered: list[str] = field(default_factory=list)

    @property
    def unused(self) -> list[str]:
        """Every part of the request that is not in its plan."""
        return [*self.refused, *self.unanswered, *self.words.unused()]

    def choose(self, name: str, value: Any, words: str) -> None:
        self.choices.append(Choice(name, value, words.strip()))

    def refuse(self, words: str, why: str) -> None:
        self.refused[words.strip()] = why

    def values(self, name: str) -> list[Any]:
        return [choice.value for choice in self.choices if choice.name == name]

    @property
    def recordings(self) -> list[StudyRecording]:
        return self.holdings.recordings if self.picked is None else self.picked
