"""The digest: what code copies from folded messages into the request."""

from langchain_ctxbudget.digest.build import Digest, build_digest
from langchain_ctxbudget.digest.notes import Note
from langchain_ctxbudget.digest.values import Value, values_in

__all__ = ["Digest", "Note", "Value", "build_digest", "values_in"]
