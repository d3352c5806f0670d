"""Judging a signal: the checks, the gate that applies them, and what the user is told."""
