"""The error that pyqa raises for anything that its user can put right."""


class PyqaError(ValueError):
    """Bad input or settings. The message names the file, place and cause; commands print it."""
