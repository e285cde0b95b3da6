"""Tells how the feeds are doing: findings, the status, and the status page."""
