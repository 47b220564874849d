"""Tells the logos and icons in a mail's body from the pictures that its sender wants read."""

import re
from io import BytesIO

_LOGO_HEIGHT = 320
_LOGO_PIXELS = 160_000
_SHOWN_HEIGHT = 130
_SHRUNK_LOGO_PIXELS = 2_000_000
_HEIGHT = re.compile(r"""\sheight\s*=\s*["']?(\d{1,5})|[\s;"']height\s*:\s*(\d{1,5})px""", re.I)


def is_logo(data: bytes, content_id: str, is_inline: bool, markup: str) -> bool:
    """Say whether this is a picture in the body that is too small to be a receipt or a page.

    A logo may be stored large and shown small. A photo is stored larger still, so it is read
    however it is shown.
    """
    tag = _image_tag(content_id, markup)
    if not (is_inline or tag) or (size := _size(data)) is None:
        return False
    width, height = size
    if height <= _LOGO_HEIGHT and width * height <= _LOGO_PIXELS:
        return True
    shown = _HEIGHT.search(tag)
    is_shrunk = shown is not None and int(shown[1] or shown[2]) <= _SHOWN_HEIGHT
    return is_shrunk and width * height <= _SHRUNK_LOGO_PIXELS


def _image_tag(content_id: str, markup: str) -> str:
    found = re.search(rf"""cid:{re.escape(content_id)}["'\s>)]""", markup) if content_id else None
    if not found:
        return ""
    return markup[markup.rfind("<", 0, found.start()) : markup.find(">", found.start()) + 1]


def _size(data: bytes) -> tuple[int, int] | None:
    """Return a picture's width and height from its header, if they can be read."""
    try:
        from PIL import Image
    except ModuleNotFoundError:  # Then it stays an attachment, whose error names the extra.
        return None
    try:
        with Image.open(BytesIO(data), formats=["PNG", "JPEG", "GIF", "BMP", "WEBP"]) as picture:
            return picture.size
    except (OSError, ValueError, Image.DecompressionBombError):
        return None
