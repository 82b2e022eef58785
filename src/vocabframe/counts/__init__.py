"""`Counts`: counting, adding, mixing, groups, and their file."""
