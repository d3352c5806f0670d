"""Run as a script, this is `inion`, with a virtual wearer whose background is off."""

from inion.cli import main
from inion.sources.wearer.model import VirtualWearer

if __name__ == "__main__":
    VirtualWearer.__init__.__kwdefaults__["noise"] = 0.0
    main()
