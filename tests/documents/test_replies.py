import pytest

from lattice.documents import read_document
from tests.documents.office import mail

NEW = "Please cancel it.\n\nThanks"


def reply(body, subtype="plain"):
    return read_document("a.eml", mail(body, subtype=subtype).as_bytes()).fields["reply"]


@pytest.mark.parametrize("mark", ["> ", ""])
@pytest.mark.parametrize(
    "attribution",
    [
        "On Tue, Mar 4, 2025 at 9:30 AM Shop <shop@example.com> wrote:",
        "On Tue, Mar 4, 2025 at 9:30 AM The Shop's Customer Desk <\nshop@example.com> wrote:",
        "On 4 Mar 2025, at 09:30, Shop <shop@example.com>\nwrote:",
        "Am Di., 4. März 2025 um 09:30 Uhr schrieb Shop <shop@example.com>:",
        "Shop <shop@example.com> schrieb am Di., 4. März 2025, 09:30:",
        "Le mar. 4 mars 2025 à 09:30, Shop <shop@example.com> a écrit :",
        "El mar, 4 mar 2025 a las 9:30, Shop (<shop@example.com>) escribió:",
        "Il giorno 4 mar 2025, alle ore 09:30, Shop ha scritto:",
        "Op di 4 mrt 2025 om 09:30 schreef Shop <shop@example.com>:",
        "Op 4 mrt 2025 om 09:30 heeft Shop <shop@example.com> het volgende geschreven:",
        "wt., 4 mar 2025 o 09:30 Shop <shop@example.com> napisał(a):",
        "вт, 4 мар. 2025 г. в 09:30, Shop <shop@example.com>:",
        "Shop <shop@example.com> 于2025年3月4日周二 09:30写道：",
        "2025年3月4日(火) 9:30 Shop <shop@example.com>:",
    ],
)
def test_an_attribution_begins_the_thread(attribution, mark):
    assert reply(f"{NEW}\n{attribution}\n\n{mark}Shall we send it?\n{mark}\n{mark}Shop") == NEW


@pytest.mark.parametrize(
    "headers",
    [
        "________\nFrom: Shop\nSent: Tuesday, March 4, 2025 9:30 AM\nTo: Me\nSubject: Order",
        "*Von:* Shop\n*Gesendet:* Dienstag, 4. März 2025 09:30\n*An:* Mich\n*Betreff:* Order",
        "De : Shop\nEnvoyé : mardi 4 mars 2025 09:30\nÀ : Moi\nObjet : Order",
        "发件人：Shop\n发送时间：2025年3月4日 9:30\n收件人：我\n主题：Order",
        "-----Original Message-----\nFrom: Shop",
        "---------- Forwarded message ---------\nFrom: Shop",
        "Anfang der weitergeleiteten Nachricht:\n\nVon: Shop",
    ],
)
def test_an_earlier_mails_headers_begin_the_thread(headers):
    assert reply(f"{NEW}\n\n{headers}\n\nShall we send it?") == NEW


@pytest.mark.parametrize(
    "thread",
    [
        '<div class="gmail_quote"><div class="gmail_attr">On Tue, Mar 4, 2025 at 9:30 AM Shop &lt;'
        '<a>shop@example.com</a>&gt; wrote:<br></div><blockquote class="gmail_quote">Old',
        '<blockquote type="cite"><div>On 4 Mar 2025, at 09:30, Shop wrote:</div><br><div>Old',
        '<hr><div id="divRplyFwdMsg"><b>From:</b> Shop<br><b>Sent:</b> 04 March 2025 09:30<br>'
        "<b>Subject:</b> Order</div><div>Old",
    ],
)
def test_threads_in_html(thread):
    assert reply(f"<div>Please cancel it.<br><br>Thanks</div>{thread}", "html") == NEW


def test_answers_between_and_below_quotations_are_kept():
    body = "On 4/3/25 09:30, Shop wrote:\n> Which size?\nLarge.\n> Which colour?\n\nBlue."
    assert reply(body) == "Large.\n\nBlue."


@pytest.mark.parametrize(
    "body",
    [
        "In 2024 your colleague wrote:\nall parts are covered.",
        "My trip:\nFrom: Leeds\nTo: York\nDate: 4 March, 09:30\nPlease refund it.",
        "We need\n>500 units\n-----\nby Friday",
        "On Monday 3/3 at 10:30 I ordered these:\nA lamp",
    ],
)
def test_the_senders_own_words_are_never_taken_for_a_thread(body):
    assert reply(body) == body
