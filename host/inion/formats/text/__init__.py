"""Text files: tables with a header, and the rows that NeuraDock writes."""
