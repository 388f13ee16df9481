"""The marks that tell a model what is missing from a result, and how to read it."""

from __future__ import annotations


def way_to_read(handle: str) -> str:
    return f'recall_history("{handle}")'


def mark(missing: str, handle: str) -> str:
    return f"[… {missing}; {way_to_read(handle)} has all]"


def mark_after_own_function(handle: str) -> str:
    """A user's function does not say what it left out."""
    return f"[shortened; {way_to_read(handle)} has all]"
