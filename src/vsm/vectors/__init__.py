"""Word vectors, the queries that they answer, and other programs' vector files."""
