"""The .inion file, in which sessions are recorded."""
