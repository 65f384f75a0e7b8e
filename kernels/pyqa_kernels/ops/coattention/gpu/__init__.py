"""Coattention in Triton. Importing this package needs Triton, but no GPU.

Tensors must be contiguous, of one dtype and on one device. Lengths are clamped, not checked.
"""

from pyqa_kernels.ops.coattention.gpu.fused_backward import backward
from pyqa_kernels.ops.coattention.gpu.fused_forward import forward
from pyqa_kernels.ops.coattention.gpu.softmax import softmax_backward, softmax_forward

__all__ = ["backward", "forward", "softmax_backward", "softmax_forward"]
