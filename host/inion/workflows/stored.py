"""Reading a results.json back, as the result of whichever workflow wrote it."""

import json
import os
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from inion.errors import InionError
from inion.results.model import SCHEMA_VERSION, Result, UnmeasuredResult
from inion.workflows import PACKAGES
from inion.workflows.workflow import find_workflow


def load_result(folder: str | os.PathLike[str]) -> Result:
    """The result in a folder that `inion analyze` wrote, or in a results.json itself."""
    path = Path(folder) if Path(folder).is_file() else Path(folder) / "results.json"
    try:
        content = json.loads(path.read_bytes())
        if content["schema_version"] > SCHEMA_VERSION or content["workflow"] not in PACKAGES:
            raise InionError(f"{path} is from a newer Inion, with a schema or a workflow that this one lacks. Upgrade.")
        kind = UnmeasuredResult if "why_not_measured" in content else find_workflow(content["workflow"]).result
        return kind.model_validate(_with_notices(content))
    except OSError as error:
        raise InionError(f"{path}: {error.strerror}. Name a folder that `inion analyze` wrote.") from error
    except (ValidationError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InionError(f"{path} is not a result of `inion analyze`, or is damaged.") from error


def _with_notices(content: dict[str, Any]) -> dict[str, Any]:
    """A stored result may have its warnings as sentences alone. Each then becomes a notice with the code `warning`."""
    if "notices" in content:
        return content
    of_signal, own = (
        [{"code": "warning", "finding": text} for text in section["warnings"]]
        for section in (content["quality"], content)
    )
    return content | {"notices": of_signal + own, "quality": content["quality"] | {"notices": of_signal}}
