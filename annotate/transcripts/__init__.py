"""Conversations: as values, as files and as stored rows."""
