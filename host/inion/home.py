"""Where this user's keys, settings and downloads live."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    """`INION_HOME`, or the platform's folder for settings. It may not exist yet."""
    return Path(os.environ.get("INION_HOME") or platformdirs.user_config_dir("inion", appauthor=False))
