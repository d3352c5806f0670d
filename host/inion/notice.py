"""A warning as data. Programs act on its code and channels, and nothing parses its sentences."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Notice:
    """Something that the user should know about a recording or a result.

    `finding` is whole sentences. `cause` and `remedy` are clauses, with no capital or full stop, or None if unknown.
    A notice keeps a result from being graded good, unless `in_doubt` is false: then it only says what was done about
    something, or what was found.
    """

    code: str
    finding: str
    channels: tuple[str, ...] = ()
    cause: str | None = None
    remedy: str | None = None
    in_doubt: bool = True

    def __str__(self) -> str:
        cause = f" Likely cause: {self.cause}." if self.cause else ""
        remedy = f" Remedy: {self.remedy}." if self.remedy else ""
        return f"{self.finding}{cause}{remedy}"
