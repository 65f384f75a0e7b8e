"""One process's copy of a model, whose gradients are averaged with the others'."""

import warnings

import torch
from torch import Tensor, distributed, nn

from pyqa.nn.layers import Logits
from pyqa.nn.model import Model
from pyqa.processes import World
from pyqa.text.batch import Batch
from pyqa.text.lexicon import DistinctWords


class Replica:
    def __init__(self, model: Model, world: World, device: torch.device) -> None:
        self._table, self._world = model.words.table, world
        self._module: nn.Module = model
        if world.size > 1:
            if device.type == "cuda":
                torch.cuda.set_device(device)
            with world.together(), warnings.catch_warnings():
                # The argument that replaces it is not in every supported PyTorch.
                warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated")
                self._module = nn.parallel.DistributedDataParallel(model, broadcast_buffers=False)

    def logits(self, batch: Batch, words: DistinctWords) -> Logits:
        with self._world.together():
            return self._module(batch, words)

    def backward(self, loss: Tensor, share: float) -> None:
        """`loss` is the mean over this process's `share` of the batch."""
        if self._world.size == 1:
            loss.backward()
            return
        with self._world.together():
            (loss * (share * self._world.size)).backward()
            if self._table.grad is not None:  # It is sparse, which gloo can sum and NCCL cannot.
                distributed.all_reduce(total := self._table.grad.coalesce().cpu())
                self._table.grad = total.to(self._table.device) / self._world.size
