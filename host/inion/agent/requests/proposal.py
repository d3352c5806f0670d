"""What a request comes to: a command, and the parts of the request that are not in it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from inion.agent.summary import SITE
from inion.agent.words import LEAVE_OUT

if TYPE_CHECKING:
    from inion.analysis.plan import Plan

# The values of a command, by their flags. A switch is True or False.
Parts = dict[str, str | bool]
# An unused part with one of these was probably meant to change a number.
_WEIGHTY = re.compile(rf"(?i)\d|\b(?:{SITE}|{LEAVE_OUT}|no|never|first|last|half|baseline|reference|filter\w*)\b")


@dataclass(frozen=True)
class ProposedCommand:
    """An analysis has a `plan`. Any other command has the `arguments` of `inion`, and the `parts` that gave them."""

    command: str
    unused: Sequence[str] = ()
    # Why a part was not used, and what was chosen that the request did not say.
    notes: Sequence[str] = ()
    # Why it cannot be run as it stands.
    obstacle: str = ""
    # How many things the request stated, a named workflow being one, and whether it left a word in capitals to fill.
    stated_count: int = 0
    has_placeholder: bool = False
    plan: Plan | None = None
    # The options that the request stated, the latest first, and the command that it changed.
    newest: Sequence[str] = ()
    before: ProposedCommand | None = None
    out: Path | None = None
    is_out_named: bool = False
    overwrite: bool = False
    jobs: int | None = None
    arguments: Sequence[str] = ()
    parts: Mapping[str, str | bool] = field(default_factory=dict)
    # Whether a part was understood and had to be refused.
    has_refusal: bool = False
    names_files: bool = False
    # Whether no word of the request, and no earlier plan, pointed to its workflow.
    is_guessed: bool = False

    @property
    def verb(self) -> str:
        return self.arguments[0] if self.arguments else "analyze"

    @property
    def has_values(self) -> bool:
        """Whether the command has anything of the user's own, beyond a workflow."""
        return bool(self.arguments or self.names_files or (self.plan and self.plan.keywords()))

    @property
    def may_mislead(self) -> bool:
        """Whether to run it unasked could give a result that the user takes for another."""
        return self.has_refusal or any(_WEIGHTY.search(part) for part in self.unused)
