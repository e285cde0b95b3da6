"""Finds erased records in a file, and writes the file again without them."""
