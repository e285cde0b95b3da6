"""The views for plain DuckDB. `live.py` binds the rule to globs, and `named.py` to the files that there are now."""
