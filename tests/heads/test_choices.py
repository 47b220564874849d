import pytest

from lattice.contracts.heads import Query, TrainingExample
from tests.heads.support import EXAMPLES, NEW_TICKETS, answers, guesses, training_set

pytestmark = pytest.mark.model

TOOLS = (
    ("get_weather", "get_weather: the weather forecast for a city"),
    ("convertCurrency", "convertCurrency: change an amount of money into another currency"),
    ("book_table", "book_table: reserve a table at a restaurant"),
)


async def test_options_are_ranked_without_examples(tier):
    texts = ["Will it rain in Oslo tomorrow?", "How much is 40 euros in yen?", "A table for two"]
    found = await answers(tier, training_set("choice"), [Query(each, TOOLS) for each in texts])
    assert found == [name for name, _ in TOOLS]


async def test_none_is_chosen_only_where_it_is_allowed(tier):
    queries = [Query("Who wrote Hamlet?", TOOLS, allowed) for allowed in (True, False)]
    free, forced = await guesses(tier, training_set("choice"), queries)
    assert free.answer is None
    assert None not in dict(forced.ranked)
    assert forced.confidence < 0.8


async def test_a_code_in_the_text_picks_its_option(tier):
    orders = tuple((f"PO-{n}", f"PO-{n}: office chairs") for n in (1041, 1042, 1043))
    assert await answers(tier, training_set("choice"), [Query("about po 1042", orders)]) == [
        "PO-1042"
    ]


async def test_examples_teach_what_recurring_ids_stand_for(tier):
    desks = tuple(
        (name, f"Desk {n}") for n, name in enumerate(["billing", "technical", "shipping"])
    )
    queries = [Query(text, desks) for text in NEW_TICKETS]
    assert await answers(tier, training_set("choice", EXAMPLES), queries) == list(
        NEW_TICKETS.values()
    )


async def test_ids_that_are_positions_do_not_mislead(tier):
    cities = ["Oslo", "Lima", "Rome", "Pune", "Kyiv", "Graz", "Cork", "Baku", "Nice"]
    examples = [TrainingExample(f"Weather in {city}?", str(n % 3)) for n, city in enumerate(cities)]
    for turn in range(3):
        options = tuple((str((n + turn) % 3), text) for n, (_, text) in enumerate(TOOLS))
        query = Query("Weather in Lima today?", options)
        assert await answers(tier, training_set("choice", examples), [query]) == [str(turn)]


async def test_no_options(tier):
    assert await answers(tier, training_set("choice"), [Query("anything", (), True)]) == [None]


@pytest.mark.parametrize("others", [3, 40])
async def test_a_name_beats_an_example_that_only_looks_the_same(tier, others):
    def bill(sender):
        return f"Invoice\n{sender}\nPlease pay the amount below within 30 days. Thank you."

    names = ["Harbour Tools Ltd", "Quill Paper Ltd", *(f"Depot {n} Ltd" for n in range(others))]
    options = tuple((f"S-{number}", name) for number, name in enumerate(names))
    taught = training_set("choice", [TrainingExample(bill(names[0]), "S-0")])
    guess = await tier.guess(taught, Query(bill(names[1]), options))
    assert (guess.answer, guess.confidence > 0.8) == ("S-1", True)
