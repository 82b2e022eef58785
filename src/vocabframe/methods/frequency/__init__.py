"""Vocabularies by frequency."""
