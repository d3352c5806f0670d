"""The Recording value, and one module a file format."""
