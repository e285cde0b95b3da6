"""A table in a database. `base.py` has the interface, and `steps.py` the steps that all databases share."""
