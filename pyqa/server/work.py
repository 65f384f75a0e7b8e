"""How much work a request is, and answering a batch of them."""

import json
from collections import defaultdict
from itertools import islice
from typing import Any

from pyqa.errors import PyqaError, QuestionError
from pyqa.reader.inspection import inspect
from pyqa.reader.pipeline import limits_from, result_of
from pyqa.reader.ranking import Ranking
from pyqa.reader.reader import Reader
from pyqa.server import schemas
from pyqa.server.refusals import Failure

_CANDIDATES, _HEAT_MAP_ROWS = 5, 40
_COST_OF_A_WINDOW, _USUAL_ANSWER_WORDS = 50, 30
_NO_PARAMETERS = schemas.Parameters()

Outcome = bytes | Exception  # a response's JSON, or why there is none


def cost_of(request: schemas.Request) -> int:
    """Estimates a request's work as the most words it could hold: one for each character.

    The question is read again for every window of every document.
    """
    given = (isinstance(request, schemas.PipelineRequest) and request.parameters) or _NO_PARAMETERS
    window, total = given.max_seq_len or schemas.USUAL_WINDOW, 0
    for question, documents in request.pairs():
        step = window - window // 4
        if given.doc_stride is not None:  # A transformer's window also holds the question.
            asked = min(len(question) // 2, given.max_question_len or window)
            step = max(1, window - given.doc_stride - asked)
        for text in documents:
            windows = 1 + max(0, len(text) - window + step - 1) // step
            total += windows * (len(question) + min(len(text), window) + _COST_OF_A_WINDOW)
    return total * max(1, (given.max_answer_len or 0) // _USUAL_ANSWER_WORDS)


def answer(reader: Reader, requests: list[schemas.Request]) -> list[Outcome]:
    """Answers the requests together. If that fails, it answers each alone, so that one bad request
    does not fail the others."""
    groups = defaultdict(list)
    for number, request in enumerate(requests):
        groups[limits_from(_options(request))].append(number)
    outcomes: list[Outcome] = [b""] * len(requests)
    try:
        for limits, numbers in groups.items():
            pairs = (pair for at in numbers for pair in requests[at].pairs())
            rankings = reader.replace(limits=limits).rank(pairs)
            for at in numbers:
                found = list(islice(rankings, len(requests[at].pairs())))
                outcomes[at] = _body(reader, requests[at], found).encode()
    except Exception as error:
        if len(requests) > 1:
            return [answer(reader, [request])[0] for request in requests]
        return [_explained(error, requests[0])]
    return outcomes


def _options(request: schemas.Request) -> dict[str, Any]:
    if isinstance(request, schemas.PipelineRequest) and request.parameters:
        return request.parameters.model_dump(exclude_none=True)
    return {}


def _body(reader: Reader, request: schemas.Request, found: list[Ranking]) -> str:
    match request:
        case schemas.PipelineRequest():
            return json.dumps(result_of(found[0], _options(request)))
        case schemas.BatchRequest(top_k=top_k, always_answer=always, min_score=least):
            threshold = 0 if always else request.threshold
            answers = [ranking.verdict(top_k, threshold, least) for ranking in found]
            return schemas.BatchResponse(answers=answers).model_dump_json()
        case schemas.ExplainRequest():
            return _explanation(reader, request, found[0]).model_dump_json()


def _explained(error: Exception, request: schemas.Request) -> Exception:
    if isinstance(error, QuestionError):
        is_batch = isinstance(request, schemas.BatchRequest)
        return PyqaError(f"questions.{error.index}: " * is_batch + error.cause)
    return error if isinstance(error, PyqaError) else Failure.of(error)


def _explanation(
    reader: Reader, pair: schemas.ExplainRequest, ranking: Ranking
) -> schemas.Explanation:
    candidates = ranking.answers(_CANDIDATES)
    heat_maps = []
    if candidates and (seen := inspect(reader, pair.question, pair.context, candidates[0].start)):
        heat_maps = [
            schemas.HeatMap(
                model=model,
                question=seen.rows_of(weights)[:_HEAT_MAP_ROWS],
                passage=seen.passage,
                starts=seen.starts.tolist(),
                weights=weights[:_HEAT_MAP_ROWS].astype(float).round(3).tolist(),
            )
            for model, weights in seen.attention
        ]
    return schemas.Explanation(
        has_answer=ranking.has_answer(pair.threshold),
        no_answer_score=ranking.no_answer_score(),
        threshold=ranking.threshold if pair.threshold is None else pair.threshold,
        candidates=candidates,
        attention=heat_maps,
    )
