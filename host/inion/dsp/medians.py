"""Many medians of a few values each."""

import numpy as np

from inion.dsp.native import Doubles


def medians(values: Doubles, axis: int) -> Doubles:
    """`np.median` of values without NaN. NumPy sorts short rows several times as fast as it partitions them."""
    ordered = np.moveaxis(values, axis, -1).copy()
    ordered.sort()
    count = ordered.shape[-1]
    return (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2
