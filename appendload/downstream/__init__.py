"""What comes after the views: aggregate tables, checks, database targets, the API and the status page."""
