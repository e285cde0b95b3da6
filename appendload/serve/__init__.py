"""The read-only HTTP API, which serves the status page too."""
