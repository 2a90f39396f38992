"""The API's routes for a project and its data. The queue, jobs and reports keep theirs in their own rooms."""
