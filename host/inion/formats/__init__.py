"""The table of file formats, and the readers and writers that it lists."""
