"""A study's front page and its figures."""
