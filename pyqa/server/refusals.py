"""Errors as responses."""

import logging
import traceback

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from pyqa.errors import PyqaError, cause_of
from pyqa.io.surrogates import encodable

log = logging.getLogger("pyqa")


class OverloadError(Exception):
    """There is no room for the request now."""


class ClientLeftError(Exception):
    """No one is waiting for the response."""


class Failure(Exception):
    """An internal error, reduced to its type and place. That is safe to log, whereas the original
    message may quote a user's text."""

    @staticmethod
    def of(error: Exception) -> "Failure":
        if isinstance(error, Failure):
            return error
        place = traceback.extract_tb(error.__traceback__)[-1]
        return Failure(f"{type(error).__name__} at {place.filename}:{place.lineno}")


EXPECTED_ERRORS = (
    PyqaError,
    ClientLeftError,
    RequestValidationError,
    HTTPException,
    OverloadError,
    Failure,
)


def refusal(status: int, cause: str) -> Response:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(status)
    return JSONResponse({"error": encodable(cause)}, status, headers)


def overloaded() -> Response:
    return refusal(503, "the server is overloaded; try again soon")


async def refuse(_: object, error: Exception) -> Response:
    match error:
        case PyqaError():
            return refusal(422, str(error))
        case OverloadError():
            return overloaded()
        case ClientLeftError():
            return refusal(499, "the client left")
        case HTTPException(status_code=400):
            return refusal(400, "the body is not UTF-8, or is nested too deeply")
        case HTTPException():
            response = refusal(error.status_code, error.detail)
            response.headers.update(error.headers or {})
            return response
        case RequestValidationError():
            return _invalid(error)
    log.error("A request failed: %s", Failure.of(error))
    return refusal(500, "the server failed; its log says where")


def _invalid(error: RequestValidationError) -> Response:
    first = error.errors()[0]
    if first["type"] == "json_invalid":
        return refusal(400, f"the body is not valid JSON at character {first['loc'][-1]}")
    place = ".".join(map(str, first["loc"][1:])) or "the body"
    cause = cause_of(first)
    if first["type"] == "model_attributes_type":
        cause = "expected an object" + "; send many questions to /answers" * (place == "inputs")
    return refusal(422, f"{place[:200]}: {cause}")
