"""The routes."""

from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from pyqa.errors import PyqaError, QuestionError
from pyqa.inference.inspection import inspect
from pyqa.inference.pipeline import limits_from, result_of
from pyqa.inference.ranking import Ranking
from pyqa.inference.reader import Reader
from pyqa.server import schemas
from pyqa.server.guard import Guard, overloaded, refusal
from pyqa.server.lanes import Job, Lanes, OverloadError
from pyqa.server.metrics import Metrics

_ASSETS = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
_ERRORS: dict[int | str, dict[str, Any]] = {kind: {"model": schemas.Error} for kind in ("4XX", 503)}
_CANDIDATES, _HEAT_MAP_ROWS = 5, 40


def make_app(reader: Reader, token: str | None, most_bytes: int) -> ASGIApp:
    metrics = Metrics()
    app, lanes = FastAPI(title="pyqa", redoc_url=None), Lanes(reader.scorer, metrics)

    @app.post(
        "/", response_model=schemas.PipelineAnswer | list[schemas.PipelineAnswer], responses=_ERRORS
    )
    async def question_answering(request: schemas.PipelineRequest) -> Response:
        """Hugging Face's protocol: one answer as an object, or several as a list."""
        options = request.parameters.model_dump(exclude_none=True) if request.parameters else {}
        pairs = [(request.inputs.question, request.inputs.context)]
        return JSONResponse(
            await lanes.run(
                Job(pairs, lambda found: result_of(found[0], options), limits_from(options))
            )
        )

    @app.post("/answers", response_model=schemas.BatchResponse, responses=_ERRORS)
    async def answers(request: schemas.BatchRequest) -> Response:
        """Many questions, each on a text or a list of documents. No answer is an empty list."""

        def finish(found: list[Ranking]) -> Response:
            options = request.top_k, request.always_answer, request.min_score
            return _json(schemas.BatchResponse(answers=[each.verdict(*options) for each in found]))

        try:
            return await lanes.run(
                Job([(x.question, x.context) for x in request.questions], finish)
            )
        except QuestionError as error:
            return refusal(422, f"questions.{error.index}: {error.cause}")

    @app.post("/explain", response_model=schemas.Explanation, responses=_ERRORS)
    async def explain(request: schemas.Pair) -> Response:
        """The best candidates, and the attention in the window of the first."""
        pairs = [(request.question, request.context)]
        return await lanes.run(
            Job(pairs, lambda found: _json(_explanation(reader, request, found[0])))
        )

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response)
    async def prometheus_metrics() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def asset(request: Request) -> Response:
        name, kind = _ASSETS[request.scope["path"]]
        content = files("pyqa.server").joinpath("page", name).read_bytes()
        return Response(content, headers={"Content-Security-Policy": _POLICY}, media_type=kind)

    for path in _ASSETS:
        app.add_route(path, asset, include_in_schema=False)
    for kind in (PyqaError, RequestValidationError, HTTPException, OverloadError):
        app.add_exception_handler(kind, _refuse)
    return Guard(
        app, token, most_bytes, {getattr(route, "path", "") for route in app.routes}, metrics
    )


def _explanation(reader: Reader, pair: schemas.Pair, ranking: Ranking) -> schemas.Explanation:
    candidates = ranking.answers(_CANDIDATES)
    seen = inspect(reader, pair.question, pair.context, candidates[0].start) if candidates else None
    heat_maps = (
        [
            schemas.HeatMap(
                model=model,
                question=seen.rows_of(weights)[:_HEAT_MAP_ROWS],
                passage=seen.passage,
                starts=seen.starts.tolist(),
                weights=weights[:_HEAT_MAP_ROWS].astype(float).round(3).tolist(),
            )
            for model, weights in seen.attention
        ]
        if seen
        else []
    )
    return schemas.Explanation(
        has_answer=ranking.has_answer(),
        no_answer_score=ranking.no_answer_score(),
        candidates=candidates,
        attention=heat_maps,
    )


def _json(body: schemas.BatchResponse | schemas.Explanation) -> Response:
    return Response(body.model_dump_json(), media_type="application/json")


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, OverloadError):
        return overloaded()
    if isinstance(error, HTTPException):
        response = refusal(error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            return refusal(400, f"the body is not valid JSON at character {first['loc'][-1]}")
        place = ".".join(map(str, first["loc"][1:])) or "the body"
        return refusal(422, f"{place[:200]}: {first['msg'].removeprefix('Value error, ')}")
    return refusal(422, error.cause if isinstance(error, QuestionError) else str(error))
