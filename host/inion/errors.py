"""The one kind of error that a user is meant to read."""


class InionError(Exception):
    """Says what is wrong, where, and what to do. `reason` is a stable word for programs to act on."""

    def __init__(self, message: str, reason: str = "bad_input") -> None:
        super().__init__(message)
        self.reason = reason
