"""Watching production: each week's flags, its review, and what is worth an alert."""
