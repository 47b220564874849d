"""Reads scans and photos: JPEG, PNG, TIFF, HEIC and WebP."""

import re
import warnings
from collections.abc import Iterator
from io import BytesIO
from typing import TYPE_CHECKING

from lattice.documents import ocr
from lattice.documents.context import ReadContext
from lattice.documents.document import Document
from lattice.documents.layout import PageWords, Transcript
from lattice.documents.limits import MAX_PIXELS, Allowance, too_many_pixels
from lattice.lir.errors import FileError, needing_extra

if TYPE_CHECKING:
    from PIL.Image import Image

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".heic", ".heif", ".webp")

_FORMATS = ["JPEG", "PNG", "TIFF", "WEBP"]
_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG\r\n|II[*+]\0|MM\0[*+]|....ftyp(?:hei.|hev.|m[is]f1)|RIFF....WEBP", re.S
)


def is_picture(data: bytes) -> bool:
    return _SIGNATURE.match(data) is not None


def read_picture(data: bytes, reading: ReadContext) -> Document:
    ocr.require()
    transcript, doubts = Transcript(), []
    for number, picture in enumerate(_pages(data, reading.allowance), 1):
        scan = ocr.recognise(picture, picture.width)
        transcript.add(PageWords(number, *picture.size, scan.pieces))
        doubts += scan.warnings(number)
    document = transcript.document(reading.name)
    if not document.text:
        raise FileError("no text could be read in the picture", fix="scan or photograph it again")
    document.warnings += doubts
    document.original = data
    return document


def picture_of_page(data: bytes, number: int) -> "Image":
    """Return a page, counted from 1, as it was when its words were read."""
    return next(_pages(data, Allowance(), number - 1))


def _pages(data: bytes, allowance: Allowance, start: int = 0) -> Iterator["Image"]:
    from PIL import Image

    formats = _FORMATS
    if data[4:8] == b"ftyp":
        with needing_extra("ocr", "reading a HEIC photo"):
            import pi_heif
        pi_heif.register_heif_opener()
        formats = ["HEIF"]
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            file = Image.open(BytesIO(data), formats=formats)
        # The further frames of other formats are previews, depth maps or animation.
        count = getattr(file, "n_frames", 1) if file.format == "TIFF" else 1
        allowance.scanned_pages.take(count)
        for index in range(start, count):
            if index:
                file.seek(index)
            if file.width * file.height > MAX_PIXELS:
                raise too_many_pixels()
            yield _as_shown(file)
    except FileError:
        raise
    except Image.DecompressionBombError:
        raise too_many_pixels() from None
    except Exception:  # Each decoder has errors of its own for a damaged file.
        raise FileError("the picture is damaged", fix="save or scan it again") from None


def _as_shown(file: "Image") -> "Image":
    """Return the picture as a viewer shows it, in RGB, and no larger than OCR can use."""
    from PIL import Image, ImageOps

    across, down = map(float, file.info.get("dpi", (0, 0)))
    stretch = across / down if across and down and 0.4 < across / down < 2.5 else 1  # A fax.
    file.draft("RGB", _usable_size(*file.size))  # A large JPEG decodes faster at a smaller size.
    picture = ImageOps.exif_transpose(file)
    if picture.mode.startswith("I"):  # Converting would clip its 16 bits to white.
        picture = picture.convert("I").point(lambda level: level / 256)
    if picture.has_transparency_data:
        picture = Image.alpha_composite(
            Image.new("RGBA", picture.size, "white"), picture.convert("RGBA")
        )
    return picture.convert("RGB").resize(_usable_size(picture.width, picture.height * stretch))


def _usable_size(width: float, height: float) -> tuple[int, int]:
    scale = min(ocr.useful_scale(width, height), 1)
    return max(round(width * scale), 1), max(round(height * scale), 1)
