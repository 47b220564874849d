"""Writes small mails, Outlook files, Word files, workbooks and e-invoices."""

import struct
import zipfile
from email.message import EmailMessage
from io import BytesIO

import openpyxl

_END, _NONE = 0xFFFFFFFE, 0xFFFFFFFF
_OFFICE = "http://schemas.openxmlformats.org/"


def mail(body="Hello", *, attached=(), **content):
    message = EmailMessage()
    message["From"], message["To"] = "Shop <shop@example.com>", "desk@example.org"
    message["Subject"] = "Order"
    message.set_content(body, **content)
    for name, data in dict(attached).items():
        kind = {"maintype": "application", "subtype": "octet-stream"}
        message.add_attachment(data, filename=name, **kind if isinstance(data, bytes) else {})
    return message


def properties(values, header_bytes=8, **storages):
    """An Outlook storage: numbers go in its table, and each text or binary in a stream."""
    table, streams = bytes(header_bytes), {}
    for key, value in values.items():
        if isinstance(value, int):
            table += struct.pack("<HHIQ", 3, key, 0, value)
        elif isinstance(value, str):
            streams[f"__substg1.0_{key:04X}001F"] = value.encode("utf-16-le")
        else:
            streams[f"__substg1.0_{key:04X}{'0102' if isinstance(value, bytes) else '000D'}"] = (
                value
            )
    for kind, each in storages.items():
        streams |= {f"__{kind}_version1.0_#{at:08X}": x for at, x in enumerate(each)}
    return streams | {"__properties_version1.0": table}


def compound_file(tree):
    """Storages are dicts, and streams are bytes, of under 4,096 each and 60,000 in all."""
    entries, small, links = [], bytearray(), []

    def add(name, value, sibling):
        entries.append(entry := [name, 2, sibling, _NONE, _END, 0])
        number = len(entries) - 1
        if isinstance(value, dict):
            entry[1] = 1
            for each in value.items():
                entry[3] = add(*each, entry[3])
        elif value:
            entry[4:] = len(links), len(value)
            links.extend([*range(len(links) + 1, len(links) + -(-len(value) // 64)), _END])
            small.extend(padded(value, 64))
        return number

    def padded(data, size=512, filler=b"\0"):
        return bytes(data) + filler * (-len(data) % size)

    def table(numbers):
        return padded(struct.pack(f"<{len(numbers)}I", *numbers), filler=b"\xff")

    add("Root Entry", tree, _NONE)
    entries[0][1], entries[0][4:] = 5, (1, len(small))
    directory = b"".join(
        struct.pack("<64sHBB", name.encode("utf-16-le"), 2 * len(name) + 2, kind, 1)
        + struct.pack("<III36xIQ", _NONE, *rest)
        for name, kind, *rest in entries
    )
    parts, chain, starts = [padded(small), table(links), padded(directory)], [0xFFFFFFFD], []
    for part in parts:
        starts.append(len(chain))
        chain += [*range(len(chain) + 1, len(chain) + len(part) // 512), _END]
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack("<16x5H10x", 62, 3, 0xFFFE, 9, 6)
    header += struct.pack("<9I", 1, starts[2], 0, 4096, starts[1], len(parts[1]) // 512, _END, 0, 0)
    return padded(header, filler=b"\xff") + table(chain) + b"".join(parts)


def paragraph(text):
    return f"<w:p>{run(text)}</w:p>"


def run(text, style=""):
    return f"<w:r><w:rPr>{style}</w:rPr><w:t>{text}</w:t></w:r>"


def docx(body, prologue="", **parts):
    """`parts` are those beside the body, by their kind: header, footer or footnotes."""

    def relationships(targets):
        each = (f'<Relationship Type="{_OFFICE}{kind}" Target="{to}"/>' for kind, to in targets)
        return f"<Relationships>{''.join(each)}</Relationships>"

    file = BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("_rels/.rels", relationships([("officeDocument", "word/document.xml")]))
        related = relationships((kind, f"{kind}.xml") for kind in parts)
        archive.writestr("word/_rels/document.xml.rels", related)
        for name, xml in (parts | {"document": f"<w:body>{body}</w:body>"}).items():
            root = f'<w:{name} xmlns:w="{_OFFICE}wordprocessingml/2006/main">{xml}</w:{name}>'
            archive.writestr(f"word/{name}.xml", prologue + root)
    return file.getvalue()


def ubl(number="U-7", total="119.00", root="Invoice", more=""):
    return f"""<{root} xmlns="urn:oasis:names:specification:ubl:schema:xsd:{root}-2">
      <ID>{number}</ID><IssueDate>2025-03-04</IssueDate>{more}
      <DocumentCurrencyCode>EUR</DocumentCurrencyCode>
      <AccountingSupplierParty><Party>
        <PartyName><Name>Möbelhaus</Name></PartyName>
        <PartyLegalEntity><RegistrationName>Möbel AG</RegistrationName></PartyLegalEntity>
      </Party></AccountingSupplierParty>
      <AccountingCustomerParty><Party>
        <PartyName><Name>Tea &amp; Co</Name></PartyName>
      </Party></AccountingCustomerParty>
      <TaxTotal><TaxAmount currencyID="SEK">210.00</TaxAmount></TaxTotal>
      <TaxTotal><TaxAmount currencyID="EUR">19.00</TaxAmount></TaxTotal>
      <LegalMonetaryTotal>
        <LineExtensionAmount>100.00</LineExtensionAmount>
        <TaxExclusiveAmount>100.00</TaxExclusiveAmount>
        <TaxInclusiveAmount>{total}</TaxInclusiveAmount>
        <PayableAmount>69.00</PayableAmount>
      </LegalMonetaryTotal>
      <{root}Line>
        <ID>1</ID><InvoicedQuantity>4</InvoicedQuantity>
        <LineExtensionAmount>100.00</LineExtensionAmount>
        <Item><Name>Stool</Name></Item><Price><PriceAmount>25.000</PriceAmount></Price>
      </{root}Line>
    </{root}>""".encode()


def workbook_needing_choices():
    """Its second row is hidden, and its amounts are in two currencies."""
    book, file = openpyxl.Workbook(), BytesIO()
    for row in (["text", "amount"], ["a", "€1"], ["b", "€2"], ["c", "$3"]):
        book.active.append(row)
    book.active.row_dimensions[3].hidden = True
    book.save(file)
    return file.getvalue()
