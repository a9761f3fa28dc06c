"""Reading and writing files. Nothing here knows what a token or a matrix is."""
