"""Protocols: what a participant is shown and told, and the markers that it leaves."""
