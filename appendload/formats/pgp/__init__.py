"""Opens a supplier's PGP files, through GnuPG. docs/sources.md says why it is that program and no library."""
