"""From the words of a question to the figures of a result."""
