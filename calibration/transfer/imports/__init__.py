"""Users' files into a project: every row is checked first, and then stored in short transactions."""
