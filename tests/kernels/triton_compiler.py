"""Compiles what the launchers launch, for a GPU that need not be here.

A script, because a process that interprets Triton cannot also compile it. It takes a JSON list of
cases, and prints a JSON list with, for each case, the resources of the kernels that it launched.
"""

import json
import re
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from pyqa_kernels.ops.coattention import gpu


def compile_launches(architecture, call):
    """The distinct kernels that call() launches, specialised by Triton's own rules."""
    kernels = {}

    def compile_instead(function, grid):
        def launch(*args, **kwargs):
            kernel = function.run(*args, grid=grid, warmup=True, **kwargs)
            kernels[kernel.hash] = kernel

        return launch

    triton.JITFunction.__getitem__ = compile_instead
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_device=lambda: architecture,  # Triton keeps one cache per device.
            get_current_stream=lambda device: 0,
            get_current_target=lambda: GPUTarget("cuda", architecture, 32),
        )
    )
    call()
    return list(kernels.values())


def resources(kernel):
    with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
        cubin.write(kernel.asm["cubin"])
        cubin.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", cubin.name]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    usage = {name: int(size) for name, size in re.findall(r"\b([A-Z]+):(\d+)", report)}
    return {
        "name": kernel.name,
        "registers": usage["REG"],
        "spilled_bytes": usage["STACK"] + usage["LOCAL"],
        "shared_bytes": kernel.metadata.shared + usage["SHARED"],
        "tensor_core_ops": sorted(
            set(re.findall(r"\b(wgmma|mma)\.(?:sync|mma)", kernel.asm["ptx"]))
        ),
    }


def launch_case(op, dtype, m, width=0, key_width=0):
    """Forward and backward, at lengths that would differ if Triton specialised on them."""
    torch.backends.cuda.matmul.fp32_precision = "tf32" if dtype == "tf32" else "ieee"
    dtype = torch.float32 if dtype == "tf32" else getattr(torch, dtype)
    lengths = torch.ones(2, dtype=torch.int64)
    for n in (1, 141, 4000):
        if op == "softmax":
            weights = gpu.softmax_forward(torch.empty(2, n, m, dtype=dtype), lengths, lengths)
            gpu.softmax_backward(*weights, *weights, lengths, lengths)
        else:
            inputs = [torch.empty(2, t, d, dtype=dtype) for d in (width, key_width) for t in (n, m)]
            *results, summaries, logsumexp = gpu.forward(*inputs, lengths, lengths)
            gpu.backward(*inputs, lengths, lengths, summaries, logsumexp, *results)


def compile_case(architecture, *case):
    kernels = compile_launches(architecture, lambda: launch_case(*case))
    return [resources(kernel) for kernel in kernels]


if __name__ == "__main__":
    print(json.dumps([compile_case(*case) for case in json.loads(sys.argv[1])]))
