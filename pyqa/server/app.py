"""The routes."""

from importlib.resources import files
from typing import Any

from fastapi import Depends, FastAPI, Request
from fastapi.responses import Response
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import ValidationError
from starlette.types import ASGIApp, Receive, Scope, Send

from pyqa.server import schemas
from pyqa.server.guard import Guard
from pyqa.server.lanes import Lanes
from pyqa.server.metrics import Metrics
from pyqa.server.refusals import EXPECTED_ERRORS, refuse

_ASSETS = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
_REQUESTS: dict[str, type[schemas.Request]] = {
    "/": schemas.PipelineRequest,
    "/answers": schemas.BatchRequest,
    "/explain": schemas.ExplainRequest,
}
_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
_ERRORS: dict[int | str, dict[str, Any]] = {kind: {"model": schemas.Error} for kind in ("4XX", 503)}


def make_app(lanes: Lanes, metrics: Metrics, token: str | None, most_bytes: int) -> ASGIApp:
    # FastAPI's own telemetry would record URLs and errors, which may hold users' text.
    app = FastAPI(
        title="pyqa", redoc_url=None, telemetry={"tracing": False, "metrics": False, "logs": False}
    )
    # The guard checks the token. This only puts it in the schema.
    security = [Depends(HTTPBearer(auto_error=False))] if token else []
    shared: dict[str, Any] = {"responses": _ERRORS, "dependencies": security}

    async def respond(request: schemas.Request, client: Request) -> Response:
        return Response(await lanes.answer(request, client.receive), media_type="application/json")

    @app.post("/", response_model=schemas.PipelineAnswer | list[schemas.PipelineAnswer], **shared)
    async def question_answering(request: schemas.PipelineRequest, client: Request) -> Response:
        """Hugging Face's protocol: one answer as an object, or several as a list."""
        return await respond(request, client)

    @app.post("/answers", response_model=schemas.BatchResponse, **shared)
    async def answers(request: schemas.BatchRequest, client: Request) -> Response:
        """Many questions, each on a text or a list of documents. No answer is an empty list."""
        return await respond(request, client)

    @app.post("/explain", response_model=schemas.Explanation, **shared)
    async def explain(request: schemas.ExplainRequest, client: Request) -> Response:
        """The best candidates, and the attention in the window of the first."""
        return await respond(request, client)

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
    for kind in (*EXPECTED_ERRORS, Exception):
        app.add_exception_handler(kind, refuse)

    async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
        """Answers a valid POST directly and passes all else to FastAPI, whose handling of a request
        takes longer than the model does."""
        if (request := _sound_request(scope)) is None:
            return await app(scope, receive, send)
        await receive()  # the body
        try:
            response = await respond(request, Request(scope, receive))
        except Exception as error:
            response = await refuse(None, error)
        await response(scope, receive, send)

    return Guard(
        dispatch, token, most_bytes, {getattr(route, "path", "") for route in app.routes}, metrics
    )


def _sound_request(scope: Scope) -> schemas.Request | None:
    if scope["method"] != "POST" or scope["path"] not in _REQUESTS:
        return None
    try:
        return _REQUESTS[scope["path"]].model_validate_json(scope["body"])
    except ValidationError:
        return None
