"""Whole studies: every recording in a folder, analysed in parallel, with one summary table."""
