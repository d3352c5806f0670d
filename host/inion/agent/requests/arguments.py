"""A command other than `analyze`, from its parts. A further request changes some of the last one's parts."""

from collections.abc import Mapping, Sequence

from inion.agent.requests.form import Form
from inion.agent.requests.proposal import Parts, ProposedCommand
from inion.analysis.command_line import shell_line

# What may stand between "to" and a name.
CALLED = r"(?:(?:the|a|an|my|our|new|existing|file|folder|directory|data ?set|set|called|named|is) )*"
_PLACEHOLDERS = {"FILE", "FOLDER", "NAME", "PORT"}


def earlier_parts(last: ProposedCommand | None) -> Parts:
    """Leave to overwrite is for one command, and the next may write another file."""
    return {name: value for name, value in (last.parts if last else {}).items() if name != "--overwrite"}


def command_of(
    form: Form, verb: str, places: Sequence[str], parts: Mapping[str, str | bool], stated_count: int, obstacle: str = ""
) -> ProposedCommand:
    """`places` are the arguments that have no flag. A part that is False, or has no dashes, gives no flag."""
    arguments = [verb, *places]
    for flag, value in parts.items():
        if flag.startswith("--") and value:
            arguments += [flag] if value is True else [flag, value]
    return ProposedCommand(
        command=shell_line(["inion", *arguments]),
        unused=form.unused,
        notes=list(form.refused.values()),
        obstacle=obstacle,
        stated_count=stated_count,
        has_placeholder=any(part in _PLACEHOLDERS for each in arguments for part in each.split(":")),
        arguments=arguments,
        parts=dict(parts),
        has_refusal=bool(form.refused),
        names_files=bool(form.picked or form.typed_files),
    )
