"""A project's stored scores, the jobs that run `scorers` to make them, and its endpoints."""
