"""What is known of text itself: scripts, ICU's words, n-grams and hashes."""
