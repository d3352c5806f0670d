"""How a module adds to the live view: routes, and a script for each of the two windows.

It gets the stream's blocks by adding to `LiveSession.block_sinks`, and sends events to its scripts through
`LiveSession.page_hub`.
"""

from dataclasses import dataclass

from fastapi import APIRouter


@dataclass(frozen=True)
class Extension:
    """Its routes need the token. A script is a module under page/, whose default export is called with its page."""

    router: APIRouter
    operator_script: str | None = None
    participant_script: str | None = None
    # If it can flash, the operator is asked to confirm the warning about photosensitive epilepsy.
    flashes: bool = False
