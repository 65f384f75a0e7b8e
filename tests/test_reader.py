import re
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import pyqa
from pyqa.errors import PyqaError, QuestionError
from pyqa.nn.hardware import choose_hardware
from pyqa.nn.layers import Logits
from pyqa.nn.model import Model
from pyqa.nn.scoring import EagerEngine
from pyqa.reader.model_scorer import ModelScorer
from pyqa.reader.reader import Reader
from pyqa.reader.scorer import Limits
from pyqa.store.config import ModelConfig
from pyqa.text import chunks
from pyqa.text.vocabulary import WordVocabulary


@pytest.fixture(scope="module")
def reader(model_folder):
    return pyqa.load(model_folder, device="cpu")


@pytest.fixture(scope="module")
def pairs(sample):
    return [(example.question, example.context) for example in sample]


class Digits(torch.nn.Module):
    """Takes words with a digit as the answer, and expects none if there are no such words."""

    other_logit = -15

    def embed(self, vectors, words):
        return words.shapes

    def forward(self, batch, shapes):
        has_digit = shapes[batch.passages[batch.passage_of], 2]
        is_real = torch.arange(has_digit.shape[1]) < batch.context_lengths[:, None]
        logits = torch.where(
            is_real, has_digit * (15 - self.other_logit) + self.other_logit, -torch.inf
        )
        return Logits(logits, logits, torch.zeros(len(logits)))


@pytest.fixture(scope="module")
def digit_reader():
    shape = {"width": 2, "word_width": 2, "window_words": 20, "overlap_words": 8}
    config = ModelConfig(arch="fast", dropout=0, vocabulary="words", max_answer_words=4, **shape)
    model = Model(config, WordVocabulary("[]"))
    model.network = Digits()
    return Reader(ModelScorer(config, model.vocabulary, EagerEngine(model, choose_hardware("cpu"))))


def assert_same(answers, others):
    assert [(a.text, a.start, a.end) for a in answers] == [(a.text, a.start, a.end) for a in others]
    assert [a.score for a in answers] == pytest.approx([a.score for a in others], rel=1e-3)


def test_fits_its_training_questions(reader, sample, pairs):
    found = reader.answer_many(pairs, always_answer=True)
    right = sum(a[0].text == e.labels[0].text for a, e in zip(found, sample, strict=True))
    assert right >= 0.9 * len(sample)


def test_answers_alike_alone_in_any_batch_and_from_threads(reader, pairs):
    long_pair = "Why " * 200, " ".join(context for _, context in pairs[::10])
    together = reader.answer_many([*pairs[::-1], long_pair], top_k=3)[-2::-1]
    with ThreadPoolExecutor(2) as pool:
        alone = list(pool.map(lambda pair: reader.answer(*pair, top_k=3), pairs[::4]))
    for answers, others in zip(alone, together[::4], strict=True):
        assert_same(answers, others)


@settings(max_examples=40)
@given(st.lists(st.text() | st.text("aZ1. \r\n\u0301🎉北\ud800"), max_size=3), st.integers(1, 30))
def test_answers_are_distinct_slices_whose_scores_sum_to_at_most_one(reader, documents, top_k):
    answers = reader.answer("Who won?", documents, top_k, always_answer=True)
    assert all(documents[a.document][a.start : a.end] == a.text != "" for a in answers)
    assert len({a.text for a in answers}) == len(answers) <= top_k
    for a, b in combinations(answers, 2):
        assert a.document != b.document or a.end <= b.start or b.end <= a.start
    scores = [a.score for a in answers]
    assert scores == sorted(scores, reverse=True)
    assert sum(scores) <= 1 + 1e-5


def test_a_larger_top_k_only_adds_answers(reader, pairs):
    pairs = [*pairs[::8], ("Who?", "a b " * 500), ("Who?", [pairs[0][1], pairs[9][1]])]
    most = reader.answer_many(pairs, top_k=10**9, always_answer=True)
    for top_k in (1, 5, 60):
        found = reader.answer_many(pairs, top_k, always_answer=True)
        assert [[a.score for a in answers] for answers in found] == [
            pytest.approx([a.score for a in answers[:top_k]], rel=1e-3) for answers in most
        ]


def test_answers_come_in_order_however_the_questions_are_grouped(digit_reader, monkeypatch):
    monkeypatch.setattr(chunks, "_PART_CHARACTERS", 300)
    monkeypatch.setattr(chunks, "_CHUNK_CHARACTERS", 3000)
    years = [str(1900 + number * 7 % 11) for number in range(60)]
    pairs = [("When?", f"It was in {year}.") for year in years]
    assert [answers[0].text for answers in digit_reader.answer_many(pairs)] == years
    with pytest.raises(QuestionError, match="question 40: the question is empty"):
        digit_reader.answer_many([*pairs[:40], ("", pairs[0][1]), *pairs])


def test_equal_places_go_to_the_first(reader, pairs):
    found = reader.answer_many([(q, [c] * 12) for q, c in pairs], always_answer=True)
    assert {answers[0].document for answers in found} == {0}


def test_many_windows_that_expect_no_answer_do_not_add_up_to_one(digit_reader, monkeypatch):
    monkeypatch.setattr(Digits, "other_logit", -3)
    assert digit_reader.answer("When?", ["no year here"] * 100) == []


def test_empty_texts_have_no_answer(reader):
    found = reader.answer_many([("Who?", c) for c in ("Ada won.", "", " ", [])], always_answer=True)
    assert [len(answers) for answers in found] == [1, 0, 0, 0]
    assert reader.answer_many([]) == []


def test_gives_as_many_answers_as_there_are(digit_reader):
    context = " ".join(f"word{letter}" for letter in "abcdefghijklmnopqrstuvwxy")
    assert len(digit_reader.answer("Who?", context, top_k=5, always_answer=True)) == 5
    answers = digit_reader.answer("Who?", context, top_k=99, always_answer=True)
    assert " ".join(a.text for a in sorted(answers, key=lambda a: a.start)) == context


def test_bare_punctuation_is_no_further_answer(digit_reader):
    answers = digit_reader.answer("When?", "(1843), -- ...", top_k=9, always_answer=True)
    assert [answer.text for answer in answers] == ["1843"]


def test_finds_other_answers_behind_many_cuts_of_the_best(digit_reader, monkeypatch):
    monkeypatch.setattr(digit_reader, "limits", Limits(answer=9))
    answers = digit_reader.answer("When?", "1 2 3 4 5 6 7 8 9 so so", top_k=99)
    assert sorted(" ".join(a.text for a in answers).split())[:9] == list("123456789")


@given(st.integers(0, 150), st.integers(0, 150))
def test_finds_an_answer_anywhere_in_a_long_text_once(digit_reader, before, after):
    answers = digit_reader.answer("When?", "so " * before + "1843" + " so" * after, top_k=5)
    assert (answers[0].text, answers[0].start) == ("1843", 3 * before)
    assert answers[0].score == pytest.approx(1, abs=1e-3)
    assert all(answer.text != "1843" for answer in answers[1:])


def test_equal_texts_pool_their_probability_across_documents(digit_reader):
    answers = digit_reader.answer("When?", ["none", "in 1815", "", "by 1843", "1843"], top_k=2)
    assert [(a.text, a.document, round(a.score, 3)) for a in answers] == [
        ("1843", 3, 0.667),
        ("1815", 1, 0.333),
    ]


@pytest.mark.parametrize("other", ["1815\n1843", "the 1815 1843", '"1815 1843".'])
def test_white_space_articles_stops_and_quotes_make_no_other_answer(digit_reader, other):
    answers = digit_reader.answer("When?", ["1815 1843", other], top_k=9)
    wordings = [" ".join(re.findall(r"\d+", answer.text)) for answer in answers]
    assert len(set(filter(None, wordings))) == len(list(filter(None, wordings)))


@pytest.mark.parametrize(
    ("context", "text"),
    [
        *(("-40", "-40"), ("at −40", "−40"), ("(-40)", "-40"), ("- 40", "40"), ("B-40", "B-40")),
        *(("is .5 mg", ".5"), ("at –3.5.", "–3.5"), ("to ada1@b.org.", "ada1@b.org")),
        ("see https://b.org/v2/faq.", "https://b.org/v2/faq"),
    ],
)
def test_an_answer_is_a_whole_value(digit_reader, context, text):
    answers = digit_reader.answer("When?", context, top_k=99)
    assert answers[0].text == text
    assert len({answer.text for answer in answers}) == len(answers)


def test_two_answers_far_apart_lose_nothing_to_the_pairs_that_are_no_span(digit_reader):
    answers = digit_reader.answer("When?", "1815" + " so" * 9 + " 1843", top_k=2)
    assert [answer.score for answer in answers] == pytest.approx([0.5, 0.5], abs=1e-3)


def test_a_shorter_limit_does_not_raise_the_score_of_part_of_an_answer(digit_reader):
    short = Reader(digit_reader.scorer, Limits(answer=1))
    assert short.answer("When?", "1815 1843")[0].score == pytest.approx(1 / 3, abs=1e-3)


def test_temperature_does_not_change_the_odds_of_an_answer(reader, pairs, monkeypatch):
    before = [ranking.no_answer_score() for ranking in reader.rank(pairs[:9])]
    monkeypatch.setattr(reader.scorer, "temperature", 3)
    assert [ranking.no_answer_score() for ranking in reader.rank(pairs[:9])] == before


def test_abstains_unless_told_to_answer_and_obeys_min_score(digit_reader):
    assert digit_reader.answer("When?", "no year here") == []
    assert digit_reader.answer("When?", "no year here", always_answer=True)[0].score < 1e-3
    assert digit_reader.answer("When?", ["1815", "1843"], min_score=0.6) == []


def test_the_threshold_moves_either_way(digit_reader, monkeypatch):
    monkeypatch.setattr(Digits, "other_logit", -1)
    doubtful, likely = "none", "no year in here"  # with probabilities of 0.27 and 0.60

    def answered(reader, **options):
        return [bool(reader.answer("When?", text, **options)) for text in (doubtful, likely)]

    assert answered(digit_reader) == [False, True]
    for threshold, expected in ((0, True), (0.2, True), (0.7, False), (1, False)):
        assert answered(digit_reader, threshold=threshold) == [expected] * 2
        assert answered(Reader(digit_reader.scorer, threshold=threshold)) == [expected] * 2


@pytest.mark.parametrize(
    ("pair", "cause"),
    [
        ((" ", "text"), "empty"),
        (("why " * 1001, "text"), "limit is 1,000"),
        ((None, "text"), "not text"),
        ({"question": "Who?", "context": "text"}, "a pair"),
        (("Who?",), "a pair"),
        (("Who?", b"text"), "must be text"),
        (("Who?", [None]), "must be text"),
    ],
)
def test_a_bad_pair_is_named_by_position(digit_reader, pair, cause, monkeypatch):
    monkeypatch.setattr(chunks, "_CHUNK_CHARACTERS", 150)
    with pytest.raises(QuestionError, match=f"question 3: .*{cause}"):
        digit_reader.answer_many([("When?", "1843")] * 3 + [pair])


@pytest.mark.parametrize(
    "option",
    [{"top_k": 0}, {"top_k": 1.5}, {"min_score": 2}, {"min_score": None}, {"threshold": -1}],
)
def test_bad_options_are_refused(digit_reader, option):
    with pytest.raises(PyqaError, match=next(iter(option))):
        digit_reader.answer("When?", "1843", **option)
