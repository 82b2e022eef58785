"""Harris's method: letter variety finds the cuts in words, and the cuts guide a vocabulary."""
