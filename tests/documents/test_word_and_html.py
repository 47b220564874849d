import pytest

from lattice.documents import read_document
from tests.documents.office import docx, paragraph, run


def text_of(data):
    document = read_document("a", data.encode() if isinstance(data, str) else data)
    assert document.error is None
    return document.text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<h1>Bill</h1><p>Pay\n  <b>1</b>2&nbsp;&euro;<br>now", "Bill\n\nPay 12 €\nnow"),
        ("<ul><li>One<li>Two</ul><pre>a\nb</pre>", "One\nTwo\n\na\nb"),
        ("<title>T</title><style>p{}</style><script>x</script><!-- c -->Seen", "Seen"),
        ('<div style="display: none">Preview</div><p hidden>x</p><s>$20</s>$15', "$15"),
        ("$480<sup>2</sup> on the 1<sup>st</sup>", "$480 2 on the 1st"),
        ('Sum <input value="75"><input type="hidden" value="x">', "Sum 75"),
        (
            "<table><tr><th>Item<th>Out<th>In<tr><td>Rent<td>75<td>&nbsp;<tr><td><p>Re</p>fund"
            "<td><td>75</table>",
            "Item | Out | In\nRent | 75 |\nRe fund | | 75",
        ),
        (
            "<table><tfoot><tr><td colspan=2>Total<td>3<tbody><tr><td rowspan=2>May<td>a<td>1"
            "<tr><td>b<td>2</table>",
            "May | a | 1\n| b | 2\nTotal | | 3",
        ),
        (
            "<table><tr><td><td><p>Dear all</p><table><tr><td>Tea<td>4</table><td></table>",
            "Dear all\n\nTea | 4",
        ),
        (
            "<style>/* x */ .a,#b{display:none} .a.open{display:inline} p::x{display:none}"
            ".old{text-decoration:line-through} @media (max-width:9px){.c{display:none}}</style>"
            "<i class=a>9</i><i class=old>120</i><i class=c>84</i><i class='a open'>.20</i>",
            "84.20",
        ),
        ('<p style="display:flex"><b>Qty 2</b><b>150.00</b>', "Qty 2 | 150.00"),
        ('<i style="display:block">12</i>34<i style="display:inline-block">5</i>', "12\n34 | 5"),
        ('$24<span style="vertical-align: super">99</span>', "$24 99"),
        (
            "<pre>Desk   4   280,00</pre>4&nbsp; 280 or 4&nbsp;280",
            "Desk 4 | 280,00\n\n4 | 280 or 4 280",
        ),
        ("<div>" * 1500 + "Deep", "Deep"),
    ],
    ids=lambda value: value[:20],
)
def test_a_page_reads_as_a_browser_shows_it(html, text):
    assert text_of(f"<!DOCTYPE html>{html}") == text


def test_a_pages_encoding_is_its_own():
    page = "<html><p>Grüße für 5 €, schöne Äpfel</p></html>"
    declared = page.replace("<p>", '<meta charset="iso-8859-15"><p>').encode("iso-8859-15")
    for data in declared, page.encode("utf-16"), page.encode("utf-8-sig"), page.encode("cp1252"):
        assert text_of(data) == "Grüße für 5 €, schöne Äpfel"


def test_markdown_that_opens_with_a_tag_is_text():
    assert text_of('<p align="center">Logo</p>\n\n# Title\nText').endswith("# Title\nText")


def test_a_word_files_tabs_part_cells_and_its_symbols_are_read():
    tab, minus = "<w:r><w:tab/></w:r>", '<w:r><w:sym w:font="Symbol" w:char="F02D"/></w:r>'
    line = tab + run("4") + tab + tab + run("280,00") + tab + minus + run("5,00")
    assert text_of(docx(f"<w:p>{line}</w:p>")) == "4 | 280,00 | −5,00"


def test_rich_text_is_not_taken_for_plain_text():
    assert ".docx" in read_document("a", rb"{\rtf1\ansi Total \'80 84,20\par}").error


def test_a_word_files_table_keeps_its_empty_and_merged_cells():
    def row(*cells, first=""):
        inner = [first + paragraph(cells[0]), *map(paragraph, cells[1:])]
        return f"<w:tr>{''.join(f'<w:tc>{each}</w:tc>' for each in inner)}</w:tr>"

    merged = row("Total", "75", first='<w:tcPr><w:gridSpan w:val="2"/></w:tcPr>')
    table = f"<w:tbl>{row('Item', 'Out', 'In')}{row('Refund', '', '75')}{merged}</w:tbl>"
    assert text_of(docx(table)) == "Item | Out | In\nRefund | | 75\nTotal | | 75"


def test_a_word_file_reads_as_it_stands_with_its_changes_accepted():
    box = f"<w:txbxContent>{paragraph('In a box')}</w:txbxContent>"
    runs = [
        run("Pay 1"),
        f"<w:del>{run('9')}</w:del><w:ins>{run('2')}</w:ins>",
        run("hidden", "<w:vanish/>"),
        run("0", '<w:strike w:val="0"/>'),
        run("1", '<w:vertAlign w:val="superscript"/>'),
        "<w:r><w:instrText>DATE</w:instrText><w:tab/></w:r>",
        f"<w:sdt><w:sdtContent>{run('today')}</w:sdtContent></w:sdt>",
        f"<w:r><w:Choice>{box}</w:Choice><w:Fallback>{box}</w:Fallback></w:r>",
    ]
    data = docx(f"<w:p>{''.join(runs)}</w:p>", header=paragraph("Top"), footer=paragraph("Foot"))
    assert text_of(data) == "Top\n\nPay 120 1 | today\nIn a box\n\nFoot"


def claiming(size):
    """A Word file whose last part says that it unpacks to this size."""
    data = docx(paragraph("x"))
    at = data.rindex(b"PK\x01\x02") + 24
    return data[:at] + size.to_bytes(4, "little") + data[at + 4 :]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (docx(paragraph("&e;"), '<!DOCTYPE d [<!ENTITY e "text">]>'), "entities"),
        (docx(paragraph("x"))[:-40], "damaged"),
        (docx(""), "no text"),
        (claiming(10**9), "unpacked"),
        (b"<html>" + b"<div>" * 100_000, "2,000 levels"),
        (b"<html>" + b"<br>" * 3_000_000, "3,000,000 tags"),
        (b"<html><script>write()</script>", "no text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_says_why(data, cause):
    assert cause in read_document("a", data).error
