"""What the default reader must get right. None of these texts is in its training data."""

import pytest

import pyqa

RECEIPT = "Subtotal: $1,240.00\nTax: $99.20\nTotal: $1,339.20"
INVOICE = "Invoice No: INV-2025-0417\nInvoice Date: 2025-04-03"
BRIDGE = "Traffic first crossed the Kessel bridge in 1964. The Dorn tunnel opened in the year 1987."
TOWNS = (
    "Alder, Brook, Carrow, Dunmere, Elwin, Farley, Glenby, Harlow, Inch, Jarrow, Kelby and Lorne"
)


@pytest.fixture(scope="module")
def reader():
    return pyqa.load()


@pytest.mark.parametrize(
    ("question", "context", "text"),
    [
        ("How much is shipping?", "Standard delivery costs $4.99.", "$4.99"),
        ("Who won the match?", "Falcons beat Otters 3-1", "Falcons"),
        (
            "Which club won the final?",
            "Elmstead lost the final to Harbor City on Saturday.",
            "Harbor City",
        ),
        ("In what year did the Kessel bridge open?", BRIDGE, "1964"),
        ("Who is the cashier?", "Cashier: Dana\nTable: 4", "Dana"),
        ("What is the total?", RECEIPT, "$1,339.20"),
        ("What is the invoice number?", INVOICE, "INV-2025-0417"),
        ("Which towns does the bus serve?", f"The bus serves {TOWNS}. It runs hourly.", TOWNS),
        ("Who will fix the checkout bug?", "Raj will fix the login bug.", None),
        ("When did she get her PhD?", "She got her MSc in 2017.", None),
        ("Who approved the budget?", "Lena did not approve the budget.", None),
        ("Who designed it?", "TODO fix this later", None),
    ],
)
def test_answers(reader, question, context, text):
    assert [answer.text for answer in reader.answer(question, context)] == [text] * bool(text)


def test_a_paraphrase(reader):
    context = "Full-time employees get 25 days of paid leave a year."
    assert reader.answer("How much vacation do I get?", context)[0].text.startswith("25 days")


@pytest.mark.parametrize("name", ["fast", "accurate"])
def test_a_value_is_not_cut(name):
    answers = pyqa.load(name).answer("What is the dose?", "The dose is .5 mg per day.")
    assert answers[0].text.startswith(".5")


def test_the_top_answers_are_different_ones(reader):
    context = (
        "The clock was repaired by Anna Maria Holt in 1950, and again by Piet de Wilde in 1984."
    )
    texts = {answer.text for answer in reader.answer("Who repaired the clock?", context, top_k=3)}
    assert texts >= {"Anna Maria Holt", "Piet de Wilde"}
