"""The gate between a decoded command and a tool."""
