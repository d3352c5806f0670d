"""Power over time and frequency around markers, against a baseline before them."""
