"""Turning the spans of a question's windows into its answers."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from pyqa.data.words import Integers
from pyqa.inference.answer import Answer
from pyqa.inference.search import Candidates


def probabilities(
    candidates: Candidates, question_of: Integers, questions: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each span's probability, and each question's probability of having no answer.

    One answer is taken to lie in at most one window, so a question's spans, in all its windows
    and documents, share one normaliser with "no answer", whose odds are 1.
    """
    normalisers = np.zeros(questions)
    np.logaddexp.at(normalisers, question_of, candidates.total_log_odds)
    return np.exp(candidates.log_odds - normalisers[question_of, None]), np.exp(-normalisers)


def pool_equal_texts(
    documents: Sequence[str],
    windows: Sequence[tuple[int, list[int], list[int], list[float]]],
    top_k: int,
) -> list[Answer]:
    """The best distinct texts, each at its likeliest place, with all its places' probability.

    A window is its document's number, and its spans' starts, ends and probabilities.
    """
    found: dict[str, list] = {}  # text -> [pooled, best, start, end, document]
    for number, starts, ends, scores in windows:
        document = documents[number]
        for start, end, score in zip(starts, ends, scores, strict=True):
            text = document[start:end]
            if (entry := found.get(text)) is None:
                found[text] = [score, score, start, end, number]
                continue
            entry[0] += score
            if score > entry[1]:
                entry[1:] = score, start, end, number
    best = sorted(found.values(), key=itemgetter(0), reverse=True)[:top_k]
    return [
        Answer(documents[number][start:end], start, end, min(pooled, 1.0), number)
        for pooled, _, start, end, number in best
    ]
