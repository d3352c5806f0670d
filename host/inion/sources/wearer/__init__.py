"""A virtual wearer: synthetic EEG that answers what was shown, and the emulated headset that records it."""
