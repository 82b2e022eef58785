"""Grow an existing BPE tokenizer, and its model, by continuing its training on a corpus."""
