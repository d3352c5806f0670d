"""Stream ten seconds into a NumPy array.

python stream_to_numpy.py demo/session.inion
"""

import sys

import numpy as np

import inion

# With a headset: inion.stream(device="NAME", duration_s=10)
with inion.stream(replay=sys.argv[1], fast=True, duration_s=10) as stream:
    data_uv = np.concatenate([block.data_uv for block in stream], axis=1)

freqs_hz, psd = inion.welch(data_uv, 250, nperseg=500)
print(f"{data_uv.shape[0]} channels, {data_uv.shape[1]} samples, {np.isnan(data_uv[0]).sum()} missing")
print(f"Power at 10 Hz: {psd[:, freqs_hz == 10].mean():.2f} uV^2/Hz")
