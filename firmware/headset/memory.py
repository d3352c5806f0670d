"""How the ring and Bluetooth share the ESP32's two pools of memory.

Bluetooth allocates from ESP-IDF's heap, for every packet. Python has a heap of its own, which grows out of ESP-IDF's
largest free block and at least doubles when it does. `gc.mem_free()` adds the two, so it cannot size the ring.
"""

import gc

import esp32
from micropython import const

_FOR_BLUETOOTH_BYTES = const(30_000)
# For handshakes, pairing secrets and garbage. If Python ran short, it would take all that was left for Bluetooth.
_FOR_PYTHON_BYTES = const(12_000)


def bluetooth_bytes() -> int:
    """The largest free block of ESP-IDF's heap."""
    return max(region[2] for region in esp32.idf_heap_info(esp32.HEAP_DATA))


def ring_bytes() -> int:
    """The size of the largest buffer that leaves both pools what they need."""
    gc.collect()
    block_bytes = bluetooth_bytes()
    python_free_bytes = gc.mem_free() - block_bytes
    spare_bytes = block_bytes - _FOR_BLUETOOTH_BYTES
    # A new part of Python's heap also holds the collector's tables: 13 bytes for each 512, and at least 2 kB.
    usable_bytes = min(spare_bytes // 525 * 512, spare_bytes - 2048)
    if usable_bytes < gc.mem_alloc() + python_free_bytes:
        return python_free_bytes - _FOR_PYTHON_BYTES  # the heap cannot double, so the ring must fit in it as it is
    return usable_bytes
