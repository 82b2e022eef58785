"""From a source to its bytes: opening, unpacking and decoding."""
