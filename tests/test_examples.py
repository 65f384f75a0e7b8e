import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyqa.datasets.examples import Example
from pyqa.errors import PyqaError
from pyqa.training.sources import hold_out


def make_examples(articles, passages, questions):
    return [
        Example(f"{a}.{p}.{q}", "Who?", f"Passage {a}.{p}", (), f"Article {a}")
        for a in range(articles)
        for p in range(passages)
        for q in range(questions)
    ]


def test_a_fifth_of_a_small_files_articles_is_held_out():
    train, held_out = hold_out(make_examples(100, 2, 3), seed=0)
    articles = {example.article for example in held_out}
    assert len(articles) == 20
    assert articles.isdisjoint(example.article for example in train)


def test_the_seed_decides_the_split():
    examples = make_examples(100, 1, 1)
    assert hold_out(examples, 1) == hold_out(examples, 1) != hold_out(examples, 2)


def test_at_most_3000_questions_are_held_out():
    assert len(hold_out(make_examples(70, 1, 1000), seed=0)[1]) == 3000


def test_few_articles_are_split_by_passage():
    train, held_out = hold_out(make_examples(2, 10, 3), seed=0)
    assert len(held_out) == 12
    assert {e.context for e in held_out}.isdisjoint(e.context for e in train)


def test_one_passage_is_split_by_question():
    assert len(hold_out(make_examples(1, 1, 40), seed=0)[1]) == 8


@given(st.integers(1, 9), st.integers(1, 4), st.integers(2, 4), st.integers())
def test_every_example_lands_on_one_side(articles, passages, questions, seed):
    examples = make_examples(articles, passages, questions)
    train, held_out = hold_out(examples, seed)
    assert len(train) >= len(held_out) >= 1
    assert sorted(train + held_out, key=examples.index) == examples


def test_one_question_cannot_be_split():
    with pytest.raises(PyqaError, match="--dev"):
        hold_out(make_examples(1, 1, 1), seed=0)


def test_a_tiny_article_is_not_enough_to_hold_out():
    examples = [Example(str(n), "Who?", f"text {n // 5}", (), str(n // 1000)) for n in range(3001)]
    assert 100 <= len(hold_out(examples, seed=0)[1]) <= 300


def test_a_twentieth_of_a_large_file_is_held_out():
    assert len(hold_out(make_examples(100, 10, 10), seed=0)[1]) == 500
