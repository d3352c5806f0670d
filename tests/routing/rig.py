"""A virtual wearer whose samples go straight into a gate, with no headset between them."""

import json
import sys

import numpy as np

from inion.measures.codes import FRAMES_PER_S, repeated, standard_codes
from inion.recording.model import Block, Marker, Recording
from inion.recording.signal import HEADSET_CHANNELS
from inion.routing.fitting import virtual_calibration
from inion.routing.keeper import Gatekeeper
from inion.routing.machine import SeededDraws
from inion.routing.presenters import VirtualPresenter
from inion.routing.tools import load_tools
from inion.sources.wearer.model import VirtualWearer


class Chair:
    """`spoil` may change each block on its way. `asked` has each prompt, as (action, description)."""

    def __init__(self, answers="yes", origin="virtual", size=50):
        self.wearer, self.origin, self.size = VirtualWearer(answers), origin, size
        self.position, self.asked, self.gate = 0, [], None
        self.spoil = lambda block: block

    def now_s(self):
        return self.position / 250

    def seat(self, log, tools=None, kind="code", **options):
        presenter = VirtualPresenter(self.wearer, kind, lambda *prompt: self.asked.append(prompt))
        options = {"clock": None, "run_tools": True, "draws": SeededDraws("test")} | options
        self.gate = Gatekeeper(virtual_calibration(), log, load_tools(tools), presenter, **options)
        return self.gate

    def tones(self):
        """The options of a Gate whose tones this wearer hears and follows."""
        return {
            "prompt": lambda *prompt: self.asked.append(prompt),
            "cue": lambda: self.wearer.hear_eyes_cue(self.now_s(), True),
            "open_cue": lambda: self.wearer.hear_eyes_cue(self.now_s(), False),
        }

    def block(self):
        start_s, start = self.now_s(), self.position
        data_uv = self.wearer.signal_uv(start_s, self.size)
        self.position += self.size
        flags = np.zeros(data_uv.shape, np.uint8)
        return self.spoil(Block(start, data_uv, flags, authenticated=True, host_time_s=start_s, origin=self.origin))

    def wait(self, seconds):
        return [each for _ in range(round(seconds * 250 / self.size)) for each in self.gate.feed(self.block())]

    def until(self, holds, patience_s=400):
        """Feed the gate until `holds(decisions)`, and give the decisions."""
        decisions, deadline_s = [], self.now_s() + patience_s
        while not holds(decisions):
            assert self.now_s() < deadline_s, f"it never happened: {decisions}"
            decisions += self.gate.feed(self.block())
        return decisions

    def decide(self, count=1):
        return self.until(lambda decisions: len(decisions) >= count)

    def reasons(self, count=1):
        return [decision.reason for decision in self.decide(count)]

    def until_challenged(self):
        return self.until(lambda _: self.gate.machine.challenge is not None)


def records(path, having="decision"):
    """The log's decisions, or the records that have another field."""
    return [record for record in map(json.loads, path.read_text("utf-8").splitlines()) if having in record]


def program(folder, code, *arguments, name="mine", extra=""):
    """An allow-list whose one tool runs this Python."""
    path, run = folder / "tools.toml", json.dumps([sys.executable, "-c", code, *arguments])
    path.write_text(f'[tools.{name}]\ndescription = "do a thing"\nrun = {run}\n{extra}', "utf-8")
    return path


def code_recording(trial_count, trial_s=10.5, noise=0.6, seed=2, gap_s=0.0):
    """Synthetic: the virtual wearer looks at each of Inion's own codes in turn."""
    wearer, codes, markers = VirtualWearer(seed=seed, noise=noise), standard_codes(), []
    times_s = np.arange(round(trial_s * FRAMES_PER_S)) / FRAMES_PER_S
    for number in range(trial_count):
        name, onset_s = f"code{number * 7 % 20 + 1}", number * (trial_s + gap_s)
        wearer.see_frames((onset_s + times_s).tolist(), repeated(codes[name], len(times_s)).tolist())
        markers.append(Marker(onset_s, name, trial_s, {"kind": "trial"}))
    data_uv = wearer.signal_uv(0, round(trial_count * (trial_s + gap_s) * 250))
    return Recording(data_uv, HEADSET_CHANNELS, 250.0, markers=tuple(markers), hardware="inion", synthetic=True)
