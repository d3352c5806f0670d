"""What the page's questions are about. The session is a stand-in with a real, synthetic, study behind it."""

from types import SimpleNamespace

import numpy as np

import inion
from inion.formats.registry import write
from inion.live.asking import answer_on_the_page
from inion.live.study.field_day import FieldDay
from inion.recording.signal import HEADSET_CHANNELS


class Session:
    def __init__(self, path):
        self.group = SimpleNamespace(state="outdated")
        study = FieldDay.__new__(FieldDay)
        study.path, study.revision, study.group = path, 0, SimpleNamespace(folder=path / "derivatives/group")
        study.describe = lambda running: self
        self.control = SimpleNamespace(folder=study, last_path=None, state=lambda: SimpleNamespace(nothing_saved=False))


def test_the_study_is_asked_only_while_its_result_is_current_and_nothing_is_run(tmp_path):
    time_s, rng = np.arange(20 * 250) / 250, np.random.default_rng(0)
    for person, alpha_uv in ((1, 10), (2, 20)):
        data_uv = alpha_uv * np.sin(2 * np.pi * 10 * time_s) + rng.normal(0, 1, (7, time_s.size))
        write(inion.Recording(data_uv, HEADSET_CHANNELS, 250.0), tmp_path / f"sub-0{person}.npz")
    inion.analyze(tmp_path, "psd", out=tmp_path / "derivatives/group", figures=False)
    session = Session(tmp_path)
    assert "Press Group result" in answer_on_the_page("who has the most alpha?", session).not_ready
    session.group.state = "current"
    assert "highest: sub-02, 200" in answer_on_the_page("who has the most alpha?", session).answer
    assert "lowest: sub-01, 50" in answer_on_the_page("and the least?", session).answer
    assert "Nothing is waiting" in answer_on_the_page("yes", session).answer
