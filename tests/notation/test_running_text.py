"""What a quote of an amount, a date or some words comes to, given the text around it."""

from datetime import date
from decimal import Decimal

import pytest

from lattice.text.quoting import SourceText


def number(text, reply, locale=None):
    return SourceText(text, locale).numbers(reply)


@pytest.mark.parametrize(
    ("text", "reply", "value"),
    [
        ("Advance of Rs.2,750 received", "Rs.2,750", "2750"),
        ("Gebühr Fr.35 pro Jahr", "Fr.35", "35"),
        ("Monto S/.120 soles", "S/.120", "120"),
        ("Korting -€ 12,40", "-12,40", "-12.4"),
        ("ROUNDING -RM 0.02", "-RM 0.02", "-0.02"),
        ("ROUNDING RM-0.02", "-0.02", "-0.02"),
        ("Gutschrift 12,40- EUR", "12,40- EUR", "-12.4"),
        ("Gutschrift 12,40 €-", "-12.40", "-12.4"),
        ("割引 △3,400円", "△3,400円", "-3400"),
        ("Discount | -$ | 61.10", "-61.10", "-61.1"),
        ("Loss | (61.10 | ) | 4.00", "(61.10 | )", "-61.1"),
        ("Skonto ./. 6,10", "-6,10", "-6.1"),
        ("Porto Fr. -.90", ".90", "0.9"),
        ("Kapital 6 milijuna kuna", "6 milijuna", "6000000"),
        ("Dette de 2 Mds€", "2 Mds€", "2000000000"),
        ("Operating loss   (7,310.50)", "(7,310.50)", "-7310.5"),
        ("Operating loss   $(7,310)", "-7310", "-7310"),
        ("Valued at £2.4bn", "£2.4bn", "2400000000"),
        ("Umsatz 3,2 Mio. €", "3,2 Mio. €", "3200000"),
        ("Valued at £2.4\r\nbillion", "£2.4 billion", "2400000000"),
        ("Budget 250 TEUR", 250000, "250000"),
        ("Budget 80 k€ HT", "80 k€", "80000"),
        ("Rs 2 lakh 50 thousand", 250000, "250000"),
        ("予算は1億2000万円です", "1億2000万円", "120000000"),
        ("3万5000円", 35000, "35000"),
        ("2千5百万円", 25000000, "25000000"),
        ("Harga Rp 15.000", "Rp 15.000", "15000"),
        ("Prix 12€50", "12€50", "12.5"),
        ("It took 1½ hours", "1½", "1.5"),
        ("Total 7&nbsp;410,20&nbsp;€", "7 410,20", "7410.2"),
        ("合計３，４００円", "3,400", "3400"),
        ("Summe 2.500 €, davon 12,50 € Porto, um 10.30 Uhr", "2.500", "2500"),
    ],
)
def test_a_number_is_read_with_its_sign_groups_and_scale(text, reply, value):
    assert number(text, reply) == (Decimal(value),)


@pytest.mark.parametrize(
    ("text", "reply", "value"),
    [
        ("Consulting - $400.00", "400.00", "400"),
        ("Lunch - 12.50\nTaxi - 8.00", "12.50", "12.5"),
        ("Fee | - € | 8,00", "8,00", "8"),
        ("It rose from 500 to 3 million", "500", "500"),
        ("Costs:\n- 40.00 for lunch", "40.00", "40"),
        ("Amount:- Rs. 500/-", "500", "500"),
        ("Total-------18.50", "18.50", "18.5"),
        ("Between $10.00-$20.00", "20.00", "20"),
        ("Between $10.00-$20.00", "10.00", "10"),
        ("Von 10 €-20 €", "20", "20"),
        ("Preis 12,- €", "12", "12"),
        ("合計 ¥12,800-", "12,800", "12800"),
        ("The fee ($40.00) was paid", "40.00", "40"),
        ("Widget 2 150.00 300.00", "150.00", "150"),
        ("Widget 2 150.00 300.00", "2", "2"),
        ("Stuhl 4 120,00 480,00", "120,00", "120"),
        ("QTY: 1 148.40", "148.40", "148.4"),
        ("Paper A4 120.00", "120.00", "120"),
        ("Kabel 5 m € 12,00", "5", "5"),
        ("Kabel 5 m 12,00 €", "5", "5"),
        ("A 5m cable", "5", "5"),
        ("We drove 40 km for $12", "40", "40"),
        ("Milch € 2,99 B", "2,99", "2.99"),
        ("2 Bio Eier", "2", "2"),
        ("Paid $40.00 Dr Lee", "40.00", "40"),
        ("CASH -99.80\nTOTAL 99.80", "99.80", "99.8"),
    ],
)
def test_punctuation_quantities_and_units_change_no_amount(text, reply, value):
    assert number(text, reply) == (Decimal(value),)


@pytest.mark.parametrize(
    ("text", "part"),
    [
        ("Korting -€ 12,40", "12,40"),
        ("Korting € -12,40", "€ 12,40"),
        ("Korting -€ 12,40", "€ 12,40"),
        ("Saldo -kr 310", "310"),
        ("Rabatt:  - 5,00 €", "5,00"),
        ("DISC 0.29-", "0.29"),
        ("Fee 61.10 DR", "61.10"),
        ("Balance $61.10 CR", "$61.10"),
        ("Salary 2,000.00 CR", "2,000.00 CR"),
        ("Balance 106.00 OD", "106.00"),
        ("Total - 84.20", "84.20"),
        ("Total - 84.20", "- 84.20"),
        ("Total —84.20", "84.20"),
        ("Discount - $5.00", "5.00"),
        ("Discount | -$ | 61.10", "61.10"),
        ("Loss | (61.10 | ) | 4.00", "61.10"),
        ("It is negative $40.00", "40.00"),
        *((f"It is two{rest}", "two") for rest in ("\nmillion", " point five million", " thirds")),
        ("It is two million", "2"),
        ("One thousand, two hundred and six dollars", "six"),
        ("five dollars and twenty cents", "five"),
        ("$5 and 20 cents", "5"),
        ("Cela fait 12 euros 50.", "12"),
        ("£12·50", "12"),
        ("1 1/2 hours", "1"),
        ("2 to 3 million euros", "2"),
        ("₹5 L", "5"),
        ("Montant de 1 234\n567,89 €", "567,89"),
        ("Montant de 1 234\n567,89 €", "1 234"),
        ("Miete 640,00 S", "640,00"),
        ("Operating loss (7,310)", "7,310"),
        ("The fee ($40.00) was paid", "($40.00)"),
        ("Consulting - $400.00", "- $400.00"),
        ("Valued at $3m", "3"),
        ("Valued at $3.2\nmillion", "3.2"),
        ("A balance of minus 61.10", "61.10"),
        ("Valued at $3 m", "$3"),
        ("Umsatz 3,2 Mio. €", "3,2"),
        ("Son 5 mil euros", "5"),
        ("Цена 40 тыс. руб.", "40"),
        ("3万5000円", "5000"),
        ("It is two lakh", "two"),
        ("Zu zahlen 7 410,20 €", "410,20"),
        ("Total EUR 7 410.20", "410.20"),
        ("Total 7 410.20", "410.20"),
        ("Preis 2.500 €, ab 14.15 geöffnet", "2.500"),
        ("Preis 2.500 €, Version 3.75", "2.500"),
        ("Preis 2.500 €, Host 192.168.100.200", "2.500"),
    ],
)
def test_a_part_or_a_guess_is_no_answer(text, part):
    assert len(number(text, part)) != 1


@pytest.mark.parametrize(
    ("text", "reply", "locale", "day"),
    [
        ("Datum 7. Mai 2014, fällig 01.06.2014", "7. Mai 2014", None, "2014-05-07"),
        ("Op 3 maart 2021", "3 maart 2021", None, "2021-03-03"),
        ("LE 1ER FEVRIER 2022", "1ER FEVRIER 2022", None, "2022-02-01"),
        ("9 ARALIK 2023", "9 ARALIK 2023", None, "2023-12-09"),
        ("от 5 марта 2024 г.", "5 марта 2024 г.", None, "2024-03-05"),
        ("Montag, 4. März 2024", "Montag, 4. März 2024", None, "2024-03-04"),
        ("12 Stück 15 Okt. 2024", "15 Okt. 2024", None, "2024-10-15"),
        ("平成元年4月1日", "平成元年4月1日", None, "1989-04-01"),
        ("民國113年3月15日", "民國113年3月15日", None, "2024-03-15"),
        ("วันที่ 15 มี.ค. 2567", "15 มี.ค. 2567", None, "2024-03-15"),
        ("۱۴۰۳/۱۲/۳۰", "۱۴۰۳/۱۲/۳۰", "fa", "2025-03-20"),
        ("3 listopad 2020", "3 listopad 2020", "hr", "2020-10-03"),
        ("от «05» марта 2024 г.", "«05» марта 2024 г.", None, "2024-03-05"),
        ("Sent 5 Mar 24 at noon", "5 Mar 24", None, "2024-03-05"),
        ("Born 25/03/58", "25/03/58", None, "1958-03-25"),
        ("Date of birth: 25/03/44", "25/03/44", None, "1944-03-25"),
        ("18-10-17 15:16 TOTAL RM 5.90", "18-10-17", None, "2017-10-18"),
    ],
)
def test_a_date_is_read_in_its_own_language_and_calendar(text, reply, locale, day):
    assert SourceText(text, locale).dates(reply) == (date.fromisoformat(day),)


@pytest.mark.parametrize(
    ("text", "reply", "locale"),
    [
        ("Due 05/06/2025. Account 12-31-40", "05/06/2025", None),
        ("Due 05/06/2025. Firmware 2.14.21", "05/06/2025", None),
        ("3 Mar 10.50 Tesco", "Mar 10.50", None),
        ("On March 5, 15 people came", "March 5, 15", None),
        ("1 maj 1500 kr", "1 maj 1500", None),
        ("Datum 23-11-14", "23-11-14", None),
        ("領収書 23/11/14", "23/11/14", None),
        ("On 15/03/2567", "15/03/2567", None),
        ("On 1445/09/05", "1445/09/05", "ar"),
        ("3 listopad 2020", "3 listopad 2020", None),
        ("Sent 03/14/2024, due 04/05/2024", "04/05/2024", "en-GB"),
    ],
)
def test_a_date_in_doubt_is_no_answer(text, reply, locale):
    assert len(SourceText(text, locale).dates(reply)) != 1


@pytest.mark.parametrize(
    ("text", "reply", "spelling"),
    [
        ("Von Holz\u00adbau AG", "Holzbau AG", "Holzbau AG"),
        ("Ref B\u200b-77", "B-77", "B-77"),
        ("Caf&eacute; Elm &amp; Fir", "Café Elm & Fir", "Café Elm & Fir"),
        ("The \ufb01nal o\ufb00er", "final offer", "final offer"),
        ("> > at 9 Mill\r\n> > Lane", "9 Mill Lane", "9 Mill\r\nLane"),
        ("東京都港区\n芝公園", "港区芝公園", "港区芝公園"),
        ("Die Lager-\nhalle 3", "Lagerhalle", "Lagerhalle"),
        ("Anne-\nMarie Roy", "Anne-Marie Roy", "Anne-Marie Roy"),
        ("ＡＢＣ商事", "ABC商事", "ＡＢＣ商事"),
        ("Hauptstraße 4", "HAUPTSTRASSE 4", "Hauptstraße 4"),
        ("נשלח לירושלים", "ירושלים", "ירושלים"),
        ("وصلت الشحنة بالقاهرة", "القاهرة", "القاهرة"),
        ("Von Holz\u00adbau AG", "Holz", None),
        ("Elm &amp; Fir", "amp", None),
        ("10² units", "102", None),
    ],
)
def test_words_are_compared_as_a_reader_sees_them(text, reply, spelling):
    assert SourceText(text, None).spelling(reply) == spelling
