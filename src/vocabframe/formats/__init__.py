"""Other programs' tokenizer files: a module for each format, and a table in `formats.py`."""
