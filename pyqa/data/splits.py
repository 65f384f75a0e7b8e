"""The questions to learn from, and those to score."""

import logging
from pathlib import Path

from pyqa.data.examples import Example, hold_out, require_labels
from pyqa.data.squad import read_squad

log = logging.getLogger("pyqa")


def read_split(train: Path, dev: Path | None, seed: int) -> tuple[list[Example], list[Example]]:
    examples = _read_labelled(train)
    if dev:
        return examples, _read_labelled(dev)
    kept, held_out = hold_out(examples, seed)
    log.info("Holding out %d of %d questions for scoring", len(held_out), len(examples))
    return kept, held_out


def _read_labelled(path: Path) -> list[Example]:
    examples = read_squad(path).examples
    require_labels(examples, path)
    return examples
