"""What the board runs at power-up."""

import sys

# `inion flash` swaps whole folders. If it is cut off between its two renames, only the old one is there.
sys.path.extend(("/app", "/app.old"))

from headset.app import run

run()
