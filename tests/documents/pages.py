"""Draws small PDFs, and pictures of them."""

from io import BytesIO

import pypdfium2
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from lattice.documents import read_document

WIDTH, HEIGHT = 600, 800


def pdf(*pages, **options):
    """Each page is a line of text, or a function that draws on a canvas."""
    file = BytesIO()
    canvas = Canvas(file, **{"pagesize": (WIDTH, HEIGHT), "invariant": True} | options)
    for page in pages:
        if callable(page):
            page(canvas)
        elif page:
            canvas.drawString(50, 700, page)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def table(*rows, top=700, across=130, right_aligned=()):
    """Draws a column at a time, as some programs do."""

    def draw(canvas):
        for column, cells in enumerate(zip(*rows, strict=True)):
            for row, cell in enumerate(cells):
                x, y = 50 + across * column, top - 16 * row
                if row and column in right_aligned:
                    canvas.drawRightString(x + across - 10, y, cell)
                else:
                    canvas.drawString(x, y, cell)

    return draw


def together(*drawings):
    return lambda canvas: [draw(canvas) for draw in drawings]


def picture_of(data, scale=2):
    with pypdfium2.PdfDocument(data) as document:
        return document[0].render(scale).to_pil().convert("RGB")


def showing(picture):
    return lambda canvas: canvas.drawImage(ImageReader(picture), 0, 0, *canvas._pagesize)


def encoded(picture, kind, **options):
    file = BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def text_of(data):
    document = read_document("a", data)
    assert document.error is None
    return document.text
