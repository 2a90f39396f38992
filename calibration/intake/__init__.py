"""Conversations that flow in from a running chatbot, and how long they are kept."""
