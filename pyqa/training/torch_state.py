"""Keeps training and its caller from affecting each other through torch's global state."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor

from pyqa.nn.hardware import torch_settings
from pyqa.reader.resources import thread_count


@contextmanager
def isolated_torch_state(device: torch.device, threads: int | None = None) -> Iterator[None]:
    """Runs the block with torch's default modes, then restores the caller's modes and generators.

    In the block, gradients are on, autocast is off, new tensors are float32 on the CPU, and
    `device` is the current GPU if it is one. `threads` defaults to torch's own number, if the
    process may use that many.
    """
    gpus = [device] if device.type == "cuda" else []
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        for kind in {"cpu", device.type}:
            stack.enter_context(torch.autocast(kind, enabled=False, cache_enabled=True))
        stack.enter_context(torch_settings(threads or min(torch.get_num_threads(), thread_count())))
        if gpus:
            stack.enter_context(torch.cuda.device(device))
        stack.enter_context(torch.random.fork_rng(gpus, device_type="cuda"))
        yield


def seed_generators(device: torch.device, seed: int) -> None:
    """Seeds the generators of the CPU and `device`. `torch.manual_seed` would seed every GPU's."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        with torch.cuda.device(device):
            torch.cuda.manual_seed(seed)


def random_state(device: torch.device) -> Tensor:
    return torch.get_rng_state() if device.type == "cpu" else torch.cuda.get_rng_state(device)


def set_random_state(device: torch.device, state: Tensor) -> None:
    if device.type == "cpu":
        torch.set_rng_state(state)
    else:
        torch.cuda.set_rng_state(state, device)
