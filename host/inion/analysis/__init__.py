"""The main path from a plan to a result, and the stages along it."""
