"""Earlier releases, taken from the git history."""

import io
import subprocess
import tarfile
from pathlib import Path

import pytest

FIRST, SECOND = "8f05c1e", "d00ead4"


def released(folder, *paths, release=FIRST):
    """Unpack these of its paths into `folder`."""
    command = ["git", "-C", Path(__file__).parent.parent.parent, "archive", release, *paths]
    try:
        archive = subprocess.run(command, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs the git history")
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        for member in files:
            if member.isfile():
                (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                (folder / member.name).write_bytes(files.extractfile(member).read())
    return folder
