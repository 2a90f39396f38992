"""Users, projects, roles, tokens and the activity log."""
