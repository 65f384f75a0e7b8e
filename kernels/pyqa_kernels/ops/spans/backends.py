"""Checks a span search's arguments, and runs it on the back end that suits them."""

import sys
from operator import index
from typing import Any

import torch
from torch import Tensor

from pyqa_kernels import native
from pyqa_kernels.ops.spans import reference
from pyqa_kernels.ops.spans.libraries import Library, Spans, library_of

HAS_CUDA_KERNEL = hasattr(native.extension, "best_spans_cuda") and torch.version.hip is None


def search(
    start_logits: Any,
    end_logits: Any,
    lengths: Any,
    max_length: int | None,
    top_k: int,
    backend: str | None,
) -> Spans:
    """Runs the span search. Most array checks are left to the compiled module, for speed."""
    library = library_of(start_logits, "start_logits")
    if library_of(end_logits, "end_logits") is not library:
        raise TypeError("start_logits and end_logits must be arrays of the same library")
    if start_logits.ndim != 2:
        raise ValueError("start_logits must have shape [batch, length]")
    max_length = sys.maxsize if max_length is None else min(index(max_length), sys.maxsize)
    top_k = index(top_k)
    if max_length < 1 or top_k < 1:
        raise ValueError(f"{'top_k' if top_k < 1 else 'max_length'} must be at least 1")
    if backend not in (None, "native", "reference"):
        raise ValueError(f"backend must be 'reference' or 'native', got {backend!r}")

    device = library.device_type(start_logits)
    if backend == "reference":
        return _run_reference(library, start_logits, end_logits, lengths, max_length, top_k)
    if device == "cpu":
        kernel, first_argument = native.cpu_op("best_spans"), torch.get_num_threads()
        lengths_capsule = library_of(lengths, "lengths").capsule(lengths)
    elif device == "cuda" and HAS_CUDA_KERNEL:
        kernel, first_argument = native.extension.best_spans_cuda, library.stream(start_logits)
        lengths_capsule = library.capsule(_lengths_beside(library, start_logits, lengths))
    elif backend is None:
        return _run_on_host_copies(library, start_logits, end_logits, lengths, max_length, top_k)
    else:
        raise ValueError(f"this build of pyqa_kernels has no native span search for {device}")

    capsule = library.capsule
    starts, ends, scores = library.outputs(start_logits, top_k)
    kernel(
        first_argument,
        capsule(start_logits),
        capsule(end_logits),
        lengths_capsule,
        max_length,
        capsule(starts),
        capsule(ends),
        capsule(scores),
    )
    return starts, ends, scores


def _lengths_beside(library: Library, logits: Any, lengths: Any) -> Any:
    """The lengths in the logits' library and on their device. Those on the host are checked."""
    source = library_of(lengths, "lengths")
    if source.device_type(lengths) == "cpu":
        native.extension.check_span_lengths(source.capsule(lengths), *logits.shape)
        # A private copy, because the caller may reuse pinned memory before the transfer has run.
        private = torch.from_numpy(source.to_tensor(lengths).numpy().copy())
        return library.from_tensor(private, logits)
    if source is not library or lengths.device != logits.device:
        raise ValueError("lengths must be on the host, or in the library and device of the logits")
    return lengths


def _as_tensors(
    library: Library, start_logits: Any, end_logits: Any, lengths: Any
) -> tuple[Tensor, Tensor, Tensor]:
    if end_logits.device != start_logits.device:
        raise ValueError("end_logits must be on the device of start_logits")
    lengths = _lengths_beside(library, start_logits, lengths)
    return (
        library.to_tensor(start_logits),
        library.to_tensor(end_logits),
        library.to_tensor(lengths),
    )


def _run_reference(
    library: Library, start_logits: Any, end_logits: Any, lengths: Any, max_length: int, top_k: int
) -> Spans:
    starts, ends, lengths = _as_tensors(library, start_logits, end_logits, lengths)
    if not starts.is_floating_point():
        raise ValueError("start_logits must have a floating-point dtype")
    if ends.shape != starts.shape or ends.dtype != starts.dtype:
        raise ValueError("end_logits must have the shape and dtype of start_logits")
    if lengths.shape != starts.shape[:1] or lengths.dtype not in (torch.int32, torch.int64):
        raise ValueError("lengths must be an int32 or int64 vector with one entry per row")
    spans = reference.best_spans(starts, ends, lengths, max_length, top_k)
    return _from_tensors(library, spans, start_logits)


def _run_on_host_copies(
    library: Library, start_logits: Any, end_logits: Any, lengths: Any, max_length: int, top_k: int
) -> Spans:
    """Searches on CPU copies of the logits, for devices with no kernel. The reference would need
    quadratic memory."""
    starts, ends, lengths = _as_tensors(library, start_logits, end_logits, lengths)
    lengths = lengths.cpu().clamp(0, starts.shape[1])
    spans = search(starts.cpu(), ends.cpu(), lengths, max_length, top_k, "native")
    return _from_tensors(library, spans, start_logits)


def _from_tensors(library: Library, spans: Spans, like: Any) -> Spans:
    starts, ends, scores = (library.from_tensor(tensor, like) for tensor in spans)
    return starts, ends, scores
