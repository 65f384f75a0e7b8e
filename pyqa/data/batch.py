"""The input of every model."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pyqa.data.corpus import Corpus, Spans
from pyqa.data.words import Integers

MATCH_COUNT = 3


class DistinctWords(NamedTuple):
    """U words, each made of some rows of the word table."""

    table_rows: Tensor  # the words' rows, one word after another
    row_counts: Tensor  # [U]
    shapes: Tensor  # [U, SHAPE_COUNT]


class Batch(NamedTuple):
    """B questions, each on one of P passages. Texts hold numbers of `words`."""

    words: DistinctWords
    passages: Tensor  # [P, n]; a passage that several questions share is here once
    passage_lengths: Tensor  # [P]
    passage_of: Tensor  # [B]
    context_lengths: Tensor  # [B], passage_lengths[passage_of]
    questions: Tensor  # [B, m]
    question_lengths: Tensor  # [B]
    # Whether a passage word is in the question, ignoring case; whether its first five letters
    # are; and the first of these over the word's count in the passage.
    context_matches: Tensor  # [B, n, MATCH_COUNT]
    question_matches: Tensor  # [B, m, 1]: whether the word is in the passage


def make_batch(corpus: Corpus, questions: Spans, contexts: Spans, device: torch.device) -> Batch:
    """Pairs each question with its stretch of a passage. Neither may be empty."""
    keys = contexts.first * (contexts.length.max() + 1) + contexts.length
    _, first_uses, passage_of = np.unique(keys, return_index=True, return_inverse=True)
    passages = contexts.take(first_uses)
    passage_words, question_words = _padded(corpus, passages), _padded(corpus, questions)
    distinct, numbers = np.unique(
        np.concatenate([passage_words.ravel(), question_words.ravel()]), return_inverse=True
    )
    passage_words = numbers[: passage_words.size].reshape(passage_words.shape)
    question_words = numbers[passage_words.size :].reshape(question_words.shape)

    texts = passage_words, passage_of, question_words
    same_word, passage_keys, question_keys = _in_question(corpus.folded[distinct], *texts)
    same_prefix, _, _ = _in_question(corpus.prefixes[distinct], *texts)
    # Each passage counts its words in its own range of one table.
    ranges = np.arange(len(passage_words))[:, None] * len(distinct)
    is_real = np.arange(passages.length.max()) < passages.length[:, None]
    counts = np.bincount((ranges + passage_keys)[is_real], minlength=ranges.size * len(distinct))
    context_matches = np.empty((*same_word.shape, MATCH_COUNT), np.float32)
    context_matches[..., 0], context_matches[..., 1] = same_word, same_prefix
    context_matches[..., 2] = same_word / counts[ranges + passage_keys][passage_of]
    in_passage = counts[ranges[passage_of] + question_keys] > 0

    arrays = (
        passage_words,
        passages.length,
        passage_of,
        contexts.length,
        question_words,
        questions.length,
        context_matches,
        in_passage[..., None].astype(np.float32),
    )
    return Batch(describe_words(corpus, distinct, device), *(on(device, x) for x in arrays))


def describe_words(corpus: Corpus, words: Integers, device: torch.device) -> DistinctWords:
    pieces = corpus.pieces.take(words)
    shifts = pieces.first - (pieces.length.cumsum() - pieces.length)
    positions = np.repeat(shifts, pieces.length) + np.arange(pieces.length.sum())
    arrays = corpus.table_rows[positions], pieces.length, corpus.shapes[words].astype(np.float32)
    return DistinctWords(*(on(device, array) for array in arrays))


def on(device: torch.device, array: NDArray) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.to(device, non_blocking=True)


def _padded(corpus: Corpus, spans: Spans) -> Integers:
    """The spans' words in rows. Padding repeats the last word, so it adds no false matches."""
    steps = np.minimum(np.arange(spans.length.max()), spans.length[:, None] - 1)
    return corpus.words[spans.first[:, None] + steps]


def _in_question(
    keys: Integers, passages: Integers, passage_of: Integers, questions: Integers
) -> tuple[NDArray[np.bool], Integers, Integers]:
    """Whether each context word has the key of a word in its question; then both sides' keys."""
    _, small_keys = np.unique(keys, return_inverse=True)
    passage_keys, question_keys = small_keys[passages], small_keys[questions]
    ranges = np.arange(len(questions))[:, None] * len(keys)
    asked = np.zeros(ranges.size * len(keys), np.bool)
    asked[ranges + question_keys] = True
    return asked[ranges + passage_keys[passage_of]], passage_keys, question_keys
