"""Looking after a real headset: scan, flash and doctor."""
