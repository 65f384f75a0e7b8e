import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pyqa.datasets.examples import Example, Label
from pyqa.nn.hardware import on
from pyqa.text.batch import BatchFormat
from pyqa.text.corpus import Corpus
from pyqa.text.lexicon import Lexicon
from pyqa.text.pieces import PieceFormat, make_pieces
from pyqa.text.vocabulary import WordVocabulary
from pyqa.text.windows import Windowing
from pyqa.training.rows import NO_ANSWER, locate_answers, make_rows, shuffle_into_batches
from pyqa_kernels import word_matches

WORDS = ["a", "A", "b", "river", "Rivers", "riverside", "."]
VOCABULARY = WordVocabulary('["a", "b"]')
texts = st.lists(st.sampled_from(WORDS), min_size=1, max_size=8)


@given(
    st.lists(texts, min_size=3, max_size=3),
    st.lists(st.tuples(texts, st.integers(0, 2)), min_size=1),
)
def test_match_features_follow_their_definitions(passages, pairs):
    corpus = Corpus([" ".join(q) for q, _ in pairs], [" ".join(p) for p in passages])
    contexts = corpus.passages.take(np.array([number for _, number in pairs]))
    batch = on(
        torch.device("cpu"),
        BatchFormat(VOCABULARY).batcher(corpus).batch(corpus.questions, contexts),
    )
    texts = batch.passages, batch.passage_of, batch.questions
    of_context, of_question = word_matches(
        batch.keys, *texts, batch.context_lengths, batch.question_lengths
    )
    assert len(batch.passages) == len({number for _, number in pairs})
    for row, (question, number) in enumerate(pairs):
        asked, passage = [w.lower() for w in question], [w.lower() for w in passages[number]]
        expected = [
            [w in asked, w[:5] in [q[:5] for q in asked], (w in asked) / passage.count(w)]
            for w in passage
        ]
        np.testing.assert_allclose(of_context[row, : len(passage)], expected)
        assert of_question[row, : len(asked), 0].tolist() == [w in passage for w in asked]


class Letters:
    def rows(self, words):
        letters = [word.replace(".", "") for word in words]
        return np.array([*map(ord, "".join(letters))], int), np.array([*map(len, letters)])


@given(st.lists(texts, min_size=1, max_size=4), st.integers(3, 60))
def test_pieces_hold_each_word_in_framed_sequences_that_fit(rows, longest):
    corpus = Corpus([], [" ".join(row) for row in rows])
    lexicon, words = Lexicon(corpus.spellings, Letters()), corpus.words[corpus.passages.padded()]
    pieces = make_pieces(lexicon, words, corpus.passages.length, PieceFormat(1, 2, longest, 3, 4))
    bags = np.split(pieces.numbers.flat[pieces.places], pieces.offsets.flat[1:])
    padded = [word for row in rows for word in row + [""] * (words.shape[1] - len(row))]
    assert ["".join(map(chr, bag)) for bag in bags] == [w.replace(".", "")[:8] for w in padded]
    assert pieces.numbers.shape[1] <= longest
    for numbers, length in zip(pieces.numbers.tolist(), pieces.lengths, strict=True):
        assert (numbers[0], numbers.index(2)) == (1, length - 1)


def rows_for(context, answer, windowing):
    labels = (Label(answer, context.index(answer)),) if answer else ()
    examples = [
        Example("0", "Who?", "Other text.", (), "0"),
        Example("1", "Who?", context, labels, "1"),
    ]
    labelled = locate_answers(examples)
    rows, corpus = make_rows(labelled, windowing, np.random.default_rng(0)), labelled.corpus
    return [
        None if first == NO_ANSWER else context[corpus.starts[first] : corpus.ends[last]]
        for first, last in rows.answers[1:]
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
    corpus = Corpus([], ["a " * (1 + number % 9) for number in range(50)])
    windows = corpus.passages.take(np.arange(333) % 50)
    batches = shuffle_into_batches(
        windows, np.zeros_like(windows.first), 21, np.random.default_rng(0)
    )
    assert sorted(np.concatenate(batches)) == list(range(333))
    assert max(map(len, batches)) == 16
