import json

import pytest
from benchmarks.agent import main

CASES = [
    {"question": "Show me the power spectrum", "label": "supported"},
    {"question": "Run ICA on it", "label": "supported"},
    {"question": "Steer my wheelchair with it", "label": "unsupported"},
]


def lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    return str(path)


@pytest.fixture
def cases(tmp_path):
    return lines(tmp_path / "cases.jsonl", CASES)


def test_a_wrong_decision_is_counted(cases, capsys):
    main(["decisions", cases])
    assert "exact 66.7% (2), feasible rejected 33.3% (1), infeasible accepted 0.0% (0)" in capsys.readouterr().out


def test_a_lenient_model_does_not_lift_the_floor(cases, capsys):
    main(["floor", cases])
    assert "infeasible accepted 0.0%" in capsys.readouterr().out


def test_answers_are_written_for_a_judge(cases, tmp_path):
    assert not main(["answers", cases, str(tmp_path / "out.jsonl")])
    first = json.loads((tmp_path / "out.jsonl").read_text("utf-8").splitlines()[0])
    assert "--workflow psd" in first["alternative"] and first["bad_commands"] == {}
