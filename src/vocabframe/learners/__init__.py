"""Functions from counted words to entries. They know nothing of files, options or reports."""
