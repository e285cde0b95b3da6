"""The only commands that destroy data: `erase` and `expire`."""
