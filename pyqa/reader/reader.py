"""From questions and text to answers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np

from pyqa.errors import PyqaError, QuestionError
from pyqa.io.limits import check_document
from pyqa.reader.answer import Answer
from pyqa.reader.ranking import Ranking, rankings
from pyqa.reader.resources import thread_count
from pyqa.reader.scorer import Limits, Pairs, Scorer
from pyqa.reader.search import Search
from pyqa.text.chunks import Query, chunked, parts_of
from pyqa.text.corpus import Corpus, Spans

Context = str | Sequence[str]
_Started = tuple[list[int], Callable[[], Iterator[Ranking]]]  # positions, and what finishes them
_NOTHING: _Started = [], lambda: iter(())


class Reader:
    """Answers questions with exact spans of the given text."""

    def __init__(
        self,
        scorer: Scorer,
        limits: Limits = Limits(),  # noqa: B008
        threshold: float | None = None,
        threads: int | None = None,
    ) -> None:
        self.scorer, self.limits, self.threads = scorer, limits, threads
        self.threshold = scorer.threshold if threshold is None else threshold
        check_probability("threshold", self.threshold)
        thread_count(threads)

    def replace(self, **changes: Any) -> "Reader":
        """A reader of the same model, with other `limits`, `threshold` or `threads`."""
        return Reader(**vars(self) | changes)

    def answer(
        self,
        question: str,
        context: Context,
        top_k: int = 1,
        always_answer: bool = False,
        min_score: float = 0.0,
        threshold: float | None = None,
    ) -> list[Answer]:
        """Up to `top_k` distinct answers, best first, from a text or a list of documents.

        The list is empty unless some part of the text holds an answer with a probability above
        `threshold`, which defaults to the reader's; `always_answer` makes it 0. Answers that
        score under `min_score` are left out.
        """
        pairs = [(question, context)]
        return self.answer_many(pairs, top_k, always_answer, min_score, threshold)[0]

    def answer_many(
        self,
        pairs: Iterable[tuple[str, Context]],
        top_k: int = 1,
        always_answer: bool = False,
        min_score: float = 0.0,
        threshold: float | None = None,
    ) -> list[list[Answer]]:
        """`answer` for each (question, context), in order, and far faster than one by one."""
        if not isinstance(top_k, Integral) or top_k < 1:
            raise PyqaError(f"top_k must be a whole number from 1, not {top_k!r}")
        check_probability("min_score", min_score)
        check_probability("threshold", self.threshold if threshold is None else threshold)
        threshold = 0 if always_answer else threshold
        return [ranking.verdict(top_k, threshold, min_score) for ranking in self.rank(pairs)]

    def rank(self, pairs: Iterable[tuple[str, Context]]) -> Iterator[Ranking]:
        """Yields each pair's `Ranking`, which holds all its candidate spans, in order."""
        ready: dict[int, Ranking] = {}
        done = 0
        # A part is finished only after the next has started, so that no thread waits for Python.
        for (positions, finish), _ in pairwise(chain(self._started(pairs), [_NOTHING])):
            for position, ranking in zip(positions, finish(), strict=True):
                ready[position] = ranking
                while done in ready:
                    yield ready.pop(done)
                    done += 1

    def _started(self, pairs: Iterable[tuple[str, Context]]) -> Iterator[_Started]:
        done = 0
        for chunk in chunked(_checked(pairs), lambda query: query):
            for part in parts_of(chunk):
                try:
                    yield [done + at for at in part], self._start([chunk[at] for at in part])
                except QuestionError as error:
                    raise QuestionError(done + part[error.index], error.cause) from None
            done += len(chunk)

    def _start(self, queries: list[Query]) -> Callable[[], Iterator[Ranking]]:
        """Starts the model on the queries. Calling the result waits for their rankings."""
        numbers: dict[str, int] = {}
        passages = [
            [numbers.setdefault(text, len(numbers)) for text in texts] for _, texts in queries
        ]
        corpus = Corpus([question for question, _ in queries], list(numbers))
        session = self.scorer.open(corpus, self.limits, thread_count(self.threads))
        firsts = corpus.passages.first.tolist()
        rows = [
            (question, document, firsts[passage] + start, end - start, own - start, own_end - start)
            for question, of_question in enumerate(passages)
            for document, passage in enumerate(of_question)
            for start, end, own, own_end in session.windows(question, passage)
        ]
        table = np.array(rows, np.int64).reshape(-1, 6)
        question_of, document_of, first, length = table.T[:4]
        pairs = Pairs(question_of, Spans(first, length), table[:, 4:])
        batches = session.logits(pairs)

        def finish() -> Iterator[Ranking]:
            longest = self.limits.answer or self.scorer.max_answer_words
            search = Search(self.scorer, batches, corpus, pairs, longest)
            documents = [texts for _, texts in queries]
            return rankings(search, question_of, document_of, documents, self.threshold)

        return finish


def check_probability(name: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise PyqaError(f"{name} must be from 0 to 1, not {value!r}")


def _checked(pairs: Iterable[tuple[str, Context]]) -> Iterator[Query]:
    for index, pair in enumerate(pairs):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise QuestionError(index, "expected a pair of a question and its context")
        question, context = pair
        documents = [context] if isinstance(context, str) else context
        if not isinstance(question, str):
            raise QuestionError(index, f"the question is {type(question).__name__}, not text")
        if not isinstance(documents, Sequence) or not all(isinstance(d, str) for d in documents):
            raise QuestionError(index, "the context must be text, or a list of texts")
        try:
            for document in documents:
                check_document(document)
        except PyqaError as error:
            raise QuestionError(index, str(error)) from None
        yield question, documents
