"""A project's stored runs of `scenarios`, with their jobs and pages."""
