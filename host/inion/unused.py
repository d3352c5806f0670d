"""The account of what was given and not used. Readers, options, workflows and studies all add to it."""

from dataclasses import dataclass
from typing import Literal

UnusedKind = Literal["file", "stream", "channel", "column", "row", "marker", "option"]


@dataclass(frozen=True)
class Unused:
    """Things of one kind that were left out for one reason.

    `why` is a clause, with no capital or full stop. `in_doubt` says that using them might have changed a result.
    """

    kind: UnusedKind
    names: tuple[str, ...]
    why: str
    in_doubt: bool = False

    def __str__(self) -> str:
        most_shown = 12
        listed = ", ".join(self.names[:most_shown])
        if len(self.names) > most_shown:
            listed += f" and {len(self.names) - most_shown} more"
        noun = self.kind if len(self.names) == 1 else f"{self.kind}s"
        return f"Not used: the {noun} {listed}, because {self.why}."
