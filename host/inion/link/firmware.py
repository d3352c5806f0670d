"""Where the firmware that ships with this package is."""

from importlib.resources import files
from pathlib import Path

FIRMWARE = Path(str(files("inion") / "firmware"))
DEFAULT_BOARD = FIRMWARE / "boards" / "esp32s3_ads1299.py"
