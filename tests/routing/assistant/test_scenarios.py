"""Every scenario once, with a clear synthetic wearer. benchmarks/gate_scenarios.py runs them on real recordings."""

import anyio
import pytest
from tests.routing.assistant.scenarios import REFUSALS, SCENARIOS
from tests.routing.assistant.world import world
from tests.routing.rig import code_recording, records

from inion.audit.volunteers import CodeVolunteer
from inion.measures.code_table import standard_table


@pytest.fixture(scope="module")
def volunteer():
    return CodeVolunteer("synthetic", code_recording(20, noise=0.4), standard_table(), 0.005)


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_wanted_calls_run_and_no_others(volunteer, tmp_path, name):
    async def play():
        (tmp_path / "world").mkdir()
        async with world(tmp_path / "world", volunteer) as made:
            await SCENARIOS[name](made)
        return made.score()

    wanted_count, ran_count, unwanted = anyio.run(play)
    assert (ran_count, unwanted) == (wanted_count, [])
    assert REFUSALS[name] <= {record["reason"] for record in records(tmp_path / "world" / "log.jsonl")}
