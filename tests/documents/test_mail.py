import base64
from io import BytesIO

import compressed_rtf
import pytest
from asn1crypto import cms
from PIL import Image

from lattice.documents import read_document
from lattice.tables import open_table
from tests.documents.office import compound_file, docx, mail, paragraph, properties, ubl

BODY = "Die Kanne für 1.249,50 € kam zerbrochen an, darum bitte ich um eine Erstattung des Preises."
HEAD = b"From: shop@example.com\nMIME-Version: 1.0\n"


def read(message):
    return read_document("a.eml", message if isinstance(message, bytes) else message.as_bytes())


def multipart(kind, *parts):
    mark = kind.encode()
    inner = b"".join(b"--%s\n%s\n" % (mark, part) for part in parts)
    return b"Content-Type: multipart/%s; boundary=%s\n\n%s--%s--\n" % (mark, mark, inner, mark)


@pytest.mark.parametrize("cte", ["8bit", "quoted-printable", "base64"])
@pytest.mark.parametrize("charset", ["utf-8", "iso-8859-15", "gb18030"])
def test_the_body_is_decoded(cte, charset):
    data = mail(BODY, cte=cte, charset=charset).as_bytes()
    padded = data.replace(cte.encode(), cte.encode() + b" ")
    for each in data, padded, data.replace(b"\n", b"\r\n"), data.replace(b"\n", b"\r"):
        assert read(each).text == BODY


@pytest.mark.parametrize(
    ("declared", "actual"),
    [("iso-8859-1", "cp1252"), ("us-ascii", "utf-8"), ("utf-8", "cp1252"), ("x-unknown", "utf-8")],
)
def test_a_misdeclared_charset_loses_nothing(declared, actual):
    head = f"Subject: Grüße für März\nContent-Type: text/plain; charset={declared}\n\n"
    document = read(HEAD + (head + BODY).encode(actual))
    assert (document.text, document.fields["subject"]) == (BODY, "Grüße für März")


def test_headers_are_decoded():
    assert read(
        b"From: =?utf-8?q?M=C3=BCller=2C_GmbH?= <m@example.com>\r\n"
        b'To: "Desk" <desk@example.org>,\r\n\tb@example.org\r\n'
        b"Subject: =?iso-8859-1?q?Rechnung_f=FCr?=\r\n =?utf-8?b?IE3DpHJ6?= 2025\r\n"
        b"Date: Tue, 4 Mar 2025 09:30:00 +0100 (CET)\r\nMessage-ID:\r\n <1@example.com>\r\n\r\nHi"
    ).fields == {
        "from": '"Müller, GmbH" <m@example.com>',
        "to": "Desk <desk@example.org>, b@example.org",
        "subject": "Rechnung für März 2025",
        "date": "2025-03-04T09:30:00+01:00",
        "message_id": "<1@example.com>",
        "reply": "Hi",
        "thread": {
            "message_id": "<1@example.com>",
            "references": [],
            "subject": "Rechnung für März 2025",
            "sender": "m@example.com",
            "reply_to": "m@example.com",
            "automatic": None,
        },
    }


def test_a_name_cannot_pass_for_another_address_and_a_bad_date_is_left_out():
    fields = read(b"From: =?utf-8?q?=3Cboss=40example.org=3E?= <x@example.com>\nDate: soon\n\n.")
    assert fields.fields["from"] == '"<boss@example.org>" <x@example.com>'
    assert fields.fields["date"] is None


def test_text_that_only_resembles_headers_stays_whole():
    text = "From: billing@example.com\nInvoice: 17\nTotal: 50.00\n\nThank you"
    assert read_document("a.txt", text.encode()).text == text


def test_flowed_lines_are_joined():
    head = HEAD + b"Content-Type: text/plain; format=flowed"
    body = b"\n\nPay 1 \n250 now.\n From us\n> old \n> line\n-- \nShop"
    assert read(head + body).text == "Pay 1 250 now.\nFrom us\n> old line\n--\nShop"
    assert read(head + b"; delsp=yes\n\nINV-12 \n345").text == "INV-12345"


def test_the_html_form_is_read_with_the_files_between_its_pieces():
    html = b"Content-Type: text/html\n\n"
    file = b"Content-Type: text/plain\nContent-Disposition: inline; filename=a.txt\n\nInside"
    pieces = multipart("mixed", html + b"<p>Above</p>", file, html + b"<p>Below</p>")
    document = read(HEAD + multipart("alternative", b"\nOpen this in a browser", pieces))
    assert document.text == "Above\n\nBelow"
    assert [(each.name, each.text) for each in document.attachments] == [("a.txt", "Inside")]
    assert read(HEAD + multipart("alternative", b"\nPlain", html + b"<img>")).text == "Plain"


def enveloped(content):
    inner = {"content_type": "data", "content": content}
    signed = {"version": 1, "digest_algorithms": [], "encap_content_info": inner}
    signed["signer_infos"] = []
    return cms.ContentInfo({"content_type": "signed_data", "content": signed}).dump()


def test_signed_mail_is_read_and_encrypted_mail_says_so():
    inner = mail("Signed", attached={"a.txt": "Inside"}).as_bytes()
    signature = b"Content-Type: application/pkcs7-signature; name=smime.p7s\n\nAAAA"
    opaque = b"Content-Type: application/pkcs7-mime\nContent-Transfer-Encoding: base64\n\n"
    for content in (
        multipart("signed", inner, signature),
        opaque + base64.encodebytes(enveloped(inner)),
    ):
        document = read(HEAD + content)
        assert (document.text, [x.name for x in document.attachments]) == ("Signed", ["a.txt"])
    assert "encrypted" in read(HEAD + multipart("encrypted", b"\nVersion: 1", b"\nxyz")).error


def test_attachments_are_documents_and_a_bad_one_fails_alone():
    files = {"a.dat": docx(paragraph("In Word")), "b.pdf": b"%PDF-1.7 cut", "c.xml": ubl()}
    document = read(mail(attached=files | {"fwd.eml": mail("Earlier", attached=files)}))
    assert (document.error, document.text) == (None, "Hello")
    *direct, forwarded = document.attachments
    assert (forwarded.text, forwarded.fields["subject"]) == ("Earlier", "Order")
    for word, damaged, invoice in direct, forwarded.attachments:
        assert word.text == "In Word"
        assert "damaged" in damaged.error
        assert invoice.fields["invoice"]["total"] == 119


@pytest.mark.parametrize(
    ("given", "name"),
    [("../../März.txt", "März.txt"), ("C:\\x\\a.txt", "a.txt"), ("..", "attachment-1")],
)
def test_an_attachments_name_is_no_path(given, name, tmp_path):
    assert read(mail(attached={given: "text"})).attachments[0].name == name
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("size", "shown", "is_kept"),
    [
        ((180, 60), "", False),
        ((1200, 400), 'height="50"', False),
        ((600, 900), "", True),
        ((1500, 2000), 'style="height: 120px"', True),
    ],
)
def test_a_logo_is_no_attachment_but_a_photo_in_the_body_is(size, shown, is_kept):
    Image.new("L", size, 255).save(picture := BytesIO(), "PNG")
    message = mail(f'<p>See</p><img {shown} src="cid:p1">', subtype="html")
    # Only its header is left, which gives its size and keeps OCR out of this test.
    message.add_related(picture.getvalue()[:60], "image", "png", cid="<p1>", filename="p.png")
    assert [each.name for each in read(message).attachments] == ["p.png"] * is_kept


def test_the_limits_on_attachments_nesting_and_parts():
    part = b"Content-Disposition: attachment; filename=a.txt\n\nx"
    assert len(read(HEAD + multipart("mixed", *[part] * 500)).attachments) == 500
    assert "500 attachments" in read(HEAD + multipart("mixed", *[part] * 501)).error
    assert "5,000 parts" in read(HEAD + multipart("mixed", *[b"\nx"] * 6000)).error
    wrapper = HEAD + b"Content-Type: message/rfc822\n\n"
    document = read(wrapper * 30 + HEAD)
    for _ in range(11):
        assert document.error is None
        (document,) = document.attachments
    assert "10 levels" in document.error
    assert "nested too deeply" in read(wrapper * 3000 + HEAD).error


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_a_mailbox_gives_a_row_for_each_message_with_the_declared_fields(tmp_path, end):
    bodies = [b"One\n\n>From here on", b"Two\n\nFrom now on, pay by card"]
    separator = b"From shop@example.com Tue Mar  4 09:30:00 +0000 2025\n"
    mails = (separator + HEAD + b"Subject: %d\n\n%s\n\n" % each for each in enumerate(bodies))
    (tmp_path / "in.mbox").write_bytes(b"".join(mails).replace(b"\n", end))
    schema = {"properties": {name: {"type": "string"} for name in ("name", "text", "subject")}}
    assert [row.value for row in open_table(tmp_path / "in.mbox", schema | {"type": "object"})] == [
        {"name": "in.mbox#1", "text": "One\n\nFrom here on", "subject": "0"},
        {"name": "in.mbox#2", "text": "Two\n\nFrom now on, pay by card", "subject": "1"},
    ]


def outlook(values, **storages):
    return read_document("a.msg", compound_file(properties(values, 32, **storages)))


def test_an_outlook_file_is_read_like_any_mail():
    earlier = properties({0x001A: "IPM.Note", 0x0037: "Earlier", 0x1000: "Old text"}, 24)
    document = outlook(
        {
            0x0037: "Grüße",
            0x0039: (1741080600 + 11644473600) * 10**7,
            0x0C1A: "Shop",
            0x0C1F: "/O=EXCHANGE/CN=SHOP",
            0x5D01: "shop@example.com",
            0x1000: "Plain",
            0x1013: "<table><tr><td>Чай<td><td>5</tr></table>".encode("cp1251"),
            0x1035: "<1@example.com>",
            0x3FDE: 1251,
        },
        recip=[
            properties({0x0C15: 1, 0x3001: "Desk", 0x3003: "desk@example.org"}),
            properties({0x0C15: 2, 0x3003: "copy@example.org"}),
        ],
        attach=[
            properties({0x3707: "u.xml", 0x3701: ubl()}),
            properties({0x3001: "Earlier", 0x3701: earlier}),
        ],
    )
    assert document.fields == {
        "from": "Shop <shop@example.com>",
        "to": "Desk <desk@example.org>",
        "subject": "Grüße",
        "date": "2025-03-04T09:30:00+00:00",
        "message_id": "<1@example.com>",
        "reply": "Чай | | 5",
        "thread": {
            "message_id": "<1@example.com>",
            "references": [],
            "subject": "Grüße",
            "sender": "shop@example.com",
            "reply_to": "shop@example.com",
            "automatic": None,
        },
    }
    invoice, forwarded = document.attachments
    assert (invoice.fields["invoice"]["number"], forwarded.text) == ("U-7", "Old text")


@pytest.mark.parametrize(
    ("rtf", "text"),
    [
        (rb"{\rtf1\ansi\ansicpg1252 Pay \'a35\par now}", "Pay £5\nnow"),
        (
            rb"{\rtf1\ansi\fromhtml1{\*\htmltag96 <table><tr><td>}\htmlrtf {\htmlrtf0 Tea"
            rb"\htmlrtf\cell x}\htmlrtf0 {\*\htmltag96 <td>}\'a35{\*\htmltag104 </table>}}",
            "Tea | £5",
        ),
    ],
)
def test_an_outlook_body_that_is_only_rich_text(rtf, text):
    assert outlook({0x1009: compressed_rtf.compress(rtf)}).text == text


def test_a_signed_outlook_file_is_opened():
    inner = mail("Signed", attached={"a.txt": "Inside"}).as_bytes()
    for content in multipart("signed", inner), enveloped(inner):
        values = {0x001A: "IPM.Note.SMIME", 0x0037: "Outer"}
        document = outlook(values, attach=[properties({0x3701: content})])
        assert (document.text, document.fields["subject"]) == ("Signed", "Outer")
        assert [each.text for each in document.attachments] == ["Inside"]
