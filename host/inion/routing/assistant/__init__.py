"""The gate in front of an assistant that calls tools over the Model Context Protocol."""
