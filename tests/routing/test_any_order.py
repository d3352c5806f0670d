"""No order of events runs a tool without a logged yes for those very arguments, or runs it twice."""

import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from tests.routing.rig import Chair, records

from inion.errors import InionError
from inion.routing.challenges.rework import is_confirmed
from inion.routing.record import LogEntry

SPOILERS = {
    "gap": lambda block: replace(block, data_uv=block.data_uv * np.nan),
    "unsigned": lambda block: replace(block, authenticated=False),
    "old": lambda block: replace(block, start_sample=0),
}


def test_no_order_of_events_runs_a_tool_unconfirmed_or_twice(tmp_path):
    total = []

    class Session(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.log = Path(tempfile.mkdtemp(dir=tmp_path)) / "log.jsonl"
            self.chair, self.ran, self.calls, self.log_works = Chair("yes,no,yes,away", size=125), [], [], True
            self.gate = self.chair.seat(self.log, {"save": self.save, "lamp": lambda: None})
            self.wait(2)

        def save(self, text):
            assert self.log_works
            self.ran.append((text, records(self.log)[-1], [call for call in self.calls if call.is_cancelled]))
            total.append(text)

        @rule(seconds=st.sampled_from([1, 4, 9]))
        def wait(self, seconds):
            try:
                self.chair.wait(seconds)
            except InionError:
                assert not self.log_works

        @rule(text=st.sampled_from("abc"), seconds=st.sampled_from([0, 4, 9]))
        def propose(self, text, seconds):
            self.calls.append(self.gate.submit("save", {"text": text}))
            self.wait(seconds)

        @rule(how=st.sampled_from(list(SPOILERS)))
        def spoil(self, how):
            with suppress(InionError):
                self.gate.feed(SPOILERS[how](self.chair.block()))

        @rule(which=st.integers(1, 2))
        def cancel(self, which):
            for call in self.calls[-which:][:1]:
                self.gate.cancel(call)

        @rule(act=st.sampled_from(["decline", "renew", "choose", "request", "context", "lose the log"]))
        def meddle(self, act):
            if act == "lose the log":
                self.gate.log.close()
                self.log_works = False
            else:
                getattr(self.gate, act)(*{"request": ["lamp"], "context": ["run save", "model"]}.get(act, []))

        @invariant()
        def every_run_has_its_own_confirmed_record(self):
            for text, record, cancelled in self.ran:
                assert is_confirmed(LogEntry.model_validate(record)) and record["origin"] == "assistant"
                assert record["proposal"]["call"] == {"text": text}
                assert record["index"] not in [call.decided.result().record for call in cancelled if call.entry]
            assert len({record["confirmation"]["draw"] for _, record, _ in self.ran}) == len(self.ran)

        def teardown(self):
            with suppress(InionError):
                self.gate.close()
            assert all(call.decided.done() for call in self.calls)

    run_state_machine_as_test(Session, settings=settings(max_examples=25, stateful_step_count=12))
    assert total, "no sequence reached a tool, so nothing was tested"
