"""A table in a database. `base.py` has the interface, and `merge.py` the steps that all databases share."""
