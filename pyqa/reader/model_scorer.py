"""Scoring words with one of pyqa's own models, whichever engine runs its network."""

import copy
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from pyqa.errors import stop_if_unwanted
from pyqa.reader.scorer import Floats, Limits, Pairs, WordLogits, log_sum_exp
from pyqa.store.config import ModelConfig
from pyqa.text.batch import Batch, Batcher, BatchFormat
from pyqa.text.corpus import Corpus, Spans
from pyqa.text.lexicon import DistinctWords
from pyqa.text.pieces import PieceFormat
from pyqa.text.vocabulary import Vocabulary
from pyqa.text.windows import Window, Windowing
from pyqa.text.words import Integers

Outputs = list[Floats]  # start [B, n], end [B, n] and no answer [B]

_USUAL_QUESTION_TOKENS = 64
_ENCODER_COST = 4  # the memory that a BERT token takes, relative to a word in the other layers
_SHARED_PASSAGE_ROOM = 6  # A batch may be this many times larger to keep a passage in one.
_FEWEST_TOKENS_PER_THREAD = 500
_BATCHES_PER_THREAD = 32  # that are prepared at once


class Engine(Protocol):
    """Runs a network: as a recorded plan, or eagerly in PyTorch."""

    parameters: int
    batch_tokens: int  # the size of batch that suits it

    def embed(self, words: DistinctWords[NDArray], threads: int) -> Any: ...

    def start(
        self, batches: list[Batch[NDArray]], words: Any, threads: int
    ) -> Callable[[], Iterable[Outputs]]:
        """Starts on the batches, perhaps in other threads. Call the result for their outputs."""

    def attention(self, batch: Batch[NDArray], words: Any, threads: int) -> Floats | None:
        """The attention weights [B, n, m], or None if the network has no attention."""


def batch_format(config: ModelConfig, vocabulary: Vocabulary) -> BatchFormat:
    pieces = None
    if encoder := config.encoder:
        marks = (int(vocabulary.rows([mark])[0][0]) for mark in "|;")
        pieces = PieceFormat(
            encoder.opening_piece, encoder.closing_piece, encoder.positions, *marks
        )
    return BatchFormat(vocabulary, config.char_filters > 0, config.layout, pieces)


class ModelScorer:
    def __init__(
        self,
        config: ModelConfig,
        vocabulary: Vocabulary,
        engine: Engine,
        folder: Path | None = None,
    ) -> None:
        self.name, self.folder = folder.resolve().name if folder else config.arch, folder
        self.config, self.format, self.engine = config, batch_format(config, vocabulary), engine
        self.parameters, self.max_answer_words = engine.parameters, config.max_answer_words
        self.temperature, self.threshold = config.temperature, config.threshold

    def open(self, corpus: Corpus, limits: Limits, threads: int) -> "ModelSession":
        return ModelSession(self, self.format.batcher(corpus), limits, threads)


class _Started(NamedTuple):
    batches: list[Integers]
    finish: Callable[[], Iterable[Outputs]]


class ModelSession:
    def __init__(self, scorer: ModelScorer, batcher: Batcher, limits: Limits, threads: int) -> None:
        self._scorer, self._batcher, self._threads = scorer, batcher, threads
        config, corpus = scorer.config, batcher.corpus
        self._questions = corpus.questions
        if limits.question:
            first, length = corpus.questions
            self._questions = Spans(first, np.minimum(length, limits.question))
        size = limits.window or config.window_words
        overlap = config.overlap_words * min(size, config.window_words) // config.window_words
        windowing = Windowing(
            size,
            overlap if limits.overlap is None else limits.overlap,
            limits.answer or config.max_answer_words,
        )
        self._windows = list(map(windowing.cut, corpus.passages.length.tolist()))

    def windows(self, question: int, passage: int) -> list[Window]:
        return self._windows[passage]

    def read_by(self, scorer: ModelScorer) -> Self:
        """Copies this session for another model, which must have the same vocabulary and no
        encoder. The copy keeps the windows."""
        session = copy.copy(self)
        session._scorer, session._batcher = scorer, self._batcher._replace(piece_format=None)
        return session

    def logits(self, pairs: Pairs) -> Iterator[WordLogits]:
        if not len(pairs.questions):
            return iter(())
        runs = self._runs(self._questions.take(pairs.questions), pairs.windows)
        return self._finished(next(runs), runs)

    def attention(self, pair: Pairs) -> list[tuple[str, Floats]]:
        engine, question = self._scorer.engine, self._questions.take(pair.questions)
        batch, words = self._batcher.batch_with_words(question, pair.windows)
        weights = engine.attention(batch, engine.embed(words, self._threads), self._threads)
        if weights is None:
            return []
        without_sentinels = weights[0, : pair.windows.length[0], : question.length[0]]
        return [(self._scorer.name, without_sentinels)]

    def _runs(self, questions: Spans, windows: Spans) -> Iterator[_Started]:
        """Starts the engine on one group of batches at a time, and yields after starting each."""
        engine, batcher, threads = self._scorer.engine, self._batcher, self._threads
        words = engine.embed(batcher.lexicon.describe(), threads)
        batches, step = self._batches(questions, windows), _BATCHES_PER_THREAD * threads
        for some in (batches[at : at + step] for at in range(0, len(batches), step)):
            inputs = [batcher.batch(questions.take(rows), windows.take(rows)) for rows in some]
            yield _Started(some, engine.start(inputs, words, threads))

    def _finished(self, run: _Started, later: Iterator[_Started]) -> Iterator[WordLogits]:
        """Yields the logits of each run. The next run is started before the current one is
        collected, so that no thread waits for Python."""
        config = self._scorer.config
        for following in chain(later, [run]):
            for rows, (start, end, no_answer) in zip(run.batches, run.finish(), strict=True):
                stop_if_unwanted()
                log_odds = log_sum_exp(start)[:, 0] - no_answer
                yield WordLogits(
                    rows, start, end, log_odds / config.odds_temperature + config.odds_shift
                )
            run = following

    def _batches(self, questions: Spans, windows: Spans) -> list[Integers]:
        """Groups the pairs into batches of similar length, longest first. Pairs that share a window
        stay side by side."""
        if len(windows.first) == 1:  # Sorting one pair would slow every single call.
            return [np.zeros(1, np.int64)]
        question_sizes, sizes, encoder_cost = questions.length, windows.length, 0
        if self._batcher.piece_format:
            totals, encoder_cost = self._batcher.token_totals(), _ENCODER_COST
            question_sizes, sizes = (
                totals[x.first + x.length] - totals[x.first] for x in (questions, windows)
            )
        # Unusually long questions get their own batches, so that the others need less padding.
        rooms = np.maximum(_USUAL_QUESTION_TOKENS, 2 ** np.frexp(question_sizes - 1)[1])
        order = np.lexsort((windows.first, -sizes, rooms))
        share = max(
            _FEWEST_TOKENS_PER_THREAD, int(sizes.sum()) * (1 + encoder_cost) // self._threads
        )
        most = min(self._scorer.engine.batch_tokens, share)

        cuts, used, widest, last_room, last_first = [], 0, 0, 0, -1
        columns = (column[order].tolist() for column in (rooms, sizes, windows.first))
        for at, (room, size, first) in enumerate(zip(*columns, strict=True)):
            is_new = first != last_first
            if room != last_room or used >= (
                most if is_new or not encoder_cost else most * _SHARED_PASSAGE_ROOM
            ):
                cuts.append(at)
                used, widest, is_new = 0, size, True
            used += widest * (1 + is_new * encoder_cost) + room // 4 * (1 + encoder_cost)
            last_room, last_first = room, first
        return np.split(order, cuts[1:])
