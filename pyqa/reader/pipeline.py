"""The calls and results of the question-answering pipeline of transformers 4."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from itertools import islice
from numbers import Integral
from typing import Any

from pyqa.errors import PyqaError, QuestionError
from pyqa.reader.ranking import Ranking
from pyqa.reader.reader import Reader, check_probability
from pyqa.reader.scorer import Limits

Result = dict[str, Any]

_LEAST_VALUES = {
    "top_k": 1,
    "doc_stride": 0,
    "max_answer_len": 1,
    "max_seq_len": 1,
    "max_question_len": 1,
    "batch_size": 1,
}
# pyqa batches by length, and its answers are always whole words.
_WITHOUT_EFFECT = ("align_to_words", "framework", "num_workers", "padding")
_STREAM_BATCH = 256
_OPTIONS = {*_LEAST_VALUES, *_WITHOUT_EFFECT, "handle_impossible_answer", "threshold"}


class Pipeline:
    def __init__(self, load: Callable[[], Reader], options: dict[str, Any]) -> None:
        self._options = _checked(options)  # first, since a model may take long to load
        self.reader = load()

    def __call__(
        self, *inputs: Any, question: Any = None, context: Any = None, **given: Any
    ) -> Any:
        """One result for one question, a list for a list, and an iterator for an iterator.

        A result is a dict if it holds one answer, and otherwise a list of them, best first.
        """
        options = self._options | _checked(given)
        examples = _examples(inputs, question, context)
        reader = self.reader.replace(limits=limits_from(options))
        groups: Iterable[Iterable[tuple[str, str]]] = [pairs := _pairs(examples)]
        if not isinstance(examples, Sized):  # Read a stream in batches, to yield results early.
            groups = iter(lambda: list(islice(pairs, options.get("batch_size", _STREAM_BATCH))), [])
        results = (
            result_of(ranking, options) for group in groups for ranking in reader.rank(group)
        )
        if not isinstance(examples, Sized):
            return results
        is_one = isinstance(examples, list | tuple) and len(examples) == 1
        return next(results) if is_one else list(results)


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None}
    if "topk" in given:
        given.setdefault("top_k", given.pop("topk"))
    for name, value in given.items():
        if name not in _OPTIONS:
            raise PyqaError(
                f"there is no option {name!r}; choose from {', '.join(sorted(_OPTIONS))}"
            )
        least = _LEAST_VALUES.get(name)
        if least is not None and (not isinstance(value, Integral) or value < least):
            raise PyqaError(f"{name} must be a whole number from {least}, not {value!r}")
    check_probability("threshold", given.get("threshold", 0))
    return given


def _examples(inputs: tuple[Any, ...], question: Any, context: Any) -> Iterable[Any]:
    if len(inputs) == 2 and all(isinstance(text, str) for text in inputs):
        return [{"question": inputs[0], "context": inputs[1]}]
    if inputs and question is None and context is None:
        first = inputs[0]
        if len(inputs) == 1 and isinstance(first, Mapping) and type(first.get("question")) is list:
            return _examples((), first["question"], first.get("context"))  # a data set's slice
        if (
            len(inputs) > 1
            or isinstance(first, Mapping | str)
            or not isinstance(first, Iterable | Sized)
        ):
            return inputs
        if isinstance(first, Iterable):
            return first
        return {at: inputs[0][at] for at in range(len(first))}.values()  # Even one gives a list.
    if inputs or question is None or context is None:
        raise PyqaError("give question= and context=, or dicts that hold those two keys")
    questions = _as_list(question)
    contexts = [context] * len(questions) if isinstance(context, str) else _as_list(context)
    if len(questions) != len(contexts):
        raise PyqaError(f"there are {len(questions)} question(s) for {len(contexts)} context(s)")
    return [{"question": q, "context": c} for q, c in zip(questions, contexts, strict=True)]


def _as_list(texts: Any) -> list[Any]:
    return list(texts) if isinstance(texts, Iterable) and not isinstance(texts, str) else [texts]


def _pairs(examples: Iterable[Any]) -> Iterator[tuple[str, str]]:
    for index, example in enumerate(examples):
        if not isinstance(example, Mapping) or not {"question", "context"} <= example.keys():
            raise QuestionError(index, "expected a dict with the keys 'question' and 'context'")
        if not isinstance(example["context"], str):
            raise QuestionError(index, "the context must be text")
        yield example["question"], example["context"]


def limits_from(options: Mapping[str, Any]) -> Limits:
    return Limits(
        *map(options.get, ("max_seq_len", "doc_stride", "max_question_len", "max_answer_len"))
    )


def result_of(ranking: Ranking, options: Mapping[str, Any]) -> Result | list[Result]:
    top_k, threshold = options.get("top_k", 1), options.get("threshold")
    may_abstain = options.get("handle_impossible_answer", threshold is not None)
    results: list[Result] = [
        {"score": answer.score, "start": answer.start, "end": answer.end, "answer": answer.text}
        for answer in ranking.answers(top_k)
    ]
    if may_abstain or not results:
        # "No answer" comes first exactly when the reader would abstain. The other scores are capped
        # at the first one's, so that the list stays sorted.
        nothing: Result = {"score": ranking.no_answer_score(), "start": 0, "end": 0, "answer": ""}
        has_answer = ranking.has_answer(threshold)
        first, *rest = [*results, nothing] if has_answer else [nothing, *results]
        capped = [result | {"score": min(result["score"], first["score"])} for result in rest]
        results = [first, *sorted(capped, key=lambda result: -result["score"])][:top_k]
    return results[0] if len(results) == 1 else results
