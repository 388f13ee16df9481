"""The digest: a handover note that code makes by choosing and quoting from folded messages."""

from langchain_ctxbudget.digest.build import Digest, build_digest

__all__ = ["Digest", "build_digest"]
