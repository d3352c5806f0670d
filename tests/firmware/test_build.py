import subprocess
import sys

import mpy_cross
import pytest
from filelock import FileLock

from inion.link.firmware import FIRMWARE

STUBS = "micropython-esp32-stubs==1.29.0.post1"


def test_every_file_compiles_for_the_esp32_s3(tmp_path):
    sources = sorted(FIRMWARE.rglob("*.py"))
    assert len(sources) > 10
    for source in sources:
        assert mpy_cross.run("-march=xtensawin", "-o", str(tmp_path / "out.mpy"), str(source)).wait() == 0, source


@pytest.fixture
def stubs(pytestconfig):
    """They replace the standard library's, so they cannot go in the project's environment."""
    folder = pytestconfig.rootpath / ".tools" / "esp32-stubs"
    folder.parent.mkdir(exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / STUBS).exists():
            subprocess.run([sys.executable, "-m", "pip", "install", "-qU", "--target", folder, STUBS], check=True)
            (folder / STUBS).touch()


def test_pyright_passes_against_the_boards_stubs(stubs, pytestconfig):
    command = [sys.executable, "-m", "pyright", "--project", pytestconfig.rootpath / "firmware"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stdout + done.stderr
