"""Trying a judge on rated conversations, and searching for a better one. No Django."""
