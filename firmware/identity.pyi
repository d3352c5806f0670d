"""Written by `inion flash`, for one headset."""

NAME: str
KEY: bytes
