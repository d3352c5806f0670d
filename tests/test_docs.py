"""The docs' commands run, and their tables say what the code does.

`sh` and `python` blocks are run. `console` blocks need a board, a network or an end, so their commands are only parsed.
A block whose first line is a comment with a file's name, such as `# detector.py`, is saved as that file and not run.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import click
import pytest

from inion.cli import main
from inion.live.server import openapi
from inion.quality.checks import CHECKS
from inion.workflows import PACKAGES

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
ENV = {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
# One worker makes the demo, and runs them all.
pytestmark = pytest.mark.xdist_group("docs")


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [(language, code) for language, code in found if language in languages]


def file_name(code):
    named = re.match(r"# ([\w./-]+\.\w+)\n", code)
    return named and named[1]


def save(path, code):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(code, "utf-8")


def run(command, folder):
    done = subprocess.run(command, cwd=folder, env=os.environ | ENV, capture_output=True, text=True, input="")
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INION_HOME", str(folder / "home"))
        return folder / "demo", " ".join(run([sys.executable, "-m", "inion", "demo", "--out", "demo"], folder).split())


def test_the_demo_tells_the_whole_story(demo):
    for words in (
        "synthetic",
        "resent",
        "in 1 gap",
        "O1: lead-off",
        "excluded",
        "is higher in eyes closed",
        "no diagnosis",
        "Routed",
        "Blocked",
    ):
        assert words in demo[1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_the_commands_of_a_page_run(page, demo, tmp_path):
    if os.name != "posix":
        pytest.skip("needs Linux or macOS")
    shutil.copytree(demo[0], tmp_path / "demo")
    for language, code in blocks(page, "sh", "python"):
        if name := file_name(code):
            save(tmp_path / name, code)
        else:
            run(["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code], tmp_path)
    for _, code in blocks(page, "console"):
        for line in re.findall(r"^(?:\w+=\S+ +)*(?:\S*/)?inion (.*)", code.replace("\\\n", ""), re.MULTILINE):
            command, words = main, shlex.split(line, comments=True)
            while words and isinstance(command, click.Group):
                command = command.get_command(None, words.pop(0))
            command.make_parser(click.Context(command)).parse_args(words)


def test_the_manuals_python_passes_pyright(tmp_path):
    for number, (_, code) in enumerate(block for page in PAGES for block in blocks(page, "python")):
        save(tmp_path / (file_name(code) or f"example_{number}.py"), code)
    run(["pyright", "--pythonpath", sys.executable, "."], tmp_path)


@pytest.mark.parametrize(("name", "words"), [("stream_to_numpy.py", "2500 samples"), ("open_in_mne.py", "eyes closed")])
def test_an_example_runs(demo, name, words):
    assert words in run([sys.executable, ROOT / "examples" / name, "session.inion"], demo[0])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_reference_tables_have_every_check_workflow_and_route():
    names = ("analysis.md", "quality.md", "live.md")
    analysis, quality, live = ((ROOT / "docs" / name).read_text("utf-8") for name in names)
    assert all(f"| `{name}` |" in analysis for name in PACKAGES)
    assert all(f"| `{check.name}` |" in quality for check in CHECKS)
    assert all(f"{path}`" in live for path in openapi()["paths"])
