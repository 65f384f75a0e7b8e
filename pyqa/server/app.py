"""The routes."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from pyqa.errors import PyqaError
from pyqa.server import schemas
from pyqa.server.failures import OverloadError
from pyqa.server.guard import Guard, overloaded, refusal
from pyqa.server.lanes import Lanes
from pyqa.server.metrics import Metrics
from pyqa.server.workers import Worker

_ASSETS = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
_ERRORS: dict[int | str, dict[str, Any]] = {kind: {"model": schemas.Error} for kind in ("4XX", 503)}


def make_app(workers: Sequence[Worker], token: str | None, most_bytes: int) -> ASGIApp:
    metrics = Metrics(workers)
    app, lanes = FastAPI(title="pyqa", redoc_url=None), Lanes(workers, metrics)

    async def respond(request: schemas.Request) -> Response:
        return Response(await lanes.answer(request), media_type="application/json")

    @app.post(
        "/", response_model=schemas.PipelineAnswer | list[schemas.PipelineAnswer], responses=_ERRORS
    )
    async def question_answering(request: schemas.PipelineRequest) -> Response:
        """Hugging Face's protocol: one answer as an object, or several as a list."""
        return await respond(request)

    @app.post("/answers", response_model=schemas.BatchResponse, responses=_ERRORS)
    async def answers(request: schemas.BatchRequest) -> Response:
        """Many questions, each on a text or a list of documents. No answer is an empty list."""
        return await respond(request)

    @app.post("/explain", response_model=schemas.Explanation, responses=_ERRORS)
    async def explain(request: schemas.Pair) -> Response:
        """The best candidates, and the attention in the window of the first."""
        return await respond(request)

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
    return refusal(422, str(error))
