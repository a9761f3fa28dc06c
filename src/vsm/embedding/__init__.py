"""Word vectors in one call, vectors for new words, and how words change between groups."""
