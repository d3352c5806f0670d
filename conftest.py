"""What tests/ and hil_tests/ share: real recordings, a private settings folder, and the rule on skips."""

import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

pytest_plugins = ["inion.device.pytest_plugin"]

SHARED = Path(__file__).resolve().parent.parent / "shared"
BOARD_SKIP = "needs a real board"


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would each command that a test starts and then interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail on any skip but a real board's")
    parser.addoption("--board", dest="inion_device", metavar="NAME", help="the same as --inion-device")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips") and BOARD_SKIP not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"skipped under --no-skips: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def recordings():
    if not (SHARED / "recordings").is_dir():
        pytest.skip("needs the real recordings in ../shared/recordings")
    return SHARED / "recordings"


@pytest.fixture(autouse=True)
def private_settings(tmp_path_factory, monkeypatch):
    """No test reads or writes the user's own keys, settings or language model."""
    for name in [name for name in os.environ if name.startswith("INION_LLM_")]:
        monkeypatch.delenv(name)
    # For a pytest that a test starts, as an editable install does not see an entry point that is newer than it.
    monkeypatch.setenv("PYTEST_PLUGINS", *pytest_plugins)
    monkeypatch.setenv("INION_HOME", str(tmp_path_factory.mktemp("inion-home")))
