"""Many recordings analysed in parallel."""
