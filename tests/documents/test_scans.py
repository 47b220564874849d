import struct
import sys
import zlib
from pathlib import Path

import pytest
from PIL import Image, ImageFilter, ImageOps

from lattice.documents import read_document
from tests.documents.pages import encoded, pdf, picture_of, showing, table, text_of, together

SIZE = (420, 130)
SLIP = table(
    ["Details", "Debit", "Credit"], ["Müller GmbH", "41.20", ""], ["Refund", "", "9.99"], top=90
)
TEXT = "Details | Debit | Credit\nMüller GmbH | 41.20 |\nRefund | | 9.99"


@pytest.fixture(scope="module")
def slip():
    return picture_of(pdf(SLIP, pagesize=SIZE), 1.5)


def turned_by_exif(picture):
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(picture.rotate(90, expand=True), "JPEG", exif=exif)


def transparent(picture):
    ink = Image.new("RGBA", picture.size, "black")
    ink.putalpha(ImageOps.invert(picture.convert("L")))
    return encoded(ink, "PNG")


def sixteen_bits(picture):
    levels = picture.convert("L").convert("I").point(lambda level: level * 240 + 4000)
    return encoded(levels.convert("I;16"), "PNG")


def fax(picture):
    squat = picture.resize((picture.width * 2, picture.height)).convert("1", dither=0)
    return encoded(squat, "TIFF", compression="group4", dpi=(204, 98))


@pytest.mark.parametrize("save", [turned_by_exif, transparent, sixteen_bits, fax])
def test_a_picture_is_read_as_a_viewer_shows_it(slip, save):
    document = read_document("a", save(slip))
    assert (document.text, document.warnings) == (TEXT, [])
    left, top, right, bottom = document.words[0].box
    assert ((left + right) / 2, (top + bottom) / 2) == pytest.approx((0.16, 0.28), abs=0.03)


def test_a_heic_photo_is_read():
    assert text_of((Path(__file__).parent / "slip.heic").read_bytes()) == TEXT


@pytest.mark.parametrize(("degrees", "corner"), [(90, "bl"), (180, "br"), (270, "tr"), (-4, "tl")])
def test_a_turned_or_skewed_picture_is_read_upright(slip, degrees, corner):
    picture = slip.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    document = read_document("a", encoded(picture, "PNG"))
    assert document.text == TEXT
    box = document.words[0].box
    assert "tb"[box.top > 0.5] + "lr"[box.left > 0.5] == corner


def test_each_page_of_a_tiff_is_read_and_a_blank_one_is_named(slip):
    blank = Image.new("RGB", (60, 60), "white")
    document = read_document("a", encoded(blank, "TIFF", save_all=True, append_images=[slip]))
    assert (document.text, {word.page for word in document.words}) == (TEXT, {2})
    assert document.warnings == ["page 1 is a picture in which no text could be read"]


def test_no_figure_of_a_blurred_picture_is_both_wrong_and_unmarked():
    amounts = ["8,368.56", "3,086.98", "6,853.30", "9,638.05"]
    sharp = picture_of(pdf(table(*(["Fee", x] for x in amounts), top=100), pagesize=SIZE), 1.5)
    blurred = (sharp.filter(ImageFilter.GaussianBlur(radius)) for radius in (1.9, 2))
    texts = " ".join(read_document("a", encoded(each, "PNG")).text for each in blurred)
    figures = [word for word in texts.split() if any(map(str.isdigit, word))]
    unmarked = {each for each in figures if not each.endswith("[?]")}
    assert unmarked <= set(amounts) and len(unmarked) < len(set(figures))


def test_only_a_heic_photo_needs_its_decoder(slip, monkeypatch):
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    assert text_of(encoded(slip, "PNG")) == TEXT
    photo = (Path(__file__).parent / "slip.heic").read_bytes()
    assert "`ocr` extra" in read_document("a", photo).error


def stamp(canvas):
    canvas.setFont("Helvetica", 8)
    canvas.drawString(300, 10, "Received 3 May")


def test_a_stamped_scan_is_read_with_its_stamp_once(slip):
    data = pdf(together(showing(slip), stamp), lambda c: c.drawString(9, 9, "Over"), pagesize=SIZE)
    assert text_of(data).replace("| | R", "R") == f"{TEXT}\nReceived 3 May\n\nOver"


def test_without_ocr_a_scan_names_the_extra_and_other_pages_are_read(slip, monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    scan = together(showing(slip), stamp)
    for data in (encoded(slip, "PNG"), pdf(scan, pagesize=SIZE)):
        assert "`ocr` extra" in read_document("a", data).error
    mixed = read_document("a", pdf(SLIP, showing(slip), pagesize=SIZE))
    assert mixed.text == TEXT
    assert mixed.warnings[0].startswith("page 2 was not read")


def claiming(width, height):
    """A PNG whose header gives this size."""
    data = encoded(Image.new("L", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def test_a_picture_that_cannot_be_read_says_why(slip):
    dot = Image.new("1", (1, 1))
    causes = {
        claiming(12_000, 12_000): "more than 120 million pixels",
        claiming(90_000, 90_000): "more than 120 million pixels",
        encoded(dot, "TIFF", save_all=True, append_images=[dot] * 200): "more than 200 scanned",
        encoded(slip, "JPEG")[:2000]: "damaged",
        encoded(dot, "PNG"): "no text could be read",
        encoded(Image.new("L", (30_000, 1)), "PNG"): "no text could be read",
    }
    for data, cause in causes.items():
        assert cause in read_document("a", data).error
