"""Answers within the limits of the hardware, the code and the science."""
