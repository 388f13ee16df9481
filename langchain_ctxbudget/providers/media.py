"""The tokens of an image, PDF, audio or video, judged from its header."""

from __future__ import annotations

import io
import math
import re

from langchain_ctxbudget.messages.attachments import Media
from langchain_ctxbudget.providers.families import Family, ImageRule

# PNG, GIF, JPEG and WebP. Other bytes never reach imagesize's readers of SVG, TIFF and the like.
_IMAGE_SIGNATURE = re.compile(rb"\x89PNG|GIF8|\xff\xd8\xff|RIFF....WEBP", re.DOTALL)
_LOW_DETAIL = (512, 512)  # what OpenAI scales such an image to
_IMAGE_HEADER_BYTES = 2**20  # a broken JPEG is searched byte by byte, so the search has an end

# Assumed where the content is behind a URL or an id, or its header does not say.
_PAGES = 5
_SECONDS = 60
_BYTES_A_PAGE = 50_000
_AUDIO_BYTES_A_SECOND = 16_000
_VIDEO_BYTES_A_SECOND = 125_000
_VIDEO_TOKENS_A_SECOND = 300


def media_tokens(media: Media, family: Family) -> int:
    """What the family charges for an image, a document, a sound or a video."""
    if media.kind == "image":
        size = _LOW_DETAIL if media.low_detail and family.exact else _image_size(media.data)
        if media.low_detail and family.exact and family.image.base:
            return family.image.base
        return _image_tokens(size, family.image)
    if media.kind == "audio":
        return math.ceil(_audio_seconds(media.data) * family.audio_second)
    if media.kind == "video":
        seconds = len(media.data) / _VIDEO_BYTES_A_SECOND or _SECONDS
        return math.ceil(seconds) * _VIDEO_TOKENS_A_SECOND
    return _pages(media.data) * family.pdf_page


def _image_tokens(size: tuple[int, int] | None, rule: ImageRule) -> int:
    if not size:
        return rule.most
    shrink = min(1, rule.long_side / max(size), rule.short_side / min(size))
    cells = math.prod(math.ceil(max(1, round(side * shrink)) / rule.cell) for side in size)
    return min(rule.most, rule.base + math.ceil(cells * rule.per_cell))


def _image_size(data: bytes) -> tuple[int, int] | None:
    """The sides of an image, if its header gives them."""
    if not _IMAGE_SIGNATURE.match(data):
        return None
    import imagesize  # type: ignore[import-untyped]

    # Always a stream: imagesize takes bytes for a path, and a string for a path or a URL.
    width, height = imagesize.get(io.BytesIO(data[:_IMAGE_HEADER_BYTES]), exif_rotation=False)
    return (width, height) if width > 0 and height > 0 else None


def _audio_seconds(data: bytes) -> float:
    rate = int.from_bytes(data[28:32], "little") if data[8:16] == b"WAVEfmt " else 0
    return len(data) / (rate or _AUDIO_BYTES_A_SECOND) or _SECONDS


def _pages(data: bytes) -> int:
    """The pages that a PDF lists. Where that list is compressed, its size has to do."""
    listed = len(re.findall(rb"/Type\s{0,4}/Page\b", data))
    return listed or math.ceil(len(data) / _BYTES_A_PAGE) or _PAGES
