"""Running a network's recorded plans natively, with the GIL released."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from operator import attrgetter
from typing import Any

from numpy.typing import NDArray

from pyqa.reader.model_scorer import Outputs
from pyqa.reader.resources import Precision
from pyqa.reader.scorer import Floats
from pyqa.store.bundle import BERT, TABLE
from pyqa.store.folder import Plans
from pyqa.text.batch import Batch
from pyqa.text.lexicon import DistinctWords
from pyqa_kernels.runtime import Plan, Weight, Weights

_TABLES = TABLE, BERT + "pieces", BERT + "positions"
# Under these amounts, waking a second thread costs more than it saves.
_FEWEST_WORDS_TO_SHARE, _FEWEST_PRODUCTS_TO_SHARE = 1000, 3e8


class PlanEngine:
    """Runs a network from its recorded plans. A plan's inputs are named after the fields of
    `DistinctWords` or `Batch`, and the "read" plan takes the embedded words last."""

    batch_tokens = 4000  # Each thread's activations then stay in the caches.

    def __init__(self, plans: Plans, weights: Mapping[str, Weight], precision: Precision) -> None:
        self._given = plans, weights, precision
        self.parameters = sum(
            math.prod(x.shape) for name, x in weights.items() if name not in _TABLES
        )
        self._weights = Weights(weights, bfloat16=precision.bfloat16, int8=precision.int8)
        self._embed = Plan(plans["embed"], self._weights, ["words"])
        self._read = Plan(plans["read"], self._weights, ["start", "end", "no_answer"], ["words"])
        self._of_words = attrgetter(*self._embed.inputs)
        self._of_batch = attrgetter(*self._read.inputs[:-1])

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the unpacked weights, since the packed layout depends on the processor."""
        return PlanEngine, self._given

    def embed(self, words: DistinctWords[NDArray], threads: int) -> NDArray:
        threads = threads if len(words.offsets) >= _FEWEST_WORDS_TO_SHARE else 1
        return self._embed.start([self._of_words(words)], threads).finish()[0][0]

    def start(
        self, batches: list[Batch[NDArray]], words: NDArray, threads: int
    ) -> Callable[[], Iterable[Outputs]]:
        if (
            len(batches) == 1
            and self.parameters * batches[0].context_lengths.sum() < _FEWEST_PRODUCTS_TO_SHARE
        ):
            threads = 1
        return self._read.start([[*self._of_batch(x), words] for x in batches], threads).finish

    def attention(self, batch: Batch[NDArray], words: NDArray, threads: int) -> Floats:
        return self._attend.start([[*self._of_batch(batch), words]], threads).finish()[0][0]

    @cached_property
    def _attend(self) -> Plan:
        return Plan(self._given[0]["read"], self._weights, ["attention"], ["words"])
