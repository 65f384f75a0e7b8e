"""Exact search for the best answer spans."""

from pyqa_kernels.ops.spans.op import best_spans

__all__ = ["best_spans"]
