"""Telling people what needs them: alerts, where they go, and each delivery."""
