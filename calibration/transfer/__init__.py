"""A project's data on its way in or out: import, export, archive, deletion."""
