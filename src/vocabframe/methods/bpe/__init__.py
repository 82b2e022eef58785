"""Byte-level byte-pair encoding, learned from exact counts of pre-tokens."""
