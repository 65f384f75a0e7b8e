"""Batches of questions and passages, as the arrays that every network takes."""

from itertools import count
from typing import Generic, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyqa.text.corpus import Corpus, Spans
from pyqa.text.layout import GAP_AFTER, LAYOUT_FLAGS, layout_codes
from pyqa.text.lexicon import Array, DistinctWords, Lexicon
from pyqa.text.pieces import MOST_PIECES_PER_WORD, PieceFormat, Pieces, make_pieces
from pyqa.text.vocabulary import Vocabulary
from pyqa.text.words import Integers


class Batch(NamedTuple, Generic[Array]):
    """B questions, each on one of P passages. Words are indices into U distinct words."""

    passages: Array  # [P, n]; a passage that several questions share is here once
    passage_lengths: Array  # [P]
    passage_of: Array  # [B]
    context_lengths: Array  # [B], passage_lengths[passage_of]
    questions: Array  # [B, m]
    question_lengths: Array  # [B]
    keys: Array  # [U, 2], as in the lexicon
    layout: Array | None  # [P, n, LAYOUT_COUNT], if the model reads it
    passage_pieces: Pieces[Array] | None  # if the model reads them
    question_pieces: Pieces[Array] | None


class BatchFormat(NamedTuple):
    """Which inputs a model needs in its batches."""

    vocabulary: Vocabulary
    has_characters: bool = False
    has_layout: bool = False
    pieces: PieceFormat | None = None

    def batcher(self, corpus: Corpus) -> "Batcher":
        lexicon = Lexicon(corpus.spellings, self.vocabulary, self.has_characters)
        layout = layout_codes(corpus) if self.has_layout else None
        return Batcher(corpus, lexicon, self.pieces, layout)


class Batcher(NamedTuple):
    """Builds batches from a corpus's questions and spans of its passages. No span may be empty."""

    corpus: Corpus
    lexicon: Lexicon
    piece_format: PieceFormat | None
    layout: NDArray[np.uint8] | None  # the code of each passage word

    def batch(self, questions: Spans, contexts: Spans, cuts: Spans | None = None) -> Batch[NDArray]:
        """Builds a batch whose words index the whole lexicon. `cuts` are left out of contexts."""
        uses, passage_of = _first_uses(*contexts, *(cuts or ()))
        passages = contexts.take(uses)
        places = passages.padded(cuts and cuts.take(uses))
        passage_words = self.corpus.words[places]
        question_words = self.corpus.words[questions.padded()]
        codes = None if self.layout is None else self.layout[places]
        passage_pieces = question_pieces = None
        if form := self.piece_format:
            gaps = None if codes is None else GAP_AFTER[codes]
            passage_pieces = make_pieces(self.lexicon, passage_words, passages.length, form, gaps)
            question_pieces = make_pieces(self.lexicon, question_words, questions.length, form)
        return Batch(
            passage_words,
            passages.length,
            passage_of,
            np.ascontiguousarray(contexts.length),
            question_words,
            np.ascontiguousarray(questions.length),
            self.lexicon.keys,
            None if codes is None else LAYOUT_FLAGS.take(codes, axis=0),
            passage_pieces,
            question_pieces,
        )

    def batch_with_words(
        self, questions: Spans, contexts: Spans, cuts: Spans | None = None
    ) -> tuple[Batch[NDArray], DistinctWords[NDArray]]:
        """Builds a batch and the list of its own distinct words, to be embedded for it alone."""
        batch = self.batch(questions, contexts, cuts)
        distinct = np.union1d(batch.passages, batch.questions)
        renumbered = batch._replace(
            passages=distinct.searchsorted(batch.passages),
            questions=distinct.searchsorted(batch.questions),
            keys=batch.keys[distinct],
        )
        return renumbered, self.lexicon.describe(distinct)

    def token_totals(self) -> Integers:
        """How many word pieces the corpus has before each of its words, and in all."""
        counts = self.lexicon.pieces.length.clip(1, MOST_PIECES_PER_WORD)
        return np.append(0, counts[self.corpus.words].cumsum())


def _first_uses(*columns: Integers) -> tuple[Integers, Integers]:
    """Finds the distinct rows of the columns. Returns the position where each first appears, and
    for every row the index of its distinct row."""
    firsts: dict[tuple[int, ...], int] = {}
    rows = zip(*(column.tolist() for column in columns), strict=True)
    first_of_each = list(map(firsts.setdefault, rows, count()))
    uses = np.array(list(firsts.values()))
    return uses, uses.searchsorted(first_of_each)
