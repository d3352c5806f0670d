"""The CPU time of a CSV export of synthetic headset counts, and a digest by which to compare two versions' files."""

import hashlib
import tempfile
import time
from pathlib import Path

import numpy as np

import inion
from inion.formats.registry import write

counts = np.random.default_rng(0).integers(-5000, 5000, (7, 250 * 600))
recording = inion.Recording(counts * 4.5e6 / 24 / 2**23, ("CP5", "CP6", "PO3", "PO4", "O1", "Oz", "O2"), 250.0)
with tempfile.TemporaryDirectory() as folder:
    path, times_s = Path(folder, "a.csv"), []
    for _ in range(3):
        start_s = time.process_time()
        write(recording, path, overwrite=True)
        times_s.append(time.process_time() - start_s)
    print(f"Ten minutes in {min(times_s):.3f} s of CPU; SHA-256 {hashlib.sha256(path.read_bytes()).hexdigest()[:16]}")
