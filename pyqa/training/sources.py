"""Reads a run's training and dev questions, holding some out if there is no dev set."""

import logging
import os
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

from pyqa.datasets.builtin import SAMPLE_PATH, fetch
from pyqa.datasets.examples import Example
from pyqa.datasets.reading import Source, read_dataset
from pyqa.errors import PyqaError

log = logging.getLogger("pyqa")

_IN_MEMORY = True  # saved in place of a path, for rows given in Python
_MOST_WEIGHT = 1000
HELD_OUT_SHARE = 0.05
SMALL_FILE_SHARE, ENOUGH_TO_SCORE = 0.2, 250
MAX_HELD_OUT_SHARE = 0.25
MAX_HELD_OUT_QUESTIONS = 3000


class Sources(NamedTuple):
    """Where a run's questions come from. With neither `train` nor `data`, the bundled sample."""

    train: Source | None = None  # a file, a list of files, or rows
    dev: Source | None = None
    data: str | None = None  # the name of a data set to download
    skip_invalid: bool = False
    weights: Sequence[float] | None = None  # one for each training file
    teacher_on: Source | None = None  # the training files that a teacher labels, if not all

    @property
    def is_sample(self) -> bool:
        return self.train is None and self.data is None

    def read(self, seed: int, official_dev: bool = True) -> tuple[list[Example], list[Example]]:
        """Returns the training examples and the dev examples."""
        train, dev = SAMPLE_PATH if self.train is None else self.train, self.dev
        if self.data is not None:
            train, official = fetch(self.data)
            dev = official if dev is None and official_dev else dev
        examples = self._mixed(_files(train) or [train])
        if dev is not None:
            return examples, self._examples(dev)
        kept, held_out = hold_out(examples, seed)
        log.info("Holding out %d of %d questions for scoring", len(held_out), len(examples))
        return kept, held_out

    def _mixed(self, parts: Sequence[Source]) -> list[Example]:
        """Reads and joins the training files, marking each one's weight and use of the teacher."""
        examples: list[Example] = []
        settings = zip(parts, self._weights(len(parts)), self._taught(parts), strict=True)
        for number, (part, weight, is_taught) in enumerate(settings, start=1):
            found, prefix = self._examples(part), f"{number}:" * (len(parts) > 1)
            if prefix or weight != 1:  # Several files may use the same ids.
                found = [
                    replace(e, id=prefix + e.id, weight=weight, is_taught=is_taught) for e in found
                ]
            examples += found
        return examples

    def _weights(self, count: int) -> Sequence[float]:
        if self.weights is None:
            return [1.0] * count
        if not isinstance(self.weights, list | tuple) or len(self.weights) != count:
            raise PyqaError(f"give one weight for each of the {count} training file(s), or none")
        for weight in self.weights:
            if not (isinstance(weight, Real) and 0 < float(weight) <= _MOST_WEIGHT):
                raise PyqaError(f"a weight is above 0 and at most {_MOST_WEIGHT}, not {weight!r}")
        return list(map(float, self.weights))

    def _taught(self, parts: Sequence[Source]) -> list[bool]:
        if self.teacher_on is None:
            return [True] * len(parts)
        known, named = (list(map(os.path.abspath, _files(x))) for x in (parts, self.teacher_on))
        if not named or not set(named) <= set(known):
            raise PyqaError("--teacher-on must name files that --train names too")
        return [path in named for path in known]

    def _examples(self, source: Source) -> list[Example]:
        return read_dataset(source, skip_invalid=self.skip_invalid, labelled=True).examples

    def as_saved(self) -> dict[str, Any]:
        saved = {name: value for name, value in self._asdict().items() if value is not None}
        for name in saved.keys() & {"train", "dev", "teacher_on"}:
            files = _files(saved[name])
            saved[name] = files[0] if len(files) == 1 else files or _IN_MEMORY
        if self.weights is not None:
            saved["weights"] = list(map(float, self.weights))
        return saved

    def resuming(self, saved: dict[str, Any], out: Path) -> Self:
        """Pops the saved run's sources from `saved`, and merges them with these.

        Sources given again win, since a file may have moved.
        """
        earlier = {name: saved.pop(name) for name in self._fields if name in saved}
        if not self.is_sample:
            earlier |= {"train": None, "data": None}
        given = {name: x for name, x in self._asdict().items() if x is not None and x is not False}
        sources = self._replace(**earlier | given)
        if sources.train is _IN_MEMORY or sources.dev is _IN_MEMORY:
            raise PyqaError(f"the run in {out} began on rows in Python; give them again")
        return sources

    def missing_files(self) -> list[str]:
        return [path for path in _files(self.train) + _files(self.dev) if not Path(path).exists()]


def hold_out(examples: Sequence[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """Split into (train, held out), each in the given order.

    Whole articles are held out, so that the score is for unseen text. Where the articles are
    too large or too small for that, whole passages are, and failing that single questions.
    """
    if len(examples) < 2:
        raise PyqaError(
            f"cannot hold out any of {len(examples)} training question(s); "
            "add more, or give a dev file with --dev"
        )
    limit = max(1, min(MAX_HELD_OUT_QUESTIONS, int(MAX_HELD_OUT_SHARE * len(examples))))
    share = max(HELD_OUT_SHARE, min(SMALL_FILE_SHARE, ENOUGH_TO_SCORE / len(examples)))
    least = min(MAX_HELD_OUT_QUESTIONS, share * len(examples)) / 4
    for unit in ("article", "context", "id"):
        group_of = attrgetter(unit)
        sizes = Counter(map(group_of, examples))
        chosen = _choose_groups(sizes, share, limit, seed)
        if chosen and sum(sizes[group] for group in chosen) >= least:
            return (
                [example for example in examples if group_of(example) not in chosen],
                [example for example in examples if group_of(example) in chosen],
            )
    raise PyqaError("cannot hold out any training question, since their ids are not distinct")


def _choose_groups(sizes: Counter[str], share: float, limit: int, seed: int) -> set[str]:
    """Picks a random share of the groups, with at most `limit` questions in all."""
    wanted = max(1, round(share * len(sizes)))
    chosen: set[str] = set()
    for group in random.Random(seed).sample(list(sizes), len(sizes)):
        if sizes[group] <= limit and len(chosen) < wanted:
            chosen.add(group)
            limit -= sizes[group]
    return chosen


def _files(source: Source | None) -> list[str]:
    """Returns the paths in a source, or an empty list if it is rows."""
    parts = source if isinstance(source, list | tuple) else [source]
    are_paths = all(isinstance(part, str | PathLike) for part in parts)
    return list(map(str, parts)) if are_paths else []
