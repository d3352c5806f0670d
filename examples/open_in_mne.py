"""Open a recording in MNE. Markers and gaps become annotations.

python open_in_mne.py demo/session.inion
"""

import sys

import inion

raw = inion.read(sys.argv[1]).to_mne()
print(raw)
print(raw.annotations)
