"""A result as data, and in words and tables."""
