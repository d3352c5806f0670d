"""BIDS: the side files of a recording, and adding recordings to a data set."""
