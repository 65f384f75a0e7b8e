"""Scoring words with one of pyqa's own models."""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import numpy as np
import torch

from pyqa.nn.hardware import Hardware
from pyqa.nn.layers import Logits
from pyqa.nn.model import Model
from pyqa.reader.scorer import Limits, Readings, batches_of
from pyqa.text.batch import Batcher
from pyqa.text.corpus import Corpus, Spans
from pyqa.text.windows import Window, Windowing
from pyqa.text.words import Integers
from pyqa_kernels import use_int8

# On a CPU, a batch's activations should stay in the caches.
_BATCH_WORDS = {"cpu": 24_000, "cuda": 200_000}
_USUAL_QUESTION_WORDS = 64
_WORDS_EMBEDDED_AT_ONCE = 2048


class ModelScorer:
    """Takes the model over: it can no longer be trained."""

    def __init__(self, model: Model, hardware: Hardware, folder: Path | None = None) -> None:
        self.name, self.folder = folder.resolve().name if folder else model.config.arch, folder
        self.model, self.hardware = model.to(hardware.device).eval(), hardware
        self.max_answer_words = model.config.max_answer_words
        self.temperature, self.threshold = model.config.temperature, model.config.threshold
        if hardware.int8:
            use_int8(model)

    def open(self, corpus: Corpus, limits: Limits) -> "ModelPages":
        batcher = self.model.batcher(corpus, self.hardware.device)
        return ModelPages(self.model, self.hardware, batcher, limits)


class ModelPages:
    def __init__(self, model: Model, hardware: Hardware, batcher: Batcher, limits: Limits) -> None:
        self._model, self._hardware = model, hardware
        self._batcher, corpus = batcher, batcher.corpus
        self._questions = corpus.questions
        if limits.question:
            first, length = corpus.questions
            self._questions = Spans(first, np.minimum(length, limits.question))
        size = limits.window or model.windowing.size
        overlap = model.windowing.overlap * min(size, model.windowing.size) // model.windowing.size
        windowing = Windowing(
            size,
            overlap if limits.overlap is None else limits.overlap,
            limits.answer or model.config.max_answer_words,
        )
        self._windows = list(map(windowing.cut, corpus.passages.length.tolist()))

    def windows(self, question: int, passage: int) -> list[Window]:
        return self._windows[passage]

    def read_by(self, model: Model) -> Self:
        """The same windows, for a model with the same vocabulary and no encoder."""
        pages = copy.copy(self)
        pages._model, pages._batcher = model, self._batcher._replace(piece_format=None)
        return pages

    def logits(self, readings: Readings) -> Iterator[tuple[Integers, Logits]]:
        model, (device, *_), lexicon = self._model, self._hardware, self._batcher.lexicon
        questions = self._questions.take(readings.questions)
        batches = _batches(questions, readings.windows, _BATCH_WORDS[device.type])
        if readings.windows.length.sum() + questions.length.sum() < lexicon.size:
            # A few windows of a long text need few of its words.
            for rows in batches:
                batch, own = self._batcher.batch_with_words(
                    questions.take(rows), readings.windows.take(rows)
                )
                with self._hardware.autocast():
                    logits = model(batch, own)
                yield rows, self._calibrated(logits)
            return
        with self._hardware.autocast():
            words = torch.cat(
                [
                    model.embed(lexicon.describe(slice(at, at + _WORDS_EMBEDDED_AT_ONCE), device))
                    for at in range(0, lexicon.size, _WORDS_EMBEDDED_AT_ONCE)
                ]
            )
        for rows in batches:
            batch = self._batcher.batch(questions.take(rows), readings.windows.take(rows))
            with self._hardware.autocast():
                logits = model.network(batch, words)
            yield rows, self._calibrated(logits)

    def _calibrated(self, logits: Logits) -> Logits:
        config = self._model.config
        if (config.odds_temperature, config.odds_shift) == (1, 0):
            return logits
        total = logits.start.logsumexp(1)
        log_odds = (total - logits.no_answer) / config.odds_temperature + config.odds_shift
        return logits._replace(no_answer=total - log_odds)


def _batches(questions: Spans, windows: Spans, most_words: int) -> Iterator[Integers]:
    """Readings of similar length, longest first, with those that share a window side by side."""
    order = np.lexsort((windows.first, -windows.length))
    # Unusually long questions go apart, so that they do not pad the others.
    room = np.maximum(_USUAL_QUESTION_WORDS, 2 ** np.frexp(questions.length - 1)[1])
    for question_words in set(room.tolist()):
        yield from batches_of(
            order[room[order] == question_words], windows.length + room, most_words
        )
