"""Finding, flashing and checking a headset."""
