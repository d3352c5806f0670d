from collections import Counter
from itertools import pairwise

import pytest

from inion.errors import InionError
from inion.live.experiment.block_run import BlockRun
from inion.live.experiment.protocol import BlockProtocol, load_protocol, shipped_protocols
from inion.live.experiment.run import MarkerPen
from inion.live.reports import plan_reports


def protocol(names, **settings):
    blocks = [{"name": name, "duration_s": 10} for name in names]
    return BlockProtocol(title="t", task="t", blocks=blocks, lead_in_s=3, settle_s=2, **settings)


@pytest.mark.parametrize("names", ["a", "ab", "abc", "abcd", "abcde", "abcdef"])
def test_over_the_participants_each_block_has_each_place_and_each_predecessor_equally_often(names):
    count = len(names)
    orders = [[block.name for block in protocol(names).blocks_for(person)] for person in range(2 * count)]
    assert all(sorted(order) == list(names) for order in orders)
    places = Counter(each for order in orders for each in enumerate(order))
    successions = Counter(each for order in orders for each in pairwise(order))
    assert list(places.values()) == [2] * count**2 and list(successions.values()) == [2] * count * (count - 1)
    assert [block.name for block in protocol(names, order="fixed").blocks_for(1)] == list(names)


def run_through(actions, person=0):
    """The markers, and each new cue with its time, of two rounds of a and b on a clock of whole seconds."""
    markers, cues = [], []

    def mark(text, at_s, duration_s, columns):
        assert columns == {"kind": "pause" if text == "BAD_pause" else "block"}
        markers.append([text, at_s, duration_s])
        return len(markers) - 1

    def resize(number, duration_s):
        markers[number][2] = duration_s

    run = BlockRun(protocol("ab", repeats=2), person, 0, MarkerPen(mark, resize))
    for now_s in range(200):
        if now_s in actions:
            getattr(run, actions[now_s])(now_s)
        run.advance(now_s)
        if (cue := run.cue(now_s)).number == len(cues):
            cues.append((now_s, cue.text))
    return markers, cues


def test_each_marker_starts_once_its_cue_has_settled():
    markers, cues = run_through({}, person=1)
    assert markers == [["b", 5, 10], ["a", 17, 10], ["b", 29, 10], ["a", 41, 10]]
    assert cues == [(0, "Get ready."), (3, "b"), (15, "a"), (27, "b"), (39, "a"), (51, "Done. Thank you.")]


def test_a_pause_is_marked_bad_and_the_block_still_gets_its_time():
    markers, cues = run_through({9: "pause", 20: "resume", 21: "pause", 30: "resume"})
    assert markers[:3] == [["a", 5, 33], ["BAD_pause", 9, 23], ["b", 40, 10]]
    assert cues[2:6] == [(9, "Paused."), (20, "a"), (21, "Paused."), (30, "a")]


@pytest.mark.parametrize(("pages_sounded", "state"), [([], "running"), ([True, False], "running"), ([False], "paused")])
def test_with_eyes_closed_a_cue_that_no_page_could_sound_pauses_the_protocol(pages_sounded, state):
    run = BlockRun(load_protocol("eyes"), 0, 0, MarkerPen(lambda *_: 0, lambda *_: None))
    run.advance(3)
    for sounded in pages_sounded:
        run.hear_of_tone(run.cue(3).number, sounded)
    run.advance(6)
    assert run.state == state


def test_an_abort_cuts_the_running_markers_short():
    assert run_through({21: "abort"})[0] == [["a", 5, 10], ["b", 17, 4]]
    assert run_through({7: "pause", 40: "abort", 41: "resume"})[0] == [["a", 5, 35], ["BAD_pause", 7, 33]]
    assert run_through({1: "pause", 10: "resume", 16: "abort"})[0] == [["BAD_pause", 1, 14], ["a", 15, 1]]


@pytest.mark.parametrize("name", shipped_protocols())
def test_a_shipped_protocol_loads_with_its_workflow(name):
    assert plan_reports(None, load_protocol(name)).workflow in ("conditions", "erp", "ssvep", "cvep")


BLOCK = '[[blocks]]\nname = "a"\nduration_s = 5\n'


def test_a_file_from_notepad_needs_only_its_blocks(tmp_path):
    (tmp_path / "n-back 2.toml").write_text(BLOCK, "utf-8-sig", newline="\r\n")
    assert load_protocol(str(tmp_path / "n-back 2.toml")).task == "nback2"


def test_a_file_named_in_another_script_and_a_baseline_in_another_case_will_do(tmp_path):
    (tmp_path / "\u043f\u043e\u043a\u043e\u0439.toml").write_text('baseline = "A"\n' + BLOCK)
    assert load_protocol(str(next(tmp_path.iterdir()))).task == "protocol"


def test_a_block_shorter_than_a_window_is_refused_before_anyone_is_recorded():
    brief = BlockProtocol(title="t", task="t", blocks=[{"name": "a", "duration_s": 3}])
    with pytest.raises(InionError, match="'a' lasts 3 s"):
        plan_reports(None, brief)
    assert plan_reports("quality", brief).workflow == "quality"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("repeats = ", "not TOML"),
        ("repeats = 2", "no blocks and no trials. Begin each"),
        ("title = \u201cSums\u201d", "straight quotes"),
        (BLOCK.replace("[[blocks]]", "[blocks]"), "no blocks and no trials. Begin each"),
        (BLOCK.replace("5", "-5"), "In block 1, duration_s must be greater than"),
        (BLOCK + BLOCK.replace("5", '"5 s"'), "In block 2, duration_s must be a number, with no unit"),
        (
            BLOCK.replace("duration_s", "duration"),
            "duration_s is missing. In block 1, duration is unknown. Choose from",
        ),
        (BLOCK + "repeats = 2", "In block 1, repeats is for the whole protocol. Move it above"),
        ('task = "mental sums"\n' + BLOCK, "task must be letters and digits only"),
        ('order = "random"\n' + BLOCK, "order must be 'counterbalanced' or 'fixed'"),
        ('baseline = "b"\n' + BLOCK, "one of these: a"),
        (None, "nor one of Inion's protocols: .*eyes, flicker"),
    ],
)
def test_a_wrong_protocol_is_refused_with_its_place(tmp_path, text, words):
    if text:
        (tmp_path / "p.toml").write_text(text, "utf-8")
    with pytest.raises(InionError, match=words):
        load_protocol(str(tmp_path / "p.toml"))
