"""The status page: templates and one style sheet, with no script and no outside asset."""
