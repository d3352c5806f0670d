"""Which of several flashing codes was looked at (c-VEP)."""
