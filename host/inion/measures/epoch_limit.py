"""How far an epoch may swing."""

from inion.quality.gate import BAD_CHANNEL_SHARE
from inion.quality.seconds import Mask
from inion.recording.model import Floats

_LIMIT_UV = 100.0


def limit_for(epochs_uv: Floats, times_s: Floats) -> float:
    return _LIMIT_UV


def unusable_sites(swings_uv: Floats, times_s: Floats, stated_uv: float | None) -> tuple[Mask, float]:
    """Of trials × sites, those that are over a limit too often, and that limit."""
    limit_uv = stated_uv or _LIMIT_UV
    too_often = (swings_uv > limit_uv).sum(axis=0) > BAD_CHANNEL_SHARE * len(swings_uv)
    return too_often & ~too_often.all(), limit_uv
