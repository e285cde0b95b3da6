"""Database tables as a source, and the connections that publishing uses too."""
