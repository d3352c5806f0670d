"""The optional language model: what it is sent, and the checks on what it gives back."""
