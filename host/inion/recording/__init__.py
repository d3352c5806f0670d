"""The Recording value, and the sites of the head."""
