"""Run as a script, this is `inion` for a test that a busy machine must not upset.

It takes a longer silence for a lost stream or a closed window, and its challenges are the same in every run. The first
argument scales a virtual wearer's background.
"""

import sys
from functools import partialmethod

from inion.cli import main
from inion.live.experiment import window
from inion.routing import guided, machine, router
from inion.sources.wearer import source
from inion.sources.wearer.model import VirtualWearer
from inion.streaming import pump

LIMITS_S = [
    (pump, "_STALL_S", 6),
    (pump, "_STOP_WAIT_BUFFERED_S", 60),
    (pump, "_PATIENCE_S", 120),
    (source, "_MOST_WAIT_S", 4),
    (window, "_SILENCE_S", 120),
    # A starved virtual headset falls behind the screen, by many seconds over a calibration.
    (router, "STALE_S", 120),
    (router, "_KEPT_S", 240),
    (guided, "PATIENCE_S", 120),
    (machine, "PATIENCE_S", 120),
    (machine, "_TIMING_SLACK_S", 10),
]

if __name__ == "__main__":
    for module, name, limit_s in LIMITS_S:
        assert getattr(module, name) < limit_s
        setattr(module, name, limit_s)
    machine.Draws.seed = staticmethod(machine.SeededDraws("page").seed)
    VirtualWearer.__init__ = partialmethod(VirtualWearer.__init__, noise=float(sys.argv.pop(1)))
    main()
