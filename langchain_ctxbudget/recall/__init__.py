"""Brings back what left the request: on demand through a tool, or unasked as passages."""
