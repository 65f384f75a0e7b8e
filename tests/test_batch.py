import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pyqa.data.batch import make_batch
from pyqa.data.corpus import Corpus
from pyqa.data.examples import Example, Label
from pyqa.data.vocabulary import WordVocabulary
from pyqa.data.windows import Windowing
from pyqa.training.rows import NO_ANSWER, locate_answers, make_rows, shuffle_into_batches

WORDS = ["a", "A", "b", "river", "Rivers", "riverside", "."]
VOCABULARY = WordVocabulary('["a", "b"]')
texts = st.lists(st.sampled_from(WORDS), min_size=1, max_size=8)


@given(
    st.lists(texts, min_size=3, max_size=3),
    st.lists(st.tuples(texts, st.integers(0, 2)), min_size=1),
)
def test_match_features_follow_their_definitions(passages, pairs):
    corpus = Corpus((" ".join(q) for q, _ in pairs), map(" ".join, passages), VOCABULARY)
    contexts = corpus.passages.take(np.array([number for _, number in pairs]))
    batch = make_batch(corpus, corpus.questions, contexts, torch.device("cpu"))
    assert len(batch.passages) == len({number for _, number in pairs})
    for row, (question, number) in enumerate(pairs):
        asked, passage = [w.lower() for w in question], [w.lower() for w in passages[number]]
        expected = [
            [w in asked, w[:5] in [q[:5] for q in asked], (w in asked) / passage.count(w)]
            for w in passage
        ]
        np.testing.assert_allclose(batch.context_matches[row, : len(passage)], expected)
        assert batch.question_matches[row, : len(asked), 0].tolist() == [
            w in passage for w in asked
        ]


def rows_for(context, answer, windowing):
    labels = (Label(answer, context.index(answer)),) if answer else ()
    examples = [
        Example("0", "Who?", "Other text.", (), "0"),
        Example("1", "Who?", context, labels, "1"),
    ]
    labelled = locate_answers(examples, VOCABULARY)
    rows, corpus = make_rows(labelled, windowing, np.random.default_rng(0)), labelled.corpus
    return [
        None if first == NO_ANSWER else context[corpus.starts[at + first] : corpus.ends[at + last]]
        for at, (first, last) in zip(rows.windows.first[1:], rows.answers[1:], strict=True)
    ]


@pytest.mark.parametrize(
    ("context", "label", "trained"),
    [
        ("Ada beat Bo", "Ada", "Ada"),
        ("Ada beat Bo", "Bo", "Bo"),
        ("  Ada won.", "Ada", "Ada"),
        ("会议在北京举行。", "北京", "北京"),
        ("It rained (in Oslo), again.", "Oslo", "Oslo"),
        ("Rene\u0301 met Ada.", "Rene", "Rene\u0301"),
        ("Ada won.", None, None),
    ],
)
def test_labels_become_whole_words(context, label, trained):
    assert rows_for(context, label, Windowing(400, 100)) == [trained]


@given(st.integers(0, 199), st.integers(1, 20))
def test_every_answer_of_a_long_passage_is_trained_on(first, length):
    words = [f"w{number}x" for number in range(200)]
    answer = " ".join(words[first : first + length])
    trained = rows_for(" ".join(words), answer, Windowing(20, 6))
    assert set(trained) == {answer, None}


def test_an_epoch_has_each_row_once():
    corpus = Corpus([], ["a " * (1 + number % 9) for number in range(50)], VOCABULARY)
    windows = corpus.passages.take(np.arange(333) % 50)
    batches = shuffle_into_batches(windows, 16, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(range(333))
    assert max(map(len, batches)) == 16
