"""Takes the views elsewhere: aggregate tables, database targets, view files and Spark."""
