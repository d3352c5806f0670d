"""Where the firmware that ships with this package is."""

from importlib.resources import files
from pathlib import Path

# A wheel has it inside the package. An editable install leaves it at the top of the checkout.
_PACKAGE = Path(str(files("inion") / "py.typed")).parent
FIRMWARE = _PACKAGE / "firmware" if (_PACKAGE / "firmware").is_dir() else _PACKAGE.parents[1] / "firmware"
DEFAULT_BOARD = FIRMWARE / "boards" / "esp32s3_ads1299.py"
