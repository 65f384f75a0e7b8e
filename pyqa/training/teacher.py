"""Computes and caches a teacher's logits for the training rows, for distillation."""

import hashlib
import json
import logging
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple, cast

import numpy as np
import torch
from numpy.typing import NDArray

from pyqa.datasets.examples import Example
from pyqa.errors import PyqaError
from pyqa.io.downloads import cache_folder
from pyqa.loading import load_reader
from pyqa.nn.huggingface.scorer import HuggingFaceScorer
from pyqa.nn.saving import load_model
from pyqa.reader.ensemble import Ensemble, members_of
from pyqa.reader.reader import Reader
from pyqa.text.corpus import Spans
from pyqa.text.words import Integers
from pyqa.training.config import TrainConfig
from pyqa.training.rows import NO_ANSWER, Labelled, Rows

log = logging.getLogger("pyqa")

_CACHE_FILE = "teacher-labels-2.sqlite"  # Raise the number when the logits' meaning changes.
_ROWS_PER_COMMIT = 2000


class TeacherLogits(NamedTuple):
    """The teacher's start and end logits for the words of each taught row that has an answer."""

    logits: NDArray[np.float16]  # [words, 2]
    places: Spans  # of each row's words in `logits`
    firsts: Integers  # each row's first word in the corpus
    fingerprint: bytes  # of the teacher

    def for_windows(self, rows: Integers, windows: Spans) -> NDArray[np.float32]:
        """Returns logits [B, 2, n] for the windows, with -inf where the teacher saw no word."""
        steps = (windows.first - self.firsts[rows])[:, None] + np.arange(windows.length.max())
        first, length = self.places.take(rows)
        seen = (steps >= 0) & (steps < length[:, None])
        logits = self.logits[(first[:, None] + steps) * seen].astype(np.float32)
        logits[~seen] = -np.inf
        return logits.swapaxes(1, 2)


def load_teacher(config: TrainConfig, device: torch.device) -> Reader:
    return load_reader(
        config.teacher, str(device), config.precision or "int8", threads=torch.get_num_threads()
    )


def run_teacher(
    teacher: Reader, examples: Sequence[Example], labelled: Labelled, rows: Rows
) -> TeacherLogits:
    """Gets the teacher's logits for the rows, computing those that are not in the cache.

    `examples` are those of `labelled` before augmentation, so the teacher reads the original text.
    """
    corpus, (first, length) = labelled.corpus, rows.windows
    is_taught = np.array([example.is_taught for example in examples])[rows.examples]
    length = length * (is_taught & (rows.answers[:, 0] != NO_ANSWER))
    taught = np.flatnonzero(length)
    starts, ends = corpus.starts[first[taught]], corpus.ends[(first + length - 1)[taught]]
    pairs = [
        (examples[number].question, examples[number].context[start:end])
        for number, start, end in zip(rows.examples[taught], starts, ends, strict=True)
    ]
    path, fingerprint = cache_folder() / _CACHE_FILE, _fingerprint(teacher)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60)) as cache:
            logits = b"".join(_cached_logits(teacher, fingerprint, pairs, length[taught], cache))
    except (OSError, sqlite3.Error) as error:
        raise PyqaError(f"{path}: {error}; PYQA_CACHE can name another cache folder") from None
    return TeacherLogits(
        np.frombuffer(logits, "<f2").reshape(-1, 2), Spans.end_to_end(length), first, fingerprint
    )


def _cached_logits(
    teacher: Reader,
    fingerprint: bytes,
    pairs: list[tuple[str, str]],
    lengths: Integers,
    cache: sqlite3.Connection,
) -> Iterator[bytes]:
    """Adds the missing pairs to the cache, then returns every pair's logits.

    Pairs are keyed by a hash, so the cache holds none of the user's text.
    """
    cache.execute("CREATE TABLE IF NOT EXISTS labels (key BLOB PRIMARY KEY, logits BLOB)")
    keys = [hashlib.sha256(fingerprint + json.dumps(pair).encode()).digest() for pair in pairs]

    def cached(key: bytes) -> tuple[bytes] | None:
        return cache.execute("SELECT logits FROM labels WHERE key = ?", [key]).fetchone()

    missing = [at for at, key in enumerate(keys) if not cached(key)]
    started = time.perf_counter()
    for done in range(0, len(missing), _ROWS_PER_COMMIT):
        left = (time.perf_counter() - started) * (len(missing) / done - 1) / 60 if done else None
        estimate = f", {left:.0f} min left" if left else ""
        log.info("The teacher has labelled %d of %d questions%s", done, len(missing), estimate)
        block = missing[done : done + _ROWS_PER_COMMIT]
        entries = []
        for at, ranking in zip(block, teacher.rank(pairs[at] for at in block), strict=True):
            logits = np.full((lengths[at], 2), -np.inf, "<f2")
            if ranking.windows:
                found = ranking.word_logits()
                logits[: found.shape[1]] = (found - found.max(1, keepdims=True)).T
            entries.append((keys[at], logits.tobytes()))
        with cache:
            cache.executemany("INSERT OR REPLACE INTO labels VALUES (?, ?)", entries)
    return (row[0] for key in keys if (row := cached(key)))


def _fingerprint(teacher: Reader) -> bytes:
    """Hashes the teacher's weights, since a name or folder may later hold another model."""
    temperatures = [member.temperature for member in members_of(teacher.scorer)]
    digest = hashlib.sha256(json.dumps(temperatures).encode())
    if isinstance(teacher.scorer, Ensemble):
        digest.update(json.dumps(teacher.scorer.weights).encode())
    for member in members_of(teacher.scorer):
        model = (
            load_model(member.folder) if member.folder else cast(HuggingFaceScorer, member).model
        )
        for tensor in model.state_dict().values():
            digest.update(tensor.cpu().bfloat16().flatten().view(torch.uint8).numpy().data)
    return digest.digest()
