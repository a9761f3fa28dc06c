"""From a Corpus to a Matrix of counts."""
