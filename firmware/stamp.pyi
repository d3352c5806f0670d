"""Written by `inion flash`, to say what a folder of firmware was made from."""

FIRMWARE_HASH: str
BOARD_FILE: str
