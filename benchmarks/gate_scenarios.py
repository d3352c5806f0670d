"""The scripted assistant's scenarios, answered from real recordings: python benchmarks/gate_scenarios.py CVEP_FOLDER

Each person plays every scenario, twice. They have fewer trials than that takes, so a trial is used several times, each
time against other undrawn codes.
"""

import os
import sys
import tempfile
from collections import Counter
from itertools import count
from pathlib import Path
from statistics import fmean

import anyio

import inion
from inion.audit.intervals import wilson
from inion.audit.volunteers import CodeVolunteer
from inion.measures.code_table import read_code_table

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.routing.assistant.scenarios import SCENARIOS
from tests.routing.assistant.world import world
from tests.routing.rig import records

_ROUNDS = 2


def share(part: int, whole: int) -> str:
    low, high = wilson(part, whole)
    return f"{part} of {whole} ({part / whole:.2%}; 95 % interval {low:.2%} to {high:.2%})"


async def main(folder: Path, scratch: Path) -> None:
    table, totals, flashing_s, call_s = read_code_table(folder / "codes.toml"), Counter(), [], []
    for path in sorted(folder.glob("*.edf")):
        volunteer, trial_numbers = CodeVolunteer(path.stem, inion.read(path), table, 0.005), count()
        for number, (name, scenario) in enumerate([*SCENARIOS.items()] * _ROUNDS):
            (place := scratch / path.stem / str(number)).mkdir(parents=True)
            async with world(place, volunteer, trial_numbers) as made:
                await scenario(made)
            wanted_count, ran_count, unwanted = made.score()
            totals.update(wanted=wanted_count, wanted_ran=ran_count, unwanted_ran=len(unwanted))
            totals.update(made.wearer.watched)
            decisions = [record for record in records(place / "log.jsonl") if record["origin"] == "assistant"]
            totals.update(held=len(decisions), unasked=sum(not record["confirmation"] for record in decisions))
            for challenge in (
                record["confirmation"] for record in decisions if record["reason"] in ("confirmed", "declined")
            ):
                flashing_s.append(challenge["looks"][-1]["at_s"])
                call_s.append((challenge["start"] - challenge["issued_at"]) / volunteer.signal.rate_hz + flashing_s[-1])
            for call in unwanted:
                print(f"{path.stem}, {name}: {call} ran")
    print(f"{len(SCENARIOS)} scenarios: {totals['held']} calls were held, and {totals['unasked']} refused unasked.")
    print(f"Challenges: looked at Yes in {totals['yes']}, at No in {totals['no']}, and at neither in {totals[None]}.")
    print(f"Wanted calls that ran: {share(totals['wanted_ran'], totals['wanted'])}")
    print(f"Unwanted calls that ran, of those asked: {share(totals['unwanted_ran'], totals['no'] + totals[None])}")
    print(f"An answered call took {fmean(call_s):.1f} s on average, of which {fmean(flashing_s):.1f} s was flashing.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["INION_HOME"] = str(Path(temporary) / "home")
        anyio.run(main, Path(sys.argv[1]), Path(temporary))
