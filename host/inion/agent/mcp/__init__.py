"""One folder of recordings, served to an assistant under masked names."""
