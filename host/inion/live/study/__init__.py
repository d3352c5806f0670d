"""A study as the live view fills it: participants, notes, recordings, the group's result and the BIDS copy."""
