"""The ways of choosing entries, a folder each."""
