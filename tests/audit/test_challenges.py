"""The experiment on the two challenges."""

import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from tests.routing.rig import code_recording

import inion
from inion.audit.simulation import request
from inion.audit.volunteers import CodeVolunteer, EyesVolunteer
from inion.cli import main
from inion.formats.registry import write
from inion.measures.code_table import read_code_table, standard_table
from inion.recording.model import Marker
from inion.routing.challenges.rule import places
from inion.sources.wearer.model import VirtualWearer
from inion.virtual.synthetic import synthetic


def audit(folder, *flags):
    return CliRunner().invoke(main, ["audit", str(folder), "--out", str(folder / "out"), *map(str, flags)])


def eyes_recording():
    markers = [Marker(45 * at, ("Eyes open", "eyes_closed")[at % 2]) for at in range(4)]
    wearer = VirtualWearer(seed=4)
    for at, marker in enumerate(markers):
        wearer.hear_eyes_cue(marker.onset_s, closed=at % 2 == 1)
    return replace(synthetic(180, markers=markers), data_uv=wearer.signal_uv(0, 180 * 250))


@pytest.mark.parametrize("kind", ["code", "eyes"])
def test_the_audit_finds_its_kind_of_challenge_and_reports_each_condition(tmp_path, kind):
    write(code_recording(20) if kind == "code" else eyes_recording(), tmp_path / "sub-01_task-x.npz")
    write(synthetic(20, seed=9), tmp_path / "noise.npz")
    done = audit(tmp_path, "--quick", "--noise", tmp_path / "noise.npz")
    assert done.exit_code == 0, done.output
    findings = json.loads((tmp_path / "out" / "audit.json").read_text())
    (challenge,) = findings["challenges"]
    assert (challenge["kind"], challenge["alpha"], challenge["synthetic"]) == (kind, 0.005, True)
    assert (challenge["utility"], challenge["false_accept_rate"], challenge["best_guess_rate"]) == (1, 0, 0)
    conditions = {each["condition"]: each for each in challenge["conditions"]}
    assert conditions["no"]["declined"]["rate"] == 1 and conditions["yes, noisy"]["mean_s"] > challenge["mean_s"]
    assert conditions["attacker who sees or hears"]["confirmed"]["rate"] == 1
    assert bool(findings["frontier"]) == (kind == "eyes")
    assert findings["policies"][0]["routed_without_confirmation"] == 0


def test_recordings_with_no_telling_markers_are_refused_with_what_is_wanted(tmp_path):
    write(synthetic(10), tmp_path / "sub-01_task-rest.npz")
    done = audit(tmp_path)
    assert done.exit_code == 1 and "codes.toml" in done.output and "eyes closed" in done.output


@pytest.mark.parametrize("kind", ["code", "eyes"])
def test_a_fixed_imitation_takes_a_place_about_as_often_as_alpha_says_and_no_more(kind):
    """At α = 0.25 two hundred challenges can tell. The further conditions only refuse more."""
    if kind == "code":
        volunteer = CodeVolunteer("p", code_recording(16, trial_s=4.4), standard_table(), 0.25)
    else:
        volunteer = EyesVolunteer("p", eyes_recording(), 0.25, 0)
    # The answer is cut after the second look, when a fifth of α has been spent.
    guess_uv = volunteer.imitation(0, None)[:, : 250 * (2 if kind == "code" else 20)]
    challenges = [request(volunteer.reply(str(n), guess_uv), volunteer.calibration).confirmation for n in range(200)]
    placed = [any(look.ranks["yes"] <= places(0.25, 1999, n) for n, look in enumerate(c.looks, 1)) for c in challenges]
    # The middle 99 % of a binomial with 200 tries at 0.05.
    assert 3 <= sum(placed) <= 19 and sum(each.accepted for each in challenges) <= sum(placed)


def test_real_people_confirm_by_codes_within_the_targets(recordings):
    table, answers = read_code_table(recordings / "cvep" / "codes.toml"), []
    for path in sorted((recordings / "cvep").glob("*.edf")):
        volunteer = CodeVolunteer(path.stem, inion.read(path), table, 0.005)
        answers += [request(volunteer.trial(n, "yes"), volunteer.calibration).confirmation for n in range(0, 86, 3)]
    assert np.mean([each.accepted for each in answers]) >= 0.95
    assert np.mean([each.looks[-1].at_s for each in answers]) <= 4


def test_real_people_confirm_by_closed_eyes_within_the_target(recordings):
    accepted = []
    for path in sorted((recordings / "eyes").glob("*.edf")):
        volunteer = EyesVolunteer(path.stem, inion.read(path), 0.005, 8)
        accepted += [request(reply, volunteer.calibration).decision == "routed" for reply in volunteer.honest("yes")]
    assert np.mean(accepted) >= 0.75
