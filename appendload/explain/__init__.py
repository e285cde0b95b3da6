"""Tells why a key has its row, and what became of a file."""
