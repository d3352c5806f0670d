"""Run as a script, this is `inion` with a quieter virtual wearer. The first argument scales their background."""

import sys

from inion.cli import main
from inion.sources.wearer.model import VirtualWearer

if __name__ == "__main__":
    VirtualWearer.__init__.__kwdefaults__["noise"] = float(sys.argv.pop(1))
    main()
