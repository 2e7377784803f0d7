"""Decides which parses a file needs, and lists what they left unread."""
