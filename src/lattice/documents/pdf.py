"""Reads a PDF's text, and the e-invoice that it may carry."""

import logging
import re
import unicodedata
from io import BytesIO

from lattice.documents.document import Document
from lattice.documents.pdf_layout import page_text
from lattice.documents.reading import Reading
from lattice.lir.errors import FileError
from lattice.text.decoding import tidy

logging.getLogger("pypdf").addHandler(logging.NullHandler())


def is_pdf(data: bytes) -> bool:
    return data.lstrip().startswith(b"%PDF-")


def read_pdf(data: bytes, reading: Reading) -> Document:
    import pypdf

    try:
        pdf = pypdf.PdfReader(BytesIO(data))
        reading.allowance.pages.take(len(pdf.pages))
        texts = [tidy(page_text(page)) for page in pdf.pages]
        embedded = [(each.name, each.content) for each in pdf.attachment_list]
    except FileError:
        raise
    except pypdf.errors.FileNotDecryptedError:
        raise FileError("the PDF needs a password", fix="save a copy without one") from None
    except Exception as error:  # A damaged PDF can make pypdf raise anything.
        raise FileError(f"the PDF is damaged ({error})", fix="export it again") from None
    if not any(texts):
        raise FileError("the PDF has no text", fix="check that it was saved")
    text = "\n\n".join(filter(None, texts)).encode(errors="replace").decode()
    text = re.sub("[ﬀ-ﬆ]", lambda ligature: unicodedata.normalize("NFKC", ligature[0]), text)
    document = Document(reading.name, text)
    if blank := [str(number) for number, text in enumerate(texts, 1) if not text]:
        document.warnings.append(f"no text on page {', '.join(blank)}, which may be scanned")
    # Embedded XML goes through the table of readers, where an e-invoice gains its `invoice`.
    for name, content in embedded:
        if name.lower().endswith(".xml") and "invoice" not in document.fields:
            found = reading.attachment(name, content).fields
            document.fields |= {"invoice": found["invoice"]} if "invoice" in found else {}
    return document
