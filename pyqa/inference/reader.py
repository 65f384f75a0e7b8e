"""From questions and text to answers."""

from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral

import numpy as np

from pyqa.data.corpus import Corpus, Spans
from pyqa.errors import PyqaError, QuestionError
from pyqa.inference.answer import Answer
from pyqa.inference.hardware import Hardware
from pyqa.inference.ranking import pool_equal_texts, probabilities
from pyqa.inference.search import Readings, search
from pyqa.models.model import Model

Context = str | Sequence[str]
_Query = tuple[str, Sequence[str]]

_CHUNK_CHARACTERS = 4_000_000  # Bounds memory, and still finds batches of similar length.
_SPANS_PER_WINDOW = 20


class Reader:
    """Answers questions with exact spans of the given text."""

    def __init__(self, model: Model, hardware: Hardware) -> None:
        self.model, self.hardware = model.to(hardware.device).eval(), hardware

    def answer(
        self,
        question: str,
        context: Context,
        top_k: int = 1,
        always_answer: bool = False,
        min_score: float = 0.0,
    ) -> list[Answer]:
        """Up to `top_k` distinct answers, best first, from a text or a list of documents.

        The list is empty when the text more likely than not holds no answer, unless
        `always_answer` is set. Answers that score under `min_score` are left out.
        """
        return self.answer_many([(question, context)], top_k, always_answer, min_score)[0]

    def answer_many(
        self,
        pairs: Iterable[tuple[str, Context]],
        top_k: int = 1,
        always_answer: bool = False,
        min_score: float = 0.0,
    ) -> list[list[Answer]]:
        """`answer` for each (question, context), in order, and far faster than one by one."""
        if not isinstance(top_k, Integral) or top_k < 1:
            raise PyqaError(f"top_k must be a whole number from 1, not {top_k!r}")
        if not 0 <= min_score <= 1:
            raise PyqaError(f"min_score must be from 0 to 1, not {min_score!r}")
        results: list[list[Answer]] = []
        for chunk in _chunks(pairs):
            try:
                found = self._answer_chunk(chunk, top_k, always_answer, _SPANS_PER_WINDOW)
            except QuestionError as error:
                raise QuestionError(len(results) + error.index, error.cause) from None
            results += ([a for a in answers if a.score >= min_score] for answers in found)
        return results

    def _answer_chunk(
        self, queries: list[_Query], top_k: int, always_answer: bool, spans_per_window: int
    ) -> list[list[Answer]]:
        corpus, readings, question_of, document_of = self._lay_out(queries)
        candidates = search(self.model, self.hardware, corpus, readings, spans_per_window)
        scores, no_answer = probabilities(candidates, question_of, len(queries))
        counts = np.isfinite(candidates.log_odds).sum(1)
        spans = (array.tolist() for array in (candidates.starts, candidates.ends, scores))
        windows = [
            (document, starts[:count], ends[:count], window_scores[:count])
            for document, count, starts, ends, window_scores in zip(
                document_of.tolist(), counts.tolist(), *spans, strict=True
            )
        ]
        bounds = np.searchsorted(question_of, np.arange(len(queries) + 1)).tolist()

        results, unfinished = [], []
        for index, (_, documents) in enumerate(queries):
            own = slice(bounds[index], bounds[index + 1])
            abstains = no_answer[index] > 0.5 and not always_answer
            answers = [] if abstains else pool_equal_texts(documents, windows[own], top_k)
            if 0 < len(answers) < top_k and counts[own].max() == spans_per_window:
                unfinished.append(index)
            results.append(answers)
        if unfinished:  # Too few distinct texts so far, and there are more spans to look at.
            again = [queries[index] for index in unfinished]
            most = self.model.config.window_words * self.model.config.max_answer_words + 1
            wider = min(max(4 * spans_per_window, 2 * top_k), most)
            for index, answers in zip(
                unfinished, self._answer_chunk(again, top_k, True, wider), strict=True
            ):
                results[index] = answers
        return results

    def _lay_out(self, queries: list[_Query]) -> tuple[Corpus, Readings, np.ndarray, np.ndarray]:
        """A reading per question and window, with each one's question and document number."""
        passages = dict.fromkeys(text for _, documents in queries for text in documents)
        corpus = Corpus((question for question, _ in queries), passages, self.model.vocabulary)
        firsts, lengths = (array.tolist() for array in corpus.passages)
        windows = {
            text: [
                (first + start, end - start, own_start - start, own_end - start)
                for start, end, own_start, own_end in self.model.windowing.cut(length)
            ]
            for text, first, length in zip(passages, firsts, lengths, strict=True)
        }
        rows = [
            (index, number, *window)
            for index, (_, documents) in enumerate(queries)
            for number, text in enumerate(documents)
            for window in windows[text]
        ]
        table = np.array(rows, np.int64).reshape(-1, 6)
        question_of, document_of, first, length = table.T[:4]
        readings = Readings(corpus.questions.take(question_of), Spans(first, length), table[:, 4:])
        return corpus, readings, question_of, document_of


def _chunks(pairs: Iterable[tuple[str, Context]]) -> Iterator[list[_Query]]:
    chunk: list[_Query] = []
    characters = 0
    for index, (question, context) in enumerate(pairs):
        documents = [context] if isinstance(context, str) else context
        if not isinstance(question, str):
            raise QuestionError(index, f"the question is {type(question).__name__}, not text")
        if not isinstance(documents, Sequence) or not all(isinstance(d, str) for d in documents):
            raise QuestionError(index, "the context must be text, or a list of texts")
        chunk.append((question, documents))
        characters += len(question) + sum(map(len, documents)) + 100 * len(documents)
        if characters >= _CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
