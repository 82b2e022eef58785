"""Trim an existing tokenizer, and its model, to what a corpus and the user need."""
