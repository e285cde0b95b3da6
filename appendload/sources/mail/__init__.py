"""Attachments in a mailbox."""
