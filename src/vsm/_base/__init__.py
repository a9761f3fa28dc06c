"""Types, argument checks and small helpers that know nothing about text."""
