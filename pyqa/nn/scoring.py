"""Answering with a PyTorch model: by its plan where it can be recorded, and otherwise eagerly."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from numpy.typing import NDArray
from torch import Tensor

from pyqa.nn.hardware import Hardware, on, torch_settings
from pyqa.nn.model import Model
from pyqa.nn.recording import plans_of
from pyqa.nn.saving import as_arrays
from pyqa.reader.model_scorer import Engine, ModelScorer, Outputs
from pyqa.reader.plan_engine import PlanEngine
from pyqa.reader.scorer import Floats
from pyqa.text.batch import Batch
from pyqa.text.lexicon import DistinctWords
from pyqa_kernels import use_int8

_BATCH_TOKENS = {"cpu": 24_000, "cuda": 200_000}


def scorer_of(model: Model, hardware: Hardware, folder: Path | None = None) -> ModelScorer:
    """Builds a scorer for the model. It may move, freeze or quantise the model in place, so pass a
    copy of one that is still in training."""
    engine: Engine
    if hardware.device.type == "cpu" and (plans := plans_of(model)):
        engine = PlanEngine(plans, as_arrays(model.state_dict()), hardware.precision)
    else:
        engine = EagerEngine(model, hardware)
    return ModelScorer(model.config, model.vocabulary, engine, folder)


class EagerEngine:
    """Calls the network in PyTorch, one batch at a time."""

    def __init__(self, model: Model, hardware: Hardware) -> None:
        self._model, self._hardware = model.to(hardware.device).eval(), hardware
        self.parameters = sum(weight.numel() for weight in model.parameters())
        self.batch_tokens = _BATCH_TOKENS[hardware.device.type]
        if hardware.int8:
            use_int8(model)

    def embed(self, words: DistinctWords[NDArray], threads: int) -> Tensor:
        with self._running(threads):
            return self._model.embed(on(self._hardware.device, words))

    def start(
        self, batches: list[Batch[NDArray]], words: Tensor, threads: int
    ) -> Callable[[], Iterator[Outputs]]:
        return lambda: (self._read(batch, words, threads) for batch in batches)

    def attention(self, batch: Batch[NDArray], words: Tensor, threads: int) -> Floats | None:
        with self._running(threads):
            weights = self._model.network(on(self._hardware.device, batch), words).attention
            return None if weights is None else weights().float().numpy(force=True)

    def _read(self, batch: Batch[NDArray], words: Tensor, threads: int) -> Outputs:
        with self._running(threads):
            logits = self._model.network(on(self._hardware.device, batch), words)
            return [x.numpy(force=True) for x in logits[:3]]

    @contextmanager
    def _running(self, threads: int) -> Iterator[None]:
        with torch_settings(threads), torch.inference_mode(), self._hardware.autocast():
            yield
