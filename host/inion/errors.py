"""The one kind of error that a user is meant to read."""


class InionError(Exception):
    """Says what is wrong, where, and what to do. `reason` is a stable word for programs to act on.

    Parameters
    ----------
    message
        The sentences for the user.
    reason
        Such as "exists", "too_short" or "needs_rate".

    Examples
    --------
    >>> try:
    ...     inion.read("absent.edf")
    ... except inion.InionError as error:
    ...     print(error.reason)
    cannot_read
    """

    def __init__(self, message: str, reason: str = "bad_input") -> None:
        super().__init__(message)
        self.reason = reason
