"""The ways in which a sound request can fail."""

import traceback

Outcome = bytes | Exception  # a response's JSON, or why there is none


class OverloadError(Exception):
    """There is no room for the request now."""


class Failure(Exception):
    """A fault of the server's own. It is safe to log, as another's message may quote a user."""

    @staticmethod
    def of(error: Exception) -> "Failure":
        if isinstance(error, Failure):
            return error
        place = traceback.extract_tb(error.__traceback__)[-1]
        return Failure(f"{type(error).__name__} at {place.filename}:{place.lineno}")
