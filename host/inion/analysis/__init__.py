"""The quality gate, the workflows and their result models."""
