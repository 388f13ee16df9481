"""`archive=True`: folded messages move to the graph's store, so that checkpoints stay small."""

import hashlib

ARCHIVE_KEY = "context_archive"
"""Where the graph's state points to its archive."""


def namespace_of(thread: object) -> tuple[str, ...]:
    """Where a store keeps all that is written for a thread.

    The id is hashed, as stores refuse periods in a namespace and match namespaces by prefix.
    """
    return ("ctxbudget", "threads", hashlib.sha256(ascii(str(thread)).encode()).hexdigest()[:32])
