"""Frames, reassembly and the sources of a stream of samples."""
