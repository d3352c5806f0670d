"""The live view: its server and its page."""
