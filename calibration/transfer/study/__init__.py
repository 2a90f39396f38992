"""From the files that a team already has to a project with a rubric."""
