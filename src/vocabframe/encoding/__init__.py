"""Text to IDs and back, with a vocabulary of any method."""
