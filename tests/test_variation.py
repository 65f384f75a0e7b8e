import numpy as np
import pytest

from pyqa.data.examples import Example, Label
from pyqa.data.lexicon import Lexicon
from pyqa.data.vocabulary import WordVocabulary
from pyqa.data.windows import Windowing
from pyqa.training.rows import NO_ANSWER, locate_answers, make_rows
from pyqa.training.variation import Variation, typed_carelessly


@pytest.mark.parametrize("window", [30, 400])
@pytest.mark.parametrize("seed", range(3))
def test_an_epoch_keeps_every_answer_and_its_negatives_hold_none(sample, window, seed):
    random, labelled = np.random.default_rng(seed), locate_answers(sample)
    corpus, rows = labelled.corpus, make_rows(labelled, Windowing(window, 10), random)
    keys = Lexicon(corpus.spellings, WordVocabulary("[]")).keys[0]
    epoch = Variation(labelled, rows, keys, window, negatives=2).epoch(random)

    def text(words):
        return f" {' '.join(corpus.spellings[word] for word in words).casefold()} "

    assert epoch.origins[: len(rows.examples)].tolist() == list(range(len(rows.examples)))
    assert len(epoch.origins) > len(rows.examples) + len(sample)
    assert epoch.gaps.length.any()
    assert epoch.windows.length.max() <= window
    for at, words in enumerate(corpus.padded(epoch.windows, epoch.gaps)):
        first, last = labelled.answers[rows.examples[epoch.origins[at]]]
        answer, (start, end) = text(corpus.words[first : last + 1]), epoch.answers[at]
        if start != NO_ANSWER:
            assert text(words[start : end + 1]) == answer
        elif at >= len(rows.examples):
            assert answer not in text(words[: epoch.windows.length[at]])


def test_some_questions_lose_their_capitals_or_their_mark_and_nothing_else(sample):
    varied = [e.question for e in typed_carelessly(sample, np.random.default_rng(0))]
    assert 10 < sum(question.islower() for question in varied) < 40
    assert 10 < sum(not question.endswith("?") for question in varied) < 40
    assert [q.lower().rstrip("?") for q in varied] == [
        e.question.lower().rstrip("?") for e in sample
    ]


def test_a_question_asked_of_every_text_meets_no_other_texts_answer():
    examples = [
        Example(str(n), "What is the total?", f"Hello. It is {n}.", (Label(str(n), 13),), "all")
        for n in range(200)
    ]
    random, labelled = np.random.default_rng(0), locate_answers(examples)
    rows, corpus = make_rows(labelled, Windowing(400, 100), random), labelled.corpus
    epoch = Variation(labelled, rows, np.arange(len(corpus.spellings)), 400, 1).epoch(random)
    assert len(epoch.origins) > 200
    for at, words in enumerate(corpus.padded(epoch.windows, epoch.gaps)):
        totals = {word for word in words if corpus.spellings[word].isdigit()}
        assert len(totals) == (epoch.answers[at, 0] != NO_ANSWER)
