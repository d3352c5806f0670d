import json
import subprocess
import sys

import numpy as np
import pytest

import inion

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
SECOND = 250


def held(path):
    """How many samples it holds, which must all be true, and its notes."""
    from tests.formats.mishaps import counts

    try:
        recording = inion.read(path)
    except inion.InionError as error:
        assert "holds no samples" in str(error)
        return 0, str(error)
    count = recording.sample_count
    np.testing.assert_array_equal(recording.data_uv[:, :count], counts(0, count) * recording.step_uv[0])
    return count, " ".join(recording.notes)


def test_200_recorders_that_are_killed_hung_up_on_or_out_of_disk_lose_at_most_a_second(tmp_path, pytestconfig):
    command = [sys.executable, "-B", "-m", "tests.formats.mishaps", tmp_path, "200"]
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, check=True)
    outcomes, losses = list(map(json.loads, done.stdout.splitlines())), {}
    assert len(outcomes) == 200
    for outcome in outcomes:
        mishap, path = outcome["mishap"], tmp_path / f"{outcome['number']}.inion"
        assert "Traceback" not in outcome["said"]
        if "copied_at" in outcome and mishap != "full disk":
            count, notes = held(tmp_path / f"{outcome['number']}-copy.inion")
            losses.setdefault("copy", []).append(outcome["copied_at"] - count)
            assert "had not closed" in notes or "yet" in notes
        count, notes = held(path) if path.exists() else (0, "")
        if mishap == "kill":
            losses.setdefault(mishap, []).append(outcome["given"] - count)
            assert "had not closed" in notes or "yet" in notes
        elif mishap == "hang-up":
            assert outcome["exit"] == 0 and count >= outcome["ended_at"] and "had not closed" not in notes
        else:
            assert outcome["exit"] == 1 and "could not be written" in outcome["said"]
            assert ("is kept" in outcome["said"]) == (count > 0) == path.exists()
            if count:
                assert "disk was full" in notes
                # All that fitted, less the framing and the record that was cut.
                assert count * 28 > 0.85 * path.stat().st_size - 4000
    print({name: max(values) / SECOND for name, values in losses.items()})
    assert max(losses["kill"]) <= SECOND and max(losses["copy"]) <= SECOND
