import numpy as np
import pytest

import pyqa
from pyqa.errors import PyqaError
from pyqa.reader.scorer import Limits
from pyqa.store.names import BUNDLED
from pyqa.training import teacher

QUESTION, CONTEXT = "Who designed it?", "Ada wrote for it. Charles Babbage designed it in 1837."


def probabilities(reader):
    ranking = next(reader.rank([(QUESTION, CONTEXT)]))
    words = np.exp(ranking.word_logits())
    return words / words.sum(1, keepdims=True), ranking.no_answer_score()


def test_takes_the_mean_of_its_members_probabilities(small_model, tiny_bert):
    names = ["fast", small_model, tiny_bert]  # word pieces, whole words, and a transformer's tokens
    names.append("fast")  # so that it counts twice
    each, doubts = map(
        np.array, zip(*(probabilities(pyqa.load(name)) for name in names), strict=True)
    )
    (start, end), doubt = probabilities(pyqa.load(names))
    assert doubt == pytest.approx(doubts.mean(), rel=1e-3)
    np.testing.assert_allclose(start, np.average(each[:, 0], 0, 1 - doubts), atol=1e-4)
    np.testing.assert_allclose(end, each[:, 1].mean(0), atol=1e-4)


def test_two_copies_answer_as_one_does(sample):
    pairs = [(e.question, e.context) for e in sample[::8]] + [("Who?", ""), ("Who?", "TODO")]
    one, two = (
        pyqa.load(model).answer_many(pairs, top_k=2)
        for model in ("fast", ["fast", BUNDLED["fast"]])
    )
    assert [[a.text for a in found] for found in one] == [[a.text for a in found] for found in two]
    assert [a.score for x in one for a in x] == pytest.approx(
        [a.score for x in two for a in x], abs=1e-4
    )


def test_reads_long_texts_when_its_members_windows_differ(tiny_bert):
    context = "It rained all day. " * 300 + CONTEXT + " \x00\x00 " + "It snowed. " * 100
    # The random model's windows hold 45 words here, and an answer must fit their overlap.
    reader = pyqa.load(["fast", "fast", tiny_bert]).replace(limits=Limits(answer=8))
    best, *_ = answers = reader.answer(QUESTION, [context, "\x00", ""], top_k=5, always_answer=True)
    assert context[best.start : best.end] == "Charles Babbage"
    assert sum(answer.score for answer in answers) <= 1


def test_works_in_the_pipeline_and_needs_a_member(small_model):
    qa = pyqa.pipeline(model=["fast", "fast", small_model])
    assert qa(question=QUESTION, context=CONTEXT)["answer"] == "Charles Babbage"
    with pytest.raises(PyqaError, match="at least one model"):
        pyqa.load([])
    with pytest.raises(PyqaError, match="a name or a folder"):
        pyqa.load(["fast", ["fast"]])


def test_teachers_with_other_weights_share_no_cached_labels(small_model):
    equal, weighted = (pyqa.load([small_model, *["fast"] * count]) for count in (1, 2))
    assert teacher._fingerprint(equal) != teacher._fingerprint(weighted)
