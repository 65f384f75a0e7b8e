"""The input of every model."""

from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pyqa.nn.tensors import on
from pyqa.text.corpus import Corpus, Spans
from pyqa.text.layout import GAP_AFTER, LAYOUT_FLAGS
from pyqa.text.lexicon import DistinctWords, Lexicon
from pyqa.text.pieces import PieceFormat, Pieces, make_pieces
from pyqa.text.words import Integers

MATCH_COUNT = 3


class Batch(NamedTuple):
    """B questions, each on one of P passages. Texts hold numbers of embedded words."""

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
    pieces: tuple[Pieces, ...]  # of the passages and of the questions, if the model reads them
    layout: Tensor | None  # [P, n, LAYOUT_COUNT], if the model reads it


class Batcher(NamedTuple):
    """Pairs questions with stretches of a corpus's passages. Neither may be empty."""

    corpus: Corpus
    lexicon: Lexicon
    piece_format: PieceFormat | None
    layout: NDArray[np.uint8] | None  # the code of each passage word
    device: torch.device

    def batch(self, questions: Spans, contexts: Spans) -> Batch:
        """A batch that numbers its words as the whole lexicon does."""
        return self._batch(questions, contexts, None, renumber=False)[0]

    def batch_with_words(
        self, questions: Spans, contexts: Spans, cuts: Spans | None = None
    ) -> tuple[Batch, DistinctWords]:
        """A batch and just its own words, for when they are embedded anew at each step."""
        batch, distinct = self._batch(questions, contexts, cuts, renumber=True)
        return batch, self.lexicon.describe(distinct, self.device)

    def _batch(
        self, questions: Spans, contexts: Spans, cuts: Spans | None, renumber: bool
    ) -> tuple[Batch, Integers]:
        uses, passage_of = _first_uses(*contexts, *(cuts or ()))
        passages = contexts.take(uses)
        places = passages.padded(cuts and cuts.take(uses))
        texts = [self.corpus.words[places], self.corpus.words[questions.padded()]]
        lengths = passages.length, questions.length
        codes = None if self.layout is None else self.layout[places]
        pieces: tuple[Pieces, ...] = ()
        if form := self.piece_format:
            gaps = None if codes is None else GAP_AFTER[codes]
            pieces = (
                make_pieces(self.lexicon, texts[0], lengths[0], form, self.device, gaps),
                make_pieces(self.lexicon, texts[1], lengths[1], form, self.device),
            )
        keys = self.lexicon.keys
        passage_keys = np.where(
            np.arange(texts[0].shape[1]) < lengths[0][:, None], keys[:, texts[0]], -1
        )
        matches = _matches(passage_keys[:, passage_of], keys[:, texts[1]])
        distinct = uses[:0]
        if renumber:
            distinct = np.unique(np.concatenate([words.ravel() for words in texts]))
            texts = [distinct.searchsorted(words) for words in texts]
        arrays = texts[0], lengths[0], passage_of, contexts.length, texts[1], lengths[1], *matches
        layout = None if codes is None else on(self.device, LAYOUT_FLAGS.take(codes, axis=0))
        return Batch._make([*(on(self.device, x) for x in arrays), pieces, layout]), distinct


def _first_uses(*columns: Integers) -> tuple[Integers, Integers]:
    """Where each distinct row of the columns first appears, and which of those each row equals."""
    firsts: dict[tuple[int, ...], int] = {}
    rows = zip(*(column.tolist() for column in columns), strict=True)
    first_of_each = list(map(firsts.setdefault, rows, count()))
    uses = np.array(list(firsts.values()))
    return uses, uses.searchsorted(first_of_each)


def _matches(context_keys: NDArray, question_keys: NDArray) -> tuple[NDArray, NDArray]:
    """From both kinds of key for each word, [2, B, n] and [2, B, m]."""
    equal = np.ascontiguousarray(context_keys)[:, :, None] == question_keys[..., None]
    counts = equal[0].sum(2, dtype=np.uint32)  # of each question word in its passage
    of_context = np.empty((*context_keys.shape[1:], MATCH_COUNT), np.float32)
    of_context[..., 0], of_context[..., 1] = equal.any(2)
    of_context[..., 2] = of_context[..., 0] / (equal[0] * counts[..., None]).max(1, initial=1)
    return of_context, (counts > 0)[..., None].astype(np.float32)
