"""The headset's firmware. docs/protocol.md describes what it sends."""
