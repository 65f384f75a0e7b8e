"""Where tests run Triton kernels: on a GPU if there is one, or else in Triton's interpreter.

Import this before Triton, which chooses between the two as it defines each kernel.
"""

import os

import pytest
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# The interpreter gets bfloat16 wrong.
DTYPES = [torch.float32, torch.float16] + ([torch.bfloat16] if DEVICE == "cuda" else [])

if DEVICE == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"

triton = pytest.importorskip("triton")


def allow_loops_in_old_interpreter():
    """Triton 3.6 turns loop bounds into integers in a way that NumPy 2.4 rejects."""
    from triton.runtime import interpreter

    patch_tensor = interpreter._patch_lang_tensor

    def patch_tensor_and_index(tensor, scope):
        patch_tensor(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: int(self.handle.data.item()))

    interpreter._patch_lang_tensor = patch_tensor_and_index


if DEVICE == "cpu" and triton.__version__.startswith("3.6."):
    allow_loops_in_old_interpreter()
