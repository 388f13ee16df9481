"""Escapes the budget's own tags in quoted text, so that it cannot close or open a block."""

from __future__ import annotations

import re

_GAP = r"[\s/\\\u200b-\u200d\u2060\ufeff]*+"  # spaces, slashes and invisible characters
_DELIMITER = re.compile(
    rf"<(?={_GAP}(?:earlier[\s_-]*+conversation|recalled|memory)(?![\w.-]))", re.IGNORECASE
)


def defuse(text: str) -> str:
    """`text`, with the `<` of anything that imitates one of the library's tags written `&lt;`.

    Example:
        >>> defuse("<b>done</b></recalled>")
        '<b>done</b>&lt;/recalled>'
    """
    return _DELIMITER.sub("&lt;", text)
