import pickle
from unittest import mock

import numpy as np
import pytest

import pyqa
from pyqa.reader.reader import Reader
from pyqa.reader.skimming import likeliest


@pytest.fixture(scope="module")
def reader():
    return pyqa.load()


@pytest.fixture(scope="module")
def documents(sample):
    return list(dict.fromkeys(example.context for example in sample))


def test_each_question_reads_its_likeliest_windows_within_a_budget():
    questions, lengths = np.repeat([0, 2, 3], [3, 20, 2]), np.repeat([100, 400, 9000], [3, 20, 2])
    log_odds = np.array([-9, 5, 5.1, *np.linspace(0, 1, 20), -7, -7])
    chosen = np.flatnonzero(likeliest(questions, log_odds, lengths))
    assert chosen.tolist() == [1, 2, 20, 21, 22, 23]


def test_skimming_reads_little_and_finds_what_reading_all_does(reader, sample, documents):
    pairs, engine = (
        [(example.question, documents) for example in sample],
        reader.scorer.reader.engine,
    )
    with mock.patch.object(engine, "start", wraps=engine.start) as start:
        skimmed = reader.answer_many(pairs, always_answer=True)
    read = [len(batch.questions) for call in start.call_args_list for batch in call.args[0]]
    assert len(pairs) <= sum(read) < 0.15 * len(pairs) * len(documents)
    whole = Reader(reader.scorer.reader).answer_many(pairs, always_answer=True)
    same = sum(a[0].text == b[0].text for a, b in zip(skimmed, whole, strict=True))
    assert same > 0.95 * len(pairs)


def test_a_question_gets_the_same_answers_beside_long_and_short_ones(reader, sample, documents):
    pairs = [(e.question, documents if at % 2 else e.context) for at, e in enumerate(sample[:8])]
    for pair, answers in zip(pairs, reader.answer_many(pairs, top_k=3), strict=True):
        alone = reader.answer(*pair, top_k=3)
        assert [a.text for a in alone] == [a.text for a in answers]
        assert [a.score for a in alone] == pytest.approx([a.score for a in answers], rel=1e-3)


def test_windows_that_were_only_skimmed_still_give_further_answers(reader):
    filler = " The weather was mild, and the crowd went home by train." * 9
    documents = [f"The race was held in {year}.{filler}" for year in range(1950, 1990)]
    answers = reader.answer("When was the race held?", documents, top_k=30)
    assert len(answers) == 30 and all(answer.text.isdigit() for answer in answers)
    assert sum(answer.score for answer in answers) <= 1


def test_the_default_reader_can_be_sent_to_another_process(reader, sample, documents):
    pair = sample[0].question, documents
    assert reader.answer(*pair) == pickle.loads(pickle.dumps(reader)).answer(*pair) != []
