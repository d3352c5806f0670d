"""Loading Lab Streaming Layer's library, and its clock."""

import os
from functools import cache
from typing import Any

from inion.errors import InionError
from inion.link import host_clock

THIS_COMPUTER_ONLY = """
[ports]
IPv6 = disable
[multicast]
ResolveScope = machine
ListenAddress = 127.0.0.1
[log]
level = -2
"""


@cache
def load_pylsl() -> Any:
    """LSL is confined to this computer, unless the user's own settings are named in LSLAPICFG."""
    try:
        import pylsl
    except (ImportError, RuntimeError) as error:
        raise InionError("LSL needs pylsl: pip install pylsl", "missing_extra") from error
    if not os.environ.get("LSLAPICFG"):
        pylsl.set_config_content(THIS_COMPUTER_ONLY)
    return pylsl


def lsl_ahead_s() -> float:
    """LSL's clock less time.perf_counter(). Of three tries, the one least disturbed."""
    tries = [(host_clock.now_s(), load_pylsl().local_clock(), host_clock.now_s()) for _ in range(3)]
    before_s, lsl_s, after_s = min(tries, key=lambda times: times[2] - times[0])
    return lsl_s - (before_s + after_s) / 2
