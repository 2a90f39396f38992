"""The rater's pages, and the lead's."""
