import pytest

from lattice.contracts.heads import TrainingExample
from lattice.lir.nodes import Label
from lattice.service import Service
from lattice.tuning.teach.text_pool import TextPool

PHRASES = {
    "billing": ["I was charged twice {}", "Send me the invoice {}", "Refund my payment {}"],
    "shipping": ["My parcel is late {}", "The courier lost my box {}", "Deliver my package {}"],
}
THINGS = ["today", "again", "now", "here", "too", "already"]
TRUTH = {
    phrase.format(thing): label
    for label, phrases in PHRASES.items()
    for phrase in phrases
    for thing in THINGS
}
LABELS = [Label(name=name) for name in PHRASES]
TEXTS = [*TRUTH, "", " \n", "---", *(text.upper() for text in TRUTH)]


@pytest.fixture(scope="module")
def pool():
    return TextPool(Service.open(journal=":memory:"), TEXTS)


def test_each_distinct_row_is_asked_once_and_no_empty_one(pool):
    examples = []
    while asked := pool.fit(LABELS, examples).next_rows(1, skip=[len(TEXTS) - 1]):
        text = TEXTS[asked[0].row]
        examples.append(TrainingExample(text, TRUTH[text]))
    assert sorted(each.text for each in examples) == sorted([*TRUTH][:-1])


def test_a_few_chosen_answers_teach_the_rest(pool):
    texts = [TEXTS[each.row] for each in pool.fit(LABELS, []).next_rows(10)]
    fit = pool.fit(LABELS, [TrainingExample(each, TRUTH[each]) for each in texts])
    assert [each.answer for each in fit.predict(range(len(TRUTH)))] == [*TRUTH.values()]
    assert all(each.guesses[0][0] == TRUTH[TEXTS[each.row]] for each in fit.next_rows(5))


def test_an_answer_that_the_rest_contradict_is_pointed_out(pool):
    examples = [TrainingExample(*each) for each in TRUTH.items()]
    assert pool.fit(LABELS, examples).slips() == []
    examples[3] = examples[3]._replace(answer="shipping")
    assert pool.fit(LABELS, examples).slips() == [(3, "billing")]


def test_groups_cover_the_rows_before_any_label_is_named(pool):
    groups = pool.groups(6)
    assert sorted(row for each in groups for row in each.rows) == list(range(len(TRUTH)))
    assert all(len({TRUTH[text] for text in each.typical}) == 1 for each in groups)
    assert pool.fit([], []).next_rows(1)[0].guesses == []


def test_a_pool_with_no_text_has_nothing_to_ask():
    pool = TextPool(Service.open(journal=":memory:"), ["", " "])
    assert pool.groups() == pool.fit(LABELS, []).next_rows(3) == []
