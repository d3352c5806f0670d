"""Spectra, filters and the number parser, computed in C."""
