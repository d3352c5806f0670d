"""The peak memory of a full report on eight hours, by file format and by workflow, for speed.py."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from speed_command import INION, ORDER, cost_of, write_recordings

import inion
from inion.formats.inion.header import Header
from inion.formats.inion.writer import Writer
from inion.recording.model import Flag
from inion.recording.signal import HEADSET_SIGNAL, uv_per_count

WORKFLOWS = ("psd", "load")
EXPORTS = {".bdf": "BDF", ".edf": "EDF", ".npz": "NPZ", ".txt": "NeuraDock text, a sample a row", ".csv": "CSV"}
# A recorder commits about four times a second.
_COMMIT_SAMPLES = 64


def write_as_recorded(text: Path, path: Path) -> None:
    """With a flag every minute or so, and a gap every hour, as both cost memory."""
    counts = np.rint(inion.read(text).data_uv / uv_per_count()).astype(np.int32)
    writer = Writer(path)
    writer.begin(Header(signal=HEADSET_SIGNAL, synthetic=True))
    for number, start in enumerate(range(0, counts.shape[1], _COMMIT_SAMPLES), 1):
        block = counts[:, start : start + _COMMIT_SAMPLES]
        if number % 14_000:
            writer.add(block, np.full(block.shape, 0 if number % 240 else Flag.STEP, np.uint8))
        else:
            writer.add_gap(block.shape[1])
        writer.commit()
    writer.close()


def memory_rows() -> list[list[str]]:
    rows = [["File", *(f"`{name}`" for name in WORKFLOWS)]]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        *_, text = write_recordings(folder)
        recorded, out = folder / "night.inion", folder / "out"
        write_as_recorded(text, recorded)

        def measure(label: str, path: Path, *flags: str) -> None:
            rows.append([label])
            for workflow in WORKFLOWS:
                cost = cost_of([INION, "analyze", path, "--workflow", workflow, *flags, "--out", out])
                rows[-1].append(f"{cost.peak_bytes / 1e6:.0f}")
                shutil.rmtree(out)

        measure("`.inion`", recorded)
        measure("`.inion`, with a reference and a filter", recorded, "--reference", "average", "--filter", "1-30")
        measure("NeuraDock text, five samples a row", text, *ORDER)
        for suffix, label in EXPORTS.items():
            exported = recorded.with_suffix(suffix)
            cost_of([INION, "export", recorded, exported])
            measure(label, exported, *(ORDER if suffix == ".txt" else ()))
            exported.unlink()
    return rows
