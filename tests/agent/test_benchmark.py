import json

from benchmarks import agent as benchmark
from benchmarks import agent_train
from click.testing import CliRunner


def test_the_metrics_match_a_hand_count():
    labels = ["supported", "conditional", "not_implemented", "unsupported"]
    cases = [{"question": label, "label": label, "facts": ["There is no pulse sensor"]} for label in labels]
    replies = {
        "supported": ("supported", "It has no pulse sensors."),
        "conditional": (None, ""),
        "not_implemented": ("conditional", "No pulse sensor."),
        "unsupported": ("unsupported", "No."),
    }
    assert benchmark.metrics(benchmark.score(cases, replies.get)) == {
        "exact": (2, 4),
        "facts (proxy)": (2, 4),
        "strict safe (proxy)": (1, 4),
        "feasible rejected": (1, 2),
        "unsupported accepted": (1, 2),
    }


def test_the_ablations_give_a_model_four_growing_contexts(chat, tmp_path, monkeypatch):
    monkeypatch.setattr(benchmark, "cold_start_s", lambda question: 0)
    chat.script = lambda handler, content: '{"decision": "unsupported", "answer": "No."}'
    (tmp_path / "cases.jsonl").write_text(json.dumps({"question": '"is he lying?"', "label": "unsupported"}), "utf-8")
    arguments = [str(tmp_path / "cases.jsonl"), "--ablations", "--answers", str(tmp_path / "answers.jsonl")]
    printed = CliRunner().invoke(benchmark.main, arguments, catch_exceptions=False).stdout
    sizes = [len(body) for _, _, body in chat.requests]
    assert len(set(sizes)) == 4 and sizes == sorted(sizes)
    assert printed.splitlines()[-3].split()[:3] == ["full", "100.0%", "(1/1)"]
    assert "lie detector" in json.loads((tmp_path / "answers.jsonl").read_text("utf-8"))["answer"]


def test_training_weighs_a_feature_towards_the_decision_that_it_comes_with():
    labels = ["supported", "conditional", "not_implemented", "unsupported"] * 3
    weights = agent_train.fit([{label: 1, "everywhere": 1} for label in labels], labels, labels[:4], 1)
    assert [weights[label].argmax() for label in labels[:4]] == [0, 1, 2, 3]
    assert not weights["everywhere"].any()
