"""The model-written everyday questions that the bundled readers never train on."""

import functools
import hashlib
import importlib
from pathlib import Path

import pytest


@functools.cache
def _texts():
    """Each text's rows, in the order of a hash, so that new texts change little of a sample."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[1] / "recipe")
        build = importlib.import_module("build")
    texts = {}
    for row in build.split(build.written_rows(["*.txt"]))[1]:
        texts.setdefault(hashlib.sha256(row["title"].encode()).digest(), []).append(row)
    return [texts[key] for key in sorted(texts)]


def held_out_rows(start, stop):
    """The questions on the texts from `start` up to `stop`."""
    assert stop <= len(_texts())
    return [row for text in _texts()[start:stop] for row in text]
