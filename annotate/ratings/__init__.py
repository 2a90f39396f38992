"""Draws, the queue, the rating page, checks on raters, and adjudication."""
