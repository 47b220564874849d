"""Draws a page of a PDF or a picture as a JPEG, so that a browser never opens a sender's file."""

from io import BytesIO

from lattice.documents.pdf import is_pdf
from lattice.documents.pictures import picture_of_page
from lattice.lir.errors import needing_extra

_QUALITY = 85


def render_page(data: bytes, page: int) -> bytes:
    """Draw a page, counted from 1, of a file that has been read. Its words' boxes fit it."""
    with needing_extra("files", "showing a document's page"):
        import PIL  # noqa: F401
    if is_pdf(data):
        from lattice.documents.pdf import reader  # PDFium loads on first use.

        picture = reader.picture_of_page(data, page)
    else:
        picture = picture_of_page(data, page)
    picture.info.clear()  # A photo's comment or place is no part of its page.
    picture.save(file := BytesIO(), "JPEG", quality=_QUALITY)
    return file.getvalue()
