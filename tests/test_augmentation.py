from dataclasses import replace

import numpy as np
import pytest

from pyqa.datasets.examples import Example, Label
from pyqa.text.lexicon import Lexicon
from pyqa.text.vocabulary import WordVocabulary
from pyqa.text.windows import Windowing
from pyqa.training.augmentation import Augmenter, augment_passages, augment_questions
from pyqa.training.rows import NO_ANSWER, locate_answers, make_rows


@pytest.mark.parametrize("window", [30, 400])
@pytest.mark.parametrize("seed", range(3))
def test_an_epoch_keeps_every_answer_and_its_negatives_hold_none(sample, window, seed):
    random, labelled = np.random.default_rng(seed), locate_answers(sample)
    corpus, rows = labelled.corpus, make_rows(labelled, Windowing(window, 10), random)
    keys = Lexicon(corpus.spellings, WordVocabulary("[]")).keys[:, 0]
    epoch = Augmenter(labelled, rows, keys, window, negatives=2).epoch(random)

    def text(words):
        return f" {' '.join(corpus.spellings[word] for word in words).casefold()} "

    assert epoch.origins[: len(rows.examples)].tolist() == list(range(len(rows.examples)))
    assert len(epoch.origins) > len(rows.examples) + len(sample)
    assert epoch.cuts.length.any()
    assert epoch.windows.length.max() <= window
    for at, words in enumerate(corpus.words[epoch.windows.padded(epoch.cuts)]):
        first, last = labelled.answers[rows.examples[epoch.origins[at]]]
        answer, (start, end) = text(corpus.words[first : last + 1]), epoch.answers[at]
        if start != NO_ANSWER:
            assert text(words[start : end + 1]) == answer
        elif at >= len(rows.examples):
            assert answer not in text(words[: epoch.windows.length[at]])


def test_some_questions_lose_their_capitals_or_their_mark_and_nothing_else(sample):
    varied = [e.question for e in augment_questions(sample, np.random.default_rng(0))]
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
    epoch = Augmenter(labelled, rows, np.arange(len(corpus.spellings)), 400, 1).epoch(random)
    assert len(epoch.origins) > 200
    for at, words in enumerate(corpus.words[epoch.windows.padded(epoch.cuts)]):
        totals = {word for word in words if corpus.spellings[word].isdigit()}
        assert len(totals) == (epoch.answers[at, 0] != NO_ANSWER)


@pytest.mark.parametrize("weight", [0.25, 1, 2.5])
def test_an_epoch_takes_a_row_as_often_as_its_weight_says(sample, weight):
    examples = [replace(e, weight=weight) for e in sample[:80]] + sample[80:]
    random, labelled = np.random.default_rng(0), locate_answers(examples)
    rows, keys = make_rows(labelled, Windowing(400, 100), random), np.arange(10**4)
    augmenter = Augmenter(labelled, rows, keys, 400, negatives=0)
    counts = np.array([np.bincount(augmenter.epoch(random).origins) for _ in range(40)])
    assert (counts[:, 80:] == 1).all()
    assert (counts[:, :80].sum(1) == 80 * weight).all()
    assert (abs(counts[:, :80] - weight) < 1).all()
    assert counts.any(0).all()


def test_wrapping_only_turns_spaces_into_other_space(sample):
    changed = 0
    for seed in range(10):
        for before, after in zip(sample, augment_passages(sample, seed), strict=True):
            assert after.context.replace("\n", " ").replace("\t", " ") == before.context
            changed += after != before
    assert 0.05 < changed / (10 * len(sample)) < 0.2
