"""`inion`, with challenges that are the same in every run, and a virtual wearer who has half of the usual noise."""

from functools import partialmethod

from inion.cli import main
from inion.routing.machine import Draws, SeededDraws
from inion.sources.wearer.model import VirtualWearer

Draws.seed = staticmethod(SeededDraws("page").seed)
VirtualWearer.__init__ = partialmethod(VirtualWearer.__init__, noise=0.5)
main()
