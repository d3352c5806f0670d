"""The `headset` fixture, as another project meets it."""

import subprocess
import sys
import tomllib

THEIR_TESTS = """
import sys

def test_the_plugin_costs_other_tests_nothing():
    assert "numpy" not in sys.modules

def test_a_custom_board_under_radio_faults(headset):
    unit = headset(board={"CHANNELS": [("C3", 1), ("C4", 3)], "GAIN": [24, 8]}, drop=0.2, outages=[(1, 2)])
    recording = unit.record(5)
    assert recording.channels == ("C3", "C4") and recording.gaps == () and unit.health.reconnects == 1

def test_any_headset(headset):
    assert headset().record(1).sample_count == 250
"""


def run_theirs(folder, *options):
    (folder / "test_theirs.py").write_text(THEIR_TESTS)
    command = [sys.executable, "-m", "pytest", "-q", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", check=False).stdout


def test_another_project_tests_on_the_emulator(tmp_path):
    assert "3 passed" in run_theirs(tmp_path)


def test_with_a_real_headset_faults_are_skipped_and_the_rest_goes_to_it(tmp_path):
    said = run_theirs(tmp_path, "--inion-device", "Inion-ABSENT")
    assert "1 failed, 1 passed, 1 skipped" in said and "no key for Inion-ABSENT" in said


def test_the_wheel_announces_the_plugin_that_the_tests_load(pytestconfig):
    project = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    ((name, module),) = project["entry-points"]["pytest11"].items()
    assert pytestconfig.pluginmanager.get_plugin(name).__name__ == module
