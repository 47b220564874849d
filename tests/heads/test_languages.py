import pytest

from lattice.heads import LearnedTier
from tests.heads.support import EXAMPLES, LABELS, NEW_TICKETS, answers, guesses, training_set

pytestmark = pytest.mark.model

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENGLISH = training_set("label", EXAMPLES, LABELS)
FOREIGN = {
    "Mir wurde der Betrag diesen Monat zweimal abgebucht": "billing",
    "L'application plante dès que j'ouvre les réglages": "technical",
    "Mi paquete todavía no ha llegado": "shipping",
    "我的包裹还没有到": "shipping",
    "Пришлите, пожалуйста, копию счёта за март": "billing",
}
ODD_ENGLISH = [
    "pls refnd asap, recieved wrng itm",
    "Parcel for José Müller-Øberg in São Paulo is late",
    "Order from Иван Петров has not been paid",
    "ERR_CONN_RESET at /srv/app/main.py:41 https://example.org/de/hilfe",
    "lol ¯\\_(ツ)_/¯",
    "",
]


@pytest.fixture(scope="module")
def both():
    return LearnedTier(multilingual=MULTILINGUAL, threads=1)


async def test_english_examples_answer_other_languages_whatever_the_neighbours(both):
    rows = NEW_TICKETS | FOREIGN
    together = await guesses(both, ENGLISH, sorted(rows, key=len))
    assert [each.answer for each in together] == [rows[text] for text in sorted(rows, key=len)]
    assert together == [(await guesses(both, ENGLISH, [text]))[0] for text in sorted(rows, key=len)]


async def test_examples_in_other_languages_answer_english(both):
    examples = [EXAMPLES[0]._replace(text=t, answer=f"team {a[0]}") for t, a in FOREIGN.items()]
    taught = training_set("label", examples, ["team b", "team t", "team s"])
    asked = [
        "I was charged twice",
        "The app crashes when I open the settings",
        "My parcel has not come",
    ]
    assert await answers(both, taught, asked) == ["team b", "team t", "team s"]


async def test_english_never_opens_the_other_embedder_and_the_rest_is_unsure_without(caplog):
    tier = LearnedTier(multilingual="./absent", threads=1)
    await guesses(tier, ENGLISH, [*NEW_TICKETS, *ODD_ENGLISH])
    assert not caplog.records
    assert {each.confidence for each in await guesses(tier, ENGLISH, FOREIGN)} == {0}
    (warning,) = caplog.messages
    assert "`./absent`" in warning
