"""Trains a tokenizer: a pipeline, its counted words, a learner, the entries, one writer."""
