"""Opens a supplier's PGP files, through GnuPG. docs/pgp.md says why it is that program and no library."""
