"""The route gate as a part of `inion live`."""
