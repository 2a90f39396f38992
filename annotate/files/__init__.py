"""Bytes to rows and documents, and rows to bytes. No Django."""
