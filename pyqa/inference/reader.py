"""From questions and text to answers."""

from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral, Real

import numpy as np

from pyqa.data.corpus import Corpus, Spans
from pyqa.errors import PyqaError, QuestionError
from pyqa.inference.answer import Answer
from pyqa.inference.hardware import Hardware
from pyqa.inference.ranking import Ranking
from pyqa.inference.search import Readings, Search
from pyqa.models.model import Model

Context = str | Sequence[str]
_Query = tuple[str, Sequence[str]]

_CHUNK_CHARACTERS = 4_000_000  # Bounds memory, and still finds batches of similar length.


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

        The list is empty when no part of the text is likely to hold an answer, unless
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
        if not isinstance(min_score, Real) or not 0 <= float(min_score) <= 1:
            raise PyqaError(f"min_score must be from 0 to 1, not {min_score!r}")
        results: list[list[Answer]] = []
        for queries in _chunks(pairs):
            try:
                corpus, readings, question_of, document_of = self._lay_out(queries)
            except QuestionError as error:
                raise QuestionError(len(results) + error.index, error.cause) from None
            search = Search(self.model, self.hardware, corpus, readings)
            ranking = Ranking(search, question_of, document_of, len(queries))
            for index, (_, documents) in enumerate(queries):
                answers = always_answer or ranking.has_answer(index)
                results.append(
                    ranking.answers(index, documents, top_k, min_score) if answers else []
                )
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
    for index, pair in enumerate(pairs):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise QuestionError(index, "expected a pair of a question and its context")
        question, context = pair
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
