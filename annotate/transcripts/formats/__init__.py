"""Transcripts in this product's format and in other tools', one parser a file. `files` lists them. No Django."""

from annotate.transcripts.formats.files import read_conversations, write_conversations

__all__ = ["read_conversations", "write_conversations"]
