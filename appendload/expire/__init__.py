"""`expire`: drops the raw copies and the history that are older than a feed's `keep`."""
