import random
import zlib
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import pypdfium2
import pytest
from reportlab.lib.pdfencrypt import StandardEncryption

from lattice.documents import read_document
from tests.documents.pages import HEIGHT, WIDTH, pdf, table, text_of, together

ORDER = table(["Item", "Units", "Sum"], ["Oak desk", "4", "280.00"], ["Lamp", "12", "60.00"])
ORDER_TEXT = "Item | Units | Sum\nOak desk | 4 | 280.00\nLamp | 12 | 60.00"
STATEMENT = [
    ["Day", "Payee", "Debit", "Credit"],
    ["3 June", "Water board", "41.20", ""],
    ["5 June", "Refund", "", "9.99"],
]
STATEMENT_TEXT = (
    "Day | Payee | Debit | Credit\n3 June | Water board | 41.20 |\n5 June | Refund | | 9.99"
)


def turned(degrees, draw):
    def drawing(canvas):
        canvas.saveState()
        canvas.translate(WIDTH / 2, HEIGHT / 2)
        canvas.rotate(degrees)
        canvas.translate(-WIDTH / 2, -650)
        draw(canvas)
        canvas.restoreState()

    return drawing


def shown_turned(data, degrees):
    file = BytesIO()
    with pypdfium2.PdfDocument(data) as document:
        document[0].set_rotation(degrees)
        document.save(file)
    return file.getvalue()


def test_a_table_is_read_by_rows_with_its_cells_apart():
    assert text_of(pdf(ORDER)) == ORDER_TEXT


@pytest.mark.parametrize("right_aligned", [(), (2, 3)])
def test_an_empty_cell_keeps_its_place(right_aligned):
    assert text_of(pdf(table(*STATEMENT, right_aligned=right_aligned))) == STATEMENT_TEXT


def test_a_table_keeps_its_columns_on_the_next_page():
    text = text_of(pdf(table(*STATEMENT), table(["9 June", "Interest", "", "0.35"])))
    assert text.endswith("\n\n9 June | Interest | | 0.35")


def test_any_sparse_table_is_read_cell_for_cell():
    chance = random.Random(1)
    for _ in range(60):
        rows = [["Ref", "Fee", "Tax", "Out", "In"]]
        for number in range(chance.randint(1, 8)):
            amounts = [f"{10 ** chance.uniform(0, 6):,.2f}" for _ in range(4)]
            rows.append([f"R{number}", *(each * (chance.random() < 0.5) for each in amounts)])
        rows = [row for row in rows if any(row[1:])]
        right = chance.choice([(), (1, 2, 3, 4)])
        text = text_of(pdf(table(*rows, across=85, right_aligned=right)))
        assert [[cell.strip() for cell in line.split("|")] for line in text.split("\n")] == rows


def test_scattered_words_are_all_kept_once_and_can_be_found():
    chance = random.Random(2)
    for _ in range(30):
        words = {f"w{n}x": (8 * n, chance.randrange(9, 99) * 4) for n in range(60)}
        page = together(*(lambda c, w=w, at=at: c.drawString(*at, w) for w, at in words.items()))
        document = read_document("a", pdf(page))
        assert [document.text.count(word) for word in words] == [1] * len(words)
        found = [document.text[word.start : word.end] for word in document.words]
        assert found == document.text.replace("|", " ").split()


@pytest.mark.parametrize("drawn", [0, 90, 180, 270])
@pytest.mark.parametrize("shown", [0, 90, 180, 270])
def test_a_turned_page_reads_like_an_upright_one(drawn, shown):
    assert text_of(shown_turned(pdf(turned(drawn, ORDER)), shown)) == ORDER_TEXT


@pytest.mark.parametrize(
    ("shown", "middle"), [(0, (0.11, 0.12)), (90, (0.88, 0.11)), (270, (0.12, 0.89))]
)
def test_a_word_has_its_page_and_its_box_as_the_page_is_shown(shown, middle):
    document = read_document("a", shown_turned(pdf("Total", "Café 12"), shown))
    first, _, last = document.words
    left, top, right, bottom = first.box
    assert ((left + right) / 2, (top + bottom) / 2) == pytest.approx(middle, abs=0.01)
    assert (document.text[last.start : last.end], last.page) == ("12", 2)


def test_a_letterhead_a_margin_note_and_a_watermark_stay_out_of_the_table():
    def letterhead(canvas):
        canvas.beginForm("head")
        canvas.drawString(50, 770, "Birch & Daughters")
        canvas.endForm()
        canvas.doForm("head")

    note = turned(90, lambda canvas: canvas.drawString(560, 930, "Office copy"))
    watermark = turned(45, lambda canvas: canvas.drawString(480, 850, "DRAFT"))
    text = text_of(pdf(together(letterhead, note, ORDER, watermark)))
    assert text == f"Birch & Daughters\n{ORDER_TEXT}\nOffice copy\nDRAFT"


@pytest.mark.parametrize("unit", ["page", "word", "letter"])
def test_text_drawn_twice_for_bold_is_read_once(unit):
    def draw(canvas):
        parts = [(50, 700 - 16 * row, f"Fee {row}") for row in range(8)] + [(200, 700, "1100")]
        if unit == "letter":
            parts[-1:] = [(200 + 6.67 * at, 700, digit) for at, digit in enumerate("1100")]
        twice = [(x + shift, y, text) for x, y, text in parts for shift in (0, 0.3)]
        for part in twice[::2] + twice[1::2] if unit == "page" else twice:
            canvas.drawString(*part)

    assert text_of(pdf(draw)).split("\n") == ["Fee 0 | 1100", *(f"Fee {n}" for n in range(1, 8))]


@pytest.mark.parametrize(
    ("before", "mark", "after", "read"),
    [
        ("Rent: £650", "1", "", "Rent: £650 ¹"),
        ("Only €24", "95", " each", "Only €24 ⁹⁵ each"),
        ("It is 650", "3", ", due now", "It is 650 ³, due now"),
        ("40 m", "2", " of tiles", "40 m² of tiles"),
        ("the 21", "st", " of May", "the 21st of May"),
        ("", "4", "120 days", "⁴120 days"),
    ],
)
def test_a_raised_mark_does_not_join_a_number(before, mark, after, read):
    def draw(canvas):
        text = canvas.beginText(50, 700)
        for part, size, rise in ((before, 12, 0), (mark, 7, 4), (after, 12, 0)):
            text.setFont("Helvetica", size)
            text.setRise(rise)
            text.textOut(part)
        canvas.drawText(text)

    assert text_of(pdf(draw)) == read


def test_a_space_groups_thousands_and_a_narrow_gap_parts_cells():
    def draw(canvas):
        canvas.drawString(50, 700, "Total 4 280,00")
        canvas.drawString(50, 600, "4")
        canvas.drawString(63, 600, "280,00")
        canvas.drawString(50, 500, "Postage..............75")

    assert text_of(pdf(draw)) == "Total 4 280,00\n4 | 280,00\nPostage | 75"


def test_what_was_entered_in_a_form_stands_beside_its_caption():
    def draw(canvas):
        form = canvas.acroForm
        for row, caption in enumerate(["Mileage:", "Urgent:", "Paid:", "Team:", "PIN:", "Note:"]):
            canvas.drawString(50, 700 - 30 * row, caption)
        size = {"x": 150, "width": 120, "height": 18}
        form.textfield(name="a", value="212.75 km", y=695, **size)
        form.checkbox(name="b", checked=True, x=150, y=667, size=12)
        form.checkbox(name="c", checked=False, x=150, y=637, size=12)
        form.choice(name="d", value="s", options=[("North", "n"), ("South", "s")], y=605, **size)
        form.textfield(name="e", value="4711", y=575, fieldFlags="password", **size)
        form.textfield(name="f", value="unseen", y=545, annotationFlags="hidden", **size)

    expected = "Mileage: | 212.75 km\nUrgent: | ☒\nPaid: | ☐\nTeam: | South\nPIN:\nNote:"
    assert text_of(pdf(draw)) == expected


@pytest.mark.parametrize("offset", [0, 8])
def test_columns_of_prose_are_not_interleaved(offset):
    left = [
        "The tenant shall pay the rent",
        "on the first of each month,",
        "and keep the rooms clean.",
    ]
    right = [
        "The owner shall mend the roof",
        "within a week of being told,",
        "and pay for the water.",
    ]

    def draw(canvas):
        canvas.drawString(200, 730, "Terms that both parties have agreed to")
        for row, (one, other) in enumerate(zip(left, right, strict=True)):
            canvas.drawString(50, 700 - 16 * row, one)
            canvas.drawString(300, 700 - offset - 16 * row, other)

    assert text_of(pdf(draw)).splitlines()[1:] == left + right


def test_a_table_of_long_phrases_is_still_a_table():
    rows = [
        ["Work done on the roof", "Paid by the owner alone"],
        ["Work done in the garden", "Shared by owner and tenant"],
    ]
    assert text_of(pdf(table(*rows, across=250))) == "\n".join(map(" | ".join, rows))


def test_a_pdf_that_only_restricts_copying_is_read():
    assert text_of(pdf("Open", encrypt=StandardEncryption("", "owner", canCopy=0))) == "Open"


def test_many_threads_can_read_at_once():
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(text_of, [pdf(ORDER)] * 60)) == {ORDER_TEXT}


def swollen():
    packer = zlib.compressobj()
    first, more = (
        packer.compress(b" " * 10**6) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2)
    )
    return pdf("Small") + b"9 0 obj <<>> stream\n" + first + more * 300 + b"\nendstream endobj"


def huge_picture(canvas):
    canvas.addLiteral("q 600 0 0 800 0 0 cm BI /W 20000 /H 20000 /CS /G /BPC 1 /F /AHx ID 00> EI Q")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: pdf(""), "has no text"),
        (lambda: pdf("Secret", encrypt="word"), "needs a password"),
        (swollen, "bytes when unpacked"),
        (lambda: pdf(huge_picture), "more than 120 million pixels"),
        (lambda: pdf("Cut short")[:150], "damaged"),
        (lambda: pdf(*[""] * 2001), "more than 2,000 pages"),
        (lambda: pdf(*[lambda canvas: canvas.rect(9, 9, 99, 99)] * 201), "more than 200 scanned"),
    ],
)
def test_a_pdf_that_cannot_be_read_says_why(make, cause):
    assert cause in read_document("a.pdf", make()).error


def test_a_line_parts_cells_that_almost_touch():
    def draw(canvas):
        canvas.drawRightString(98.5, 700, "Desks, 4")
        canvas.drawString(101.5, 700, "280")
        canvas.line(100, 690, 100, 715)
        canvas.drawRightString(98.5, 500, "9.00")
        canvas.drawString(101.5, 500, "134.00")

    assert text_of(pdf(draw)) == "Desks, 4 | 280\n9.00 | 134.00"


def test_hebrew_is_read_from_right_to_left_with_its_numbers_whole():
    # The font draws Latin letters, and says that they are Hebrew ones.
    letters = " ".join(
        f"<{ord(a):02x}> <{ord(b):04x}>" for a, b in zip("abcdef", "סכוםשח", strict=True)
    )
    data = f"""%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 300 99]/Contents 4 0 R/Resources<</Font
<</H <</Type/Font/Subtype/Type1/BaseFont/Helvetica/ToUnicode 5 0 R>>>>>>>> endobj
4 0 obj <<>> stream\nBT /H 12 Tf 20 50 Td (fe 1,250.50 dcba) Tj ET\nendstream endobj
5 0 obj <<>> stream\n6 beginbfchar {letters} endbfchar\nendstream endobj
trailer <</Root 1 0 R>>"""
    assert text_of(data.encode()) == "סכום 1,250.50 שח"


@pytest.mark.parametrize("is_stamped", [False, True])
@pytest.mark.parametrize("spacing", [1.9, 3])
def test_spaced_out_letters_and_digits_stay_together(spacing, is_stamped):
    def draw(canvas):
        x = 50
        for letter in "SUM -1,250.80":
            canvas.drawString(x, 700, letter)
            x += canvas.stringWidth(letter) + spacing
        canvas.rotate(60)
        canvas.drawString(300, 0, "PAID" * is_stamped)

    assert text_of(pdf(draw)).replace(" | ", " ").startswith("SUM -1,250.80")
