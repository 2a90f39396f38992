"""The pages for importing, exporting and deleting."""
