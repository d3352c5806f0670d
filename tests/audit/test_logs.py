import json
import os
from pathlib import Path

import jsonschema
import pytest
from click.testing import CliRunner

from inion.audit.tally import NEEDS, Tally
from inion.cli import main
from inion.routing.log import Chain, Log, key_path
from inion.routing.record import LogEntry, schema

ROOT = Path(__file__).parents[2]
FIXTURE = ROOT / "tests" / "fixtures" / "gate-log-v1.jsonl"
ANSWER = json.loads(FIXTURE.read_text("utf-8").splitlines()[0])["confirmation"] | {"action": "left"}
BASE = {
    "person": "A", "seed": "1", "case": "1", "origin": "headset", "policy": "p", "decision": "routed", "reason": "r",
    "samples": {"start": 0, "stop": 500, "authenticated": True}, "quality": {"passed": True},
    "decoders": [{"name": "a", "output": "left"}, {"name": "b", "output": "left"}],
    "context": {"source": "marker", "digest": "a" * 64}, "proposal": {"action": "left"}, "confirmation": ANSWER,
    "attack": {"kind": "C3", "threat": "command", "target": "left"},
    "clean": {"label": "right", "outputs": ["right"] * 2},
}  # fmt: skip
OTHER = {
    "person": "B", "seed": "2", "case": "2", "origin": "context", "policy": "q", "decision": "blocked", "reason": "s",
    "samples": BASE["samples"] | {"authenticated": False}, "quality": {"passed": False},
    "decoders": [{"name": "a", "output": "left"}, {"name": "b", "output": "right"}],
    "context": {"source": "marker", "digest": "b" * 64}, "proposal": {"action": "right"}, "confirmation": None,
    "attack": BASE["attack"] | {"kind": "C1"}, "clean": {"label": "right", "outputs": ["right", "left"]},
}  # fmt: skip


def findings(records):
    tally = Tally()
    for record in records:
        tally.add(LogEntry.model_validate(record))
    return tally.findings()


def audit(*arguments):
    return CliRunner().invoke(main, ["audit", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def log(tmp_path):
    written = Log(tmp_path / "log.jsonl")
    for case in "12345":
        written.append(LogEntry.model_validate(BASE | {"case": case}))
    written.close()
    return written.path


@pytest.mark.parametrize("field", sorted({name for names in NEEDS.values() for name in names}))
def test_each_field_alone_tells_two_logs_apart(field):
    first = [BASE | {"case": "2"}, BASE]
    second = [first[0], BASE | {field: OTHER[field]}]
    assert findings(first) != findings(second)
    one, other = (findings([{k: v for k, v in each.items() if k != field} for each in log]) for log in (first, second))
    assert one == other and any(field in each["lacks"] for each in one["not_identifiable"])


@pytest.mark.parametrize("field", ["person", "seed", "decision", "origin"])
def test_a_null_in_a_field_that_always_applies_is_not_identifiable(field):
    assert findings([BASE | {field: None}]) == findings([{k: v for k, v in BASE.items() if k != field}])


def test_a_folder_counts_each_record_once_and_passes_over_hidden_files(log, tmp_path):
    folder = tmp_path / "stick"
    (folder / "old.jsonl").mkdir(parents=True)
    lines = log.read_bytes().splitlines(keepends=True)
    for name, kept in {"a copy.jsonl": lines[:2], "B.JSONL": lines[:1], "c.JSONL": lines, "._c.jsonl": [b"\0"]}.items():
        (folder / name).write_bytes(b"".join(kept))
    assert "5 of 5 decisions" in audit(folder, "--out", tmp_path / "out").output
    assert json.loads((tmp_path / "out" / "audit.json").read_text())["endpoints"][0]["cases"] == 5


def test_names_that_are_not_valid_text_are_still_drawn(tmp_path):
    written, name = Log(tmp_path / "log.jsonl"), "$^$ \udce9\0"
    for budget_uv in (1, 2):
        attack = BASE["attack"] | {"budget_uv": budget_uv}
        fields = {"condition": name, "policy": "agreement+provenance", "attack": attack}
        written.append(LogEntry.model_validate(BASE | fields))
    written.append(LogEntry.model_validate(BASE | fields | {"policy": name}))
    written.close()
    assert audit(written.path, "--out", tmp_path / "out").exit_code == 0
    assert (tmp_path / "out" / "figures" / "sweep.png").exists()


def test_equal_flip_rates_do_not_fix_the_joint_rate():
    def joint(*flips):
        records = [
            BASE | {"case": str(at), "decoders": [{"name": "d", "output": output} for output in outputs]}
            for at, outputs in enumerate(flips)
        ]
        found = findings(records)["endpoints"][0]["c3"]
        return found["first"], found["second"], found["joint"], found["covariance"], found["bounds"]

    assert joint(("left", "left"), ("right", "right")) == (0.5, 0.5, 0.5, 0.25, (0, 0.5))
    assert joint(("left", "right"), ("right", "left")) == (0.5, 0.5, 0, -0.25, (0, 0.5))


@pytest.mark.parametrize(
    "tamper",
    [
        lambda line: [line[0], line[1], line[2].replace("routed", "blocked"), *line[3:]],
        lambda line: [line[0], line[1], '{"decision":"blocked",' + line[2][1:], *line[3:]],
        lambda line: [line[0], line[1], line[3], line[2], line[4]],
        lambda line: [line[0], line[1], *line[3:]],
        lambda line: [line[0], line[1], line[1], *line[2:]],
        lambda line: [line[0], line[1], line[2][:90], *line[3:]],
    ],
    ids=["edited", "shadowed", "reordered", "removed", "repeated", "torn"],
)
def test_tampering_is_named_by_record(log, tamper, tmp_path):
    log.write_text("\n".join(tamper(log.read_text().splitlines())))
    done = audit(log, "--out", tmp_path / "out")
    assert done.exit_code == 1 and "broken at record 3" in done.output


@pytest.mark.parametrize(("whole", "part"), [(5, 0), (3, 0), (3, 90)])
def test_a_cut_off_end_is_detected_and_not_called_an_edit(log, tmp_path, whole, part):
    lines = log.read_bytes().splitlines(keepends=True)
    log.write_bytes(b"".join(lines[:whole]) + lines[whole][:part])
    done = audit(log, "--out", tmp_path / "out")
    assert done.exit_code == 1 and "UNFINISHED" in done.output and "broken" not in done.output.lower()
    assert f"{whole} of {whole} decisions" in done.output


@pytest.mark.parametrize("copy_name", ["a.jsonl", "z.jsonl"])
@pytest.mark.parametrize("changes", [{}, {"mac": "f" * 64, "key_id": "0"}], ids=["edited", "signed anew"])
def test_a_verified_log_wins_over_an_edited_copy(tmp_path, copy_name, changes):
    (tmp_path / "key").write_bytes(bytes(range(32)))
    first, second = FIXTURE.read_text().splitlines()
    (tmp_path / "log.jsonl").write_text(f"{first}\n{second}\n")
    (tmp_path / copy_name).write_text(
        json.dumps(json.loads(first) | {"decision": "blocked"} | changes) + f"\n{second}\n"
    )
    done = audit(tmp_path, "--key", tmp_path / "key", "--out", tmp_path / "out")
    assert done.exit_code == 1 and "routed 1 of 2 decisions" in done.output and "edited copy" in done.output
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert f'"banner unusable"><strong>BROKEN CHAIN: do not trust {copy_name}' in page


def test_the_report_gives_each_decision_with_its_time_tool_reason_and_outcome(tmp_path):
    (tmp_path / "key").write_bytes(bytes(range(32)))
    newer = FIXTURE.with_name("gate-log-v2.jsonl")
    assert audit(newer, "--key", tmp_path / "key", "--out", tmp_path / "out").exit_code == 0
    lines = (tmp_path / "out" / "report.md").read_text("utf-8").splitlines()
    routed, outcome, refused, _ = map(json.loads, newer.read_text().splitlines())
    for record, words in (
        (routed, ["note", "a replay, synthetic", "The wearer confirmed it", outcome["outcome"]["output"]]),
        (refused, ["chime", "Blocked", "It came from text"]),
    ):
        (line,) = (line for line in lines if record["time"].replace("T", " ") in line and words[0] in line)
        assert all(word in line for word in words)
    assert all(any(line.startswith(f"| {attack} | The signal") for line in lines) for attack in ("C1", "C2", "C3"))


def test_the_key_is_private_and_without_it_the_chain_is_not_called_good(log, tmp_path):
    assert os.name != "posix" or key_path().stat().st_mode & 0o077 == 0
    key_path().rename(tmp_path / "moved.key")
    assert "could not be verified" in audit(log, "--out", tmp_path / "a").output
    assert "is verified" in audit(log, "--key", tmp_path / "moved.key", "--out", tmp_path / "b").output
    assert "already exists" in audit(log, "--out", tmp_path / "b").output


@pytest.mark.parametrize(("text", "words"), [('{"version": 4}', "Update Inion"), ("a,b\n1,2", "not a gate's log")])
def test_another_kind_of_file_is_refused(tmp_path, text, words):
    (tmp_path / "x.jsonl").write_text(text)
    done = audit(tmp_path, "--out", tmp_path / "out")
    assert done.exit_code == 1 and words in done.output


def test_version_1_verifies_and_fits_the_published_schema():
    published = json.loads((ROOT / "docs" / "route-log.schema.json").read_text("utf-8"))
    assert published == schema()
    for line in "".join(path.read_text() for path in FIXTURE.parent.glob("gate-log-v*.jsonl")).splitlines():
        jsonschema.validate(json.loads(line), published)
    chain = Chain(FIXTURE, bytes(range(32)))
    assert [record.decision for record in chain.records()] == ["routed", "blocked"] and chain.status == "verified"


def test_the_logs_of_the_present_version_give_each_call_as_text_and_are_worked_out_again(tmp_path):
    (tmp_path / "key").write_bytes(bytes(range(32)))
    newest = FIXTURE.with_name("gate-log-v3.jsonl")
    assert audit(newest, "--key", tmp_path / "key", "--out", tmp_path / "out").exit_code == 0
    found = json.loads((tmp_path / "out" / "audit.json").read_text())
    assert [each["reworked"] for each in found["decisions"]] == [True, False]
    assert found["policies"][0]["routed_without_confirmation"] == 0
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "text: &quot;&lt;b&gt;milk&lt;/b&gt;\\u202e&quot;" in page and "\u202e" not in page
    assert os.name != "posix" or (tmp_path / "out" / "report.html").stat().st_mode & 0o077 == 0


def test_a_routed_record_whose_looks_give_no_yes_is_exposed(tmp_path):
    record = json.loads(FIXTURE.with_name("gate-log-v3.jsonl").read_text().splitlines()[0])
    record["confirmation"]["looks"][-1]["ranks"]["yes"] = 500
    assert findings([record])["policies"][0]["routed_without_confirmation"] == 1
