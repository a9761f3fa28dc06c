"""A sparse matrix with labelled rows and columns."""
