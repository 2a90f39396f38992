"""Plumbing that knows nothing of ratings or scores."""
