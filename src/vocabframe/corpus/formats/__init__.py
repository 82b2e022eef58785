"""From bytes to documents: a module for each format, and what they share."""
