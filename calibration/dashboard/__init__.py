"""A lead's view of a project: its first page, and its transcripts."""
