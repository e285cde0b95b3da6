"""Plans a run and does it, here or on a cluster; and the other work that adds to a ledger or its caches."""
