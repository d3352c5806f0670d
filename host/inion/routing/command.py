"""What goes into the state machine, and what comes out of it."""

from collections.abc import Mapping
from dataclasses import dataclass

from inion.measures.codes import Frames
from inion.routing.calls import FrozenArguments
from inion.routing.challenges.challenge import ChallengeKind
from inion.routing.record import Confirmation, Context, LogEntry, Proposer, WindowReading
from inion.routing.windows import Window

# A moment to find the text, and then about 250 words a minute.
_READING_S = 1.5
_CHARACTERS_PER_S = 25


@dataclass(frozen=True, eq=False)
class ToolCommand:
    """A proposal. One with `choices` and no action asks the wearer to choose an action from those."""

    action: str | None
    origin: Proposer
    # The samples that a decoder read, and what it made of them.
    window: Window | None = None
    readings: tuple[WindowReading, ...] = ()
    context: Context | None = None
    arguments: FrozenArguments | None = None
    # A key of REASONS, if whoever received the proposal has already found a reason to refuse it.
    refusal: str | None = None
    choices: tuple[str, ...] = ()
    # The menu from which the wearer chose this action.
    choice: Confirmation | None = None

    @property
    def identity(self) -> tuple[str | None, str]:
        """The same for two proposals that would do the same."""
        return self.action, self.arguments.canonical if self.arguments else "{}"


@dataclass(frozen=True)
class WearerQuestion:
    """Show this to the wearer. `lead` is the gate's own wording, and `quoted` is the assistant's."""

    nonce: str
    kind: ChallengeKind
    action: str | None
    description: str
    lead: str
    quoted: tuple[str, ...]
    # The label of each patch: yes and no, or the actions of a menu.
    answers: tuple[str, ...]

    @property
    def reading_s(self) -> float:
        return _READING_S + sum(map(len, (self.lead, *self.quoted, *self.answers))) / _CHARACTERS_PER_S


@dataclass(frozen=True, eq=False)
class StartFlashing:
    """Flash each answer's patch with its code, and report when each frame appeared."""

    nonce: str
    codes: Mapping[str, Frames]


@dataclass(frozen=True)
class SoundCue:
    """Sound the high tone, or the low one."""

    is_high: bool


@dataclass(frozen=True)
class CloseQuestion:
    """Take the question and its challenge away. `reason` is a key of REASONS, or "chosen" after a menu."""

    reason: str


@dataclass(frozen=True)
class Ruling:
    """Log this decision, and run its tool if it is routed."""

    command: ToolCommand
    entry: LogEntry


MachineEvent = WearerQuestion | StartFlashing | SoundCue | CloseQuestion | Ruling
