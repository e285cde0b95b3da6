"""File servers that are reached through a login: SFTP and FTP."""
