"""Figures as plain values (`plot.py`), the two ways to draw them, and those that several workflows share."""
